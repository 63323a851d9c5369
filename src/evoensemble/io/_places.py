"""Telling NA, for North America or Namibia, from NA for no value."""

from collections.abc import Collection

SPELLINGS = frozenset({"NA", "na"})
_REGIONS = frozenset(
    {"eu", "emea", "apac", "apj", "latam", "mena", "anz", "euw", "oce", "europe", "asia"}
)
_ANSWERS = frozenset({"no", "ok", "si", "ja", "up", "on", "am", "pm"})


def is_among_places(word: str, others: Collection[str]) -> bool:
    """Whether the other values of its column are regions, or codes of two letters like it."""
    if word not in SPELLINGS or not others:
        return False
    lower = {other.strip().lower() for other in others}
    if lower & _REGIONS:
        return not lower & {"north america", "americas", "america", "amer"}
    alike = [each for each in others if len(each) == 2 and each.isalpha()]
    n_alike = sum(each.isupper() == word.isupper() for each in alike)
    return n_alike >= 0.75 * len(others) and not lower <= _ANSWERS
