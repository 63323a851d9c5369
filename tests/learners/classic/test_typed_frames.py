import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from evoensemble.data._schema import Schema
from evoensemble.data._target import encode_target
from evoensemble.learners.classic._base import _encode_classes
from evoensemble.learners.classic._typed_frames import infer_and_transform, transform, transform_one

USUAL = pd.DataFrame(
    {
        "size": [1.5, np.nan, 3.0],
        "count": np.array([1, 2, 3], np.uint8),
        "colour": pd.Categorical(["red", None, "Red "], ["unused", "red", "Red "]),
    }
)
FRAMES = {
    "mixed": USUAL,
    "numbers": USUAL[["size", "count"]],
    "categories": USUAL[["colour"]],
    "reordered": USUAL[["colour", "count", "size"]],
    "other categories": USUAL.assign(colour=pd.Categorical(["red", "blue", "red"])),
    "numbered categories": USUAL.assign(colour=pd.Categorical([1, 2, 1])),
    "no categories": USUAL.assign(colour=pd.Categorical([None] * 3)),
    "infinite": USUAL.assign(size=[1, np.inf, -1e300]),
    "nullable": USUAL.astype({"count": "Int64"}),
    "boolean": USUAL.assign(count=[True, False, True]),
    "repeated names": USUAL.set_axis(["a", "a", "b"], axis=1),
    "blank name": USUAL.set_axis(["a", "", "b"], axis=1),
    "unnamed": USUAL.set_axis(range(3), axis=1),
    "weighted": USUAL.copy(),
}
FRAMES["weighted"].attrs["weights"] = np.ones(3)


def outcome(function, *arguments):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            features = function(*arguments)
        except ValueError as error:
            return str(error)
    notices = [str(notice.message) for notice in caught]
    return str(features.values.tolist()), features.n_categories.tolist(), features.names, notices


@pytest.mark.filterwarnings("ignore:values that are infinite")
@pytest.mark.parametrize("fitted", FRAMES)
def test_the_short_cut_gives_what_schema_gives(fitted):
    X = FRAMES[fitted]
    schema, expected = infer_and_transform(X)[0], Schema.infer(X, tidy=False)
    schema.check()
    assert (schema.named, schema.categories) == (expected.named, expected.categories)
    assert outcome(lambda: infer_and_transform(X)[1]) == outcome(expected.transform, X)
    for asked in FRAMES.values():
        assert outcome(transform, schema, asked) == outcome(expected.transform, asked)


@pytest.mark.filterwarnings("ignore:values that are infinite")
@pytest.mark.parametrize("position", range(3))
@pytest.mark.parametrize("asked", sorted(FRAMES.keys() - {"numbers", "categories"}))
def test_reading_one_column_gives_what_schema_gives(asked, position):
    X = FRAMES[asked]
    schema, usual = infer_and_transform(X if "name" in asked else USUAL)
    one = transform_one(schema, X, position, usual.n_categories)
    assert_array_equal(one.values[:, position], schema.transform(X).values[:, position])


@pytest.mark.parametrize("declared", [list("cxab"), list("cxabdefghijklm"), [3, 9, 1, 2]])
@pytest.mark.parametrize("wrap", [lambda y: y, pd.Series, pd.CategoricalIndex])
def test_declared_classes_link_to_the_sorted_ones(declared, wrap):
    y = wrap(pd.Categorical.from_codes([3, 0, 2, 0], declared))
    codes, classes, link = _encode_classes(y)
    assert_array_equal(classes, encode_target(y)[0], strict=True)
    assert codes.tolist() == [3, 0, 2, 0]
    assert [link.names[position] for position in link.positions] == list(map(str, classes))
