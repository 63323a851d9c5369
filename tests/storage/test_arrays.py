import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.tree import DecisionTreeClassifier

from evoensemble.learners._forests import freeze_trees
from evoensemble.storage import _archive
from evoensemble.storage._arrays import STEPS, Unpacker
from evoensemble.storage._codec import Decoder, Encoder

FIXTURE = Path(__file__).with_name("packed_arrays.zip")  # never rewritten


def archive_of(members):
    archive = zipfile.ZipFile(io.BytesIO(), "w")
    for name, content in members.items():
        archive.writestr(name, content)
    return archive


def round_trip(array):
    encoder = Encoder(None)
    entry = json.loads(json.dumps(encoder.encode(array)))
    back = Decoder(archive_of(encoder.members), None).decode(entry)
    assert (back.dtype, back.shape, back.tobytes()) == (array.dtype, array.shape, array.tobytes())
    assert back.flags.carray
    return entry, encoder.members


def one_for_each_step():
    count = np.arange(200)
    chain = np.column_stack([~count, np.append(count[1:], ~200)]).astype(np.int32)
    return {
        "array": count[:5] > 2,
        "planes": count / 7,
        "transposed": np.column_stack([count / 7, count * 0.0, count / -3e9]),
        "widened": count * 0.25,
        "summed": (count**2).astype(np.int32),
        "links": chain[:, ::-1],
        "preorder": chain,
        "codes": np.array([0.1, np.nan, -0.0, 0.0])[count % 4],
    }


def test_arrays_packed_by_an_earlier_release_unpack():
    expected = one_for_each_step()
    with zipfile.ZipFile(FIXTURE) as archive:
        entries = json.loads(archive.read("entries.json"))
        assert set(entries) == set(STEPS)
        for step, entry in entries.items():
            assert step in entry
            assert Unpacker(archive).unpack(entry).tobytes() == expected[step].tobytes()


@pytest.mark.parametrize("step", STEPS)
def test_each_step_is_taken_where_it_helps(step):
    assert step in round_trip(one_for_each_step()[step])[0]


@given(
    arrays(
        st.sampled_from(["f2", "f4", "f8", "i1", "i4", "i8", "u2", "u8", "?", "M8[s]"]),
        st.sampled_from([(), (0, 3), (450,), (230, 2), (2, 230), (8, 8, 8)]),
    ),
    st.booleans(),
)
def test_any_array_comes_back_bit_for_bit(array, ordered):
    round_trip(np.sort(array, axis=0) if ordered and array.ndim else array)


@given(arrays(np.int32, (60, 2), elements=st.integers(-(2**31), -1) | st.integers(60, 2**31 - 1)))
def test_any_links_come_back(links):
    round_trip(links)


def test_a_forests_shape_takes_a_bit_a_node():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 3)), rng.integers(3, size=300)
    grown = [DecisionTreeClassifier(min_samples_split=n).fit(X, y).tree_ for n in (400, 2, 400, 9)]
    _, members = round_trip(freeze_trees(grown).children)
    assert sum(map(len, members.values())) <= sum(tree.node_count for tree in grown) / 8 + 1


def test_equal_arrays_are_stored_once():
    encoder = Encoder(None)
    encoder.encode((np.arange(9.0), np.arange(9.0)))
    assert len(encoder.members) == 1


@pytest.mark.parametrize("step", ["widened", "codes", "preorder"])
def test_what_a_step_expands_to_counts_against_the_limit(monkeypatch, step):
    entry, members = round_trip(one_for_each_step()[step])
    monkeypatch.setattr(_archive, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(ValueError, match="over 1,000 bytes"):
        Unpacker(archive_of(members)).unpack(entry)
