"""Text as the set of its words, pairs of words and runs of letters, hashed. Files depend on it."""

import string
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np

from evoensemble._jit import helper, kernel

N_BUCKETS = 1_048_573  # a prime
MOST_CHARACTERS = 4_000
RUNS = (3, 5)  # letters, with the spaces around a word
BASE, MODULUS = 1_000_003, 2**40
WORDS_A_SIZE, N_SIZES = 4, 30  # a text's length counts as one more n-gram
_LETTERS = ("L", "N", "M", "So")  # Unicode's categories


def alphabet_of(texts: Iterable[str]) -> np.ndarray:
    """The code of each letter or digit in either case, above that of its lower case."""
    seen = set(string.ascii_letters + string.digits).union(*texts)
    letters = {form[0] for each in seen for form in (each, each.lower(), each.upper())}
    # Many scripts write vowels as marks, and an emoji is a word.
    kept = sorted(each for each in letters if unicodedata.category(each).startswith(_LETTERS))
    return np.array(
        [[ord(each) for each in kept], [ord(each.lower()[0]) for each in kept]], np.int32
    )


def letter_table(alphabet: np.ndarray) -> np.ndarray:
    """By code: the lower case, or 0 for what parts words. The last entry is for higher codes."""
    table = np.zeros(alphabet[0].max(initial=0) + 2, np.int32)
    table[alphabet[0]] = alphabet[1]
    return table


def hashed_ngrams(texts: Sequence[str], table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each text's distinct buckets, and where they start."""
    padded = [f" {text[:MOST_CHARACTERS]} " for text in texts]
    codes = np.frombuffer("".join(padded).encode("utf-32-le", "replace"), np.int32)
    ends = np.cumsum([len(text) for text in padded], dtype=np.int64)
    buckets = np.empty((len(RUNS) + 1) * len(codes), np.int32)
    starts, seen = np.zeros(len(texts) + 1, np.int64), np.zeros(N_BUCKETS, np.bool_)
    _hash_texts(table.take(codes, mode="clip"), ends, seen, buckets, starts)
    return buckets[: starts[-1]], starts


@kernel
def _hash_texts(
    letters: np.ndarray, ends: np.ndarray, seen: np.ndarray, out: np.ndarray, starts: np.ndarray
) -> None:
    """A word's hash is the sum of those of its shortest runs, which a graph can add up at once."""
    count = first = 0
    for text in range(len(ends)):
        word = before = length = n_words = 0
        for at in range(first + 1, ends[text]):
            if not letters[at] and not length:
                continue
            length += 1
            for run in RUNS:
                if run <= length + 1:
                    value = run
                    for other in range(at - run + 1, at + 1):
                        value = (value * BASE + letters[other]) & (MODULUS - 1)
                    count = _add(value, seen, out, count)
                    word += value * (run == RUNS[0])
            if not letters[at]:
                count = _add(word + 1, seen, out, count)
                if n_words:
                    count = _add(31 * before + word, seen, out, count)
                word, before, length, n_words = 0, word, 0, n_words + 1
        count = _add(min((n_words + WORDS_A_SIZE - 1) // WORDS_A_SIZE, N_SIZES), seen, out, count)
        for at in range(starts[text], count):
            seen[out[at]] = False
        starts[text + 1], first = count, ends[text]


@helper
def _add(value: int, seen: np.ndarray, out: np.ndarray, count: int) -> int:
    bucket = value % N_BUCKETS
    if seen[bucket]:
        return count
    seen[bucket], out[count] = True, bucket
    return count + 1
