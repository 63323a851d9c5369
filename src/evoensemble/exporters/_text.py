"""A text's score in a graph. It mirrors `features._ngrams`, with every row at once."""

import numpy as np

from evoensemble.exporters._graph import Tensor
from evoensemble.features import _ngrams as ngrams
from evoensemble.features._frozen import TextScore


def text_score(score: TextScore, text: Tensor, is_filled: Tensor) -> Tensor:
    whole = text.graph.indices

    def part(values: Tensor, start: int, stop: int = 0) -> Tensor:
        return values.op("Slice", whole([start]), whole([stop or 2**62]), whole([1]))

    def is_not_zero(values: Tensor) -> Tensor:
        return (values > whole(0)).as_index()

    letters = _letters(score, text) * is_filled.as_index()
    found: list[tuple[Tensor, Tensor]] = []  # hashes, and 1 where one is real
    for run in ngrams.RUNS:
        shifted = [part(letters, step, step - run + 1) for step in range(run)]
        value = shifted[0] * whole(0) + whole(run)
        for each in shifted:
            value = (value * whole(ngrams.BASE) + each).op("Mod", whole(ngrams.MODULUS))
        real = is_not_zero(shifted[1])
        for each in shifted[2:-1]:
            real = real * is_not_zero(each)
        found.append((value, real))
    value, real = found[0]
    starts = real * (whole(1) - is_not_zero(part(letters, 0, 1 - ngrams.RUNS[0])))
    owners = starts.op("CumSum", whole(1))
    words = (value * whole(0)).op("ScatterElements", owners, value * real, axis=1, reduction="add")
    first, second = part(words, 0, -1), part(words, 1)
    n_steps = (starts.sum(1, keep=True) + whole(ngrams.WORDS_A_SIZE - 1)) / whole(
        ngrams.WORDS_A_SIZE
    )
    size = n_steps.at_most(whole(ngrams.N_SIZES))
    found += [
        (words + whole(1), is_not_zero(words)),
        (first * whole(31) + second, is_not_zero(first) * is_not_zero(second)),
        (size, size * whole(0) + whole(1)),
    ]
    hashes, real = (text.graph.join(each) for each in zip(*found, strict=True))
    keys, slots = [-1, *score.buckets.tolist()], list(range(len(score.buckets) + 1))
    buckets = hashes.op("Mod", whole(ngrams.N_BUCKETS))
    places = (
        buckets.op("LabelEncoder", keys_int64s=keys, values_int64s=slots, default_int64=0) * real
    )
    blank = text.graph.each_row(np.zeros(len(slots)))
    present = blank.op("ScatterElements", places, places.as_number() * 0 + 1, axis=1)
    sizes = present * np.append(0, score.rarities)
    sizes = sizes / sizes.square().sum(1, keep=True).op("Sqrt").at_least(1e-30)
    return sizes @ np.roll(score.values, 1, axis=0) + score.values[-1]


def _letters(score: TextScore, text: Tensor) -> Tensor:
    """Of shape (rows, the longest text and some zeros)."""
    whole = text.graph.indices
    characters = text.op("Tokenizer", mark=0, mincharnum=1, pad_value=" ", separators=[""])
    known = {
        "keys_strings": list(map(chr, score.alphabet[0])),
        "values_int64s": score.alphabet[1].tolist(),
    }
    codes = characters.op("LabelEncoder", **known, default_int64=0)
    codes = codes.op("Slice", whole([0]), whole([ngrams.MOST_CHARACTERS]), whole([1]))
    return text.graph.join(
        [(edge := text.graph.each_row([0] * max(ngrams.RUNS)).as_index()), codes, edge]
    )
