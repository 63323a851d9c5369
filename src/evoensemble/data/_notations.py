"""The one table of what people attach to a number, and reading a column in one of those units."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from evoensemble.data._numbers import PLAIN_SIGNS, Numbers, parse_number
from evoensemble.data._words import MISSING_NUMBERS, TRUTHS, clean

# Units that are not written out. Model files store them.
FRACTION = "fraction"  # a workbook holds 12% as 0.12
TRUTH = "true or false"
SCALED = "k, M or bn"  # bare numbers, some with a scale letter
CLOCK = "h:mm:ss"  # times of day and durations, in seconds
LAP = "m:ss"  # likewise, where 45:30 is minutes and seconds
_PAIR = "a:bb"  # either of the two, as 60a + b
_UNWRITTEN = (TRUTH, CLOCK, LAP, _PAIR)

_SCALES = {
    form: size
    for names, size in {
        "k thousand tsd": 1e3,
        "lakh lakhs": 1e5,
        "m mn mln mil mio million": 1e6,
        "crore": 1e7,
        "b bn mrd billion": 1e9,
        "tn trillion": 1e12,
    }.items()
    for name in names.split()
    for form in (name, name.title(), name.upper())
} | {"MM": 1e6, "T": 1e12}
# The names of one currency each. A sign may serve several.
_CURRENCIES = (
    *("$ USD US$ dollar dollars", "€ EUR euro euros", "£ GBP", "¥ JPY", "¥ CNY", "₹ INR Rs"),
    *("₩ KRW", "₽ RUB", "R$ BRL", "CHF Fr", "A$ AU$ AUD", "C$ CA$ CAD", "kr SEK", "kr NOK"),
    *("kr DKK", "zł PLN", "₺ TRY TL", "₪ ILS", "₫ VND", "ZAR", "₦ NGN", "₱ PHP", "฿ THB"),
    *("Kč CZK", "Ft HUF", "Rp IDR", "RM MYR", "HK$ HKD", "S$ SGD", "NZ$ NZD", "MX$ MXN"),
    *("AED", "SAR"),
)


def _units(sizes: dict[str, float]) -> dict[str, float]:
    return {name: size for names, size in sizes.items() for name in names.split()}


_TIMES = _units(
    {
        "ms": 1e-3,
        "s sec secs second seconds": 1,
        "m min mins minute minutes": 60,
        "h hr hrs hour hours": 3600,
        "d day days": 86_400,
        "w wk wks week weeks": 604_800,
        "mo mos month months": 2_629_800,
        "y yr yrs year years": 31_557_600,
    }
)
_YEARS = frozenset(
    name for name, size in _TIMES.items() if size >= _TIMES["mo"]
)  # where m is a month
# Within one of these, a number converts by the ratio of two sizes. Letter case does not matter.
_DIMENSIONS: tuple[dict[str, float], ...] = (
    _units({FRACTION: 1, "% pct percent": 0.01, "‰": 0.001, "bp bps": 1e-4}),
    _units({"mg": 1e-3, "g": 1, "kg kgs": 1e3, "oz": 28.349523125, "lb lbs": 453.59237}),
    _units({"mm": 1e-3, "cm": 0.01, "m": 1, "km": 1e3, "in": 0.0254, "ft": 0.3048})
    | _units({"mi mile miles": 1609.344}),
    _units({"m2 m² sqm": 1, "ft2 ft² sqft": 0.09290304}),
    _units({"ml": 1e-3, "cl": 0.01, "l": 1}),
    _units({"km/h kmh kph": 1, "mph": 1.609344}),
    _units({"w": 1, "kw": 1e3}),
    _units({"wh": 1, "kwh": 1e3, "mwh": 1e6}),
    _units({"b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12}),
    _TIMES | {CLOCK: 1, _PAIR: 60},
    {LAP: 1, CLOCK: 1, _PAIR: 1},
    *(dict.fromkeys(names.lower().split(), 1.0) for names in _CURRENCIES),
)

_MONEY = frozenset(" ".join(_CURRENCIES).split()) | {"usd", "eur", "gbp"}
_SIGN = "|".join(map(re.escape, sorted(_MONEY, key=lambda name: (-len(name), name))))
_ATTACHED = re.compile(
    rf"(?P<sign>[+-]?) ?(?:(?P<before>{_SIGN}|%)\.? ?)?(?P<digits>[+-]?[.,]?\d(?:[\d.,' ]*\d)?)"
    rf"(?:[.,]-|(?P<minus>-))? ?(?:(?P<scale>{'|'.join(_SCALES)})\.? ?(?=$|{_SIGN}|/))??"
    rf"(?:(?P<after>{_SIGN})|(?P<unit>(?:[%‰°/]|[^\W\d_])[^\s\d]{{0,11}}?[23]?))?\.?(?P<last>-?)"
)
_CLOCK = re.compile(
    r"(?P<sign>-?)(?:(?P<days>\d+) days?,? \+?)?(?P<hours>\d{1,4})(?:[:h](?P<minutes>[0-5]\d))?"
    r"(?::(?P<seconds>[0-5]\d))?(?P<rest>[.,]\d+)? ?(?:(?P<half>[ap])\.?m\.?|h|hrs|uhr)?"
)
_STEP = r"(\d+(?:\.\d+)?) ?([a-z]+)"
_STEPS = re.compile(rf"{_STEP}(?:,? ?(?:and )?{_STEP})+|p(\d+d)?t(?:{_STEP})+|p\d+d")
_FEET = re.compile(
    r"(\d) ?(?:['\u2032]|(?:ft|feet|foot)(?= ?\d)) ?(\d\d?(?:\.\d+)?)? ?"
    r"(?:[\"\u201d\u2033]|''|in|inch|inches)?"
)
_POUNDS = re.compile(r"(\d+) ?lbs?,? ?(\d+(?:\.\d+)?) ?oz")
# Statistics packages' lettered codes, and what people type for no value.
_NO_VALUE = re.compile(
    r"\.[a-z_]|\.{3}|[*?]+|:|n/?d|n\.[ad]\.?|tb[acd]|\(?(blank|empty)\)?|no (data|answer)"
    r"|not (available|applicable|known|given|recorded)|refused|don'?t know"
)
Reading = tuple[float, str | None]  # a value, and its unit: "" if it has none, None if no number


def read_cell(text: str, decimal: str) -> Reading:
    value, unit = parse_number(text, decimal)
    if unit == "":
        return value, unit
    text = " ".join(clean(text).translate(PLAIN_SIGNS).split())
    if is_no_value(lower := text.lower()):
        return np.nan, ""
    if lower in TRUTHS:
        return float(TRUTHS[lower]), TRUTH
    if feet := _FEET.fullmatch(lower):
        return 12 * float(feet[1]) + float(feet[2] or 0), "in"
    if pounds := _POUNDS.fullmatch(lower):
        return float(pounds[1]) + float(pounds[2]) / 16, "lb"
    return _time(lower) or _attached(text, decimal) or (value, unit)


def is_no_value(text: str) -> bool:
    return (text := text.strip().lower()) in MISSING_NUMBERS or bool(_NO_VALUE.fullmatch(text))


def _time(text: str) -> Reading | None:
    if _STEPS.fullmatch(text):
        steps = re.findall(_STEP, text.replace("dt", "d"))
        if steps[0][1] in _YEARS:
            steps = [(count, "mo" if unit == "m" else unit) for count, unit in steps]
        if all(unit in _TIMES for _, unit in steps):
            return sum(float(count) * _TIMES[unit] for count, unit in steps), CLOCK
    if not (clock := _CLOCK.fullmatch(text)) or not (clock["minutes"] or clock["half"]):
        return None
    days, hours, minutes, seconds = map(int, clock.groups("0")[1:5])
    sign, rest = -1 if clock["sign"] else 1, float(f"0.{(clock['rest'] or '.')[1:]}")
    if clock["half"]:
        if not clock["minutes"] and clock["rest"]:  # 9.30 pm
            minutes, rest = round(100 * rest), 0
        hours = hours % 12 + 12 * (clock["half"] == "p")
    elif not clock["seconds"]:
        return sign * (60 * hours + minutes + rest), LAP if clock["rest"] else _PAIR
    time = 3600 * hours + 60 * minutes + seconds + rest
    # Python prints an hour less than nothing as -1 day, 23:00:00.
    return (sign * days * 86_400 + time if days else sign * time), CLOCK


def _attached(text: str, decimal: str) -> Reading | None:
    # An accountant brackets a loss, with or without its unit, and writes a dash for nothing.
    text = re.sub(r"^([^()]*)\(([^()]+)\)([^()]*)$", r"-\1\2\3", text)
    text = re.sub(rf"^({_SIGN}) ?-+$", r"\g<1>0", text)
    if not (parts := _ATTACHED.fullmatch(text)):
        return None
    sign, before, digits, minus, scale, after, unit, last = parts.groups("")
    value, bare = parse_number(f"{sign}{minus}{last}{digits}", decimal)
    if bare != "":
        return None
    if unit in _SCALES and (before or after):  # beside a currency, m is no metre
        scale, unit = unit, ""
    return value * _SCALES.get(scale, 1), (before or after) + unit


def factor(unit: str, wanted: str) -> float | None:
    """What turns a number in one unit into the other. A bare number is in the wanted one."""
    if not unit or unit == wanted:
        return 1.0
    if unit in _SCALES and (wanted in ("", SCALED) or wanted in _MONEY):
        return _SCALES[unit]
    unit, wanted = unit.lower(), wanted.lower()
    unit = "mo" if unit == "m" and wanted in _YEARS else unit
    ratios = (each[unit] / each[wanted] for each in _DIMENSIONS if {unit, wanted} <= each.keys())
    return 1.0 if unit == wanted else next(ratios, None)


def converted(values: np.ndarray, ratios: Any) -> np.ndarray:
    """Rounded to 14 digits, so that a workbook's 0.07 is exactly the 7% that the fit knows."""
    with np.errstate(all="ignore"):
        steps = 10.0 ** np.clip(13 - np.floor(np.log10(np.abs(values * ratios))), 0, 22)
        return np.where(ratios == 1, values, np.round(values * ratios * steps) / steps)


def is_scale(unit: str) -> bool:
    """Alone, m is taken for metres."""
    return unit in _SCALES and unit != "m"


def is_known(unit: str) -> bool:
    """A single letter proves little, since codes end in one too."""
    listed = any(unit.lower() in dimension for dimension in _DIMENSIONS)
    return unit == SCALED or (listed and not (len(unit) == 1 and unit.isalpha()))


def read_numbers(texts: Sequence[str], decimal: str, unit: str | None = None) -> Numbers:
    """In this unit, or for None in the one that reads the most of the texts.

    "" is that of a fit on bare numbers. Then one unit may be taken off, but none is converted.
    """
    readings = [read_cell(text, decimal) for text in texts]
    found = Counter(each for _, each in readings if each is not None)
    if unit == "":
        ratios = {each: _SCALES.get(each, 1) for each in found if not each or is_scale(each)}
        others = [each for each, _ in found.most_common() if each not in (*ratios, *_UNWRITTEN)]
        unit = others[0] if others else ""
        ratios[unit] = 1
    else:
        unit = _usual_unit(readings) if unit is None else unit
        ratios = {each: ratio for each in found if (ratio := factor(each, unit)) is not None}
        unit = SCALED if not unit and ratios.keys() & _SCALES.keys() else unit
    factors = np.array([np.nan if u is None else ratios.get(u, np.nan) for _, u in readings], float)
    values = converted(np.array([value for value, _ in readings], float), factors)
    return Numbers(values, np.isnan(factors), unit)


def _usual_unit(readings: Sequence[Reading]) -> str:
    counts = Counter(unit for value, unit in readings if unit is not None and value == value)
    if counts.keys() & {CLOCK, LAP, _PAIR}:
        over_a_day = any(unit == _PAIR and value > 24 * 60 for value, unit in readings)
        return LAP if LAP in counts or (over_a_day and CLOCK in counts) else CLOCK

    def reach(unit: str) -> int:
        return sum(count for each, count in counts.items() if factor(each, unit) is not None)

    # A word on a few of the numbers is no unit: "3 plus" is not 3.
    candidates = [
        unit
        for unit, _ in counts.most_common(12)
        if unit not in ("", TRUTH)
        and not is_scale(unit)
        and (not unit.isalpha() or (reach(unit) - counts[""]) * 2 >= counts.total())
    ]
    return max([*candidates, ""], key=reach)
