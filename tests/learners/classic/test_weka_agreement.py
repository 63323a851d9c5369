"""The public classes against the labels and model sizes recorded from Weka 3.6.14."""

import pytest

from benchmarks.weka import SEEDED, agreement, load_splits


@pytest.fixture(scope="module")
def compare(shared):
    splits = load_splits(shared / "data" / "arff", shared / "weka")
    assert len(splits) == 20
    return lambda learner, **settings: agreement(learner, splits, shared / "weka", **settings)


@pytest.mark.parametrize(
    ("learner", "floor"),
    [("NaiveBayes", 0.99), ("DecisionStump", 0.99), ("OneR", 0.99), ("SMO", 0.98), ("IBk", 0.98)],
)
def test_labels_agree(compare, learner, floor):
    assert compare(learner)["labels_equal"] >= floor


@pytest.mark.parametrize(
    ("learner", "settings"),
    [("C45", {}), ("PART", {}), ("DecisionTable", {"skip_first_row": True})],
)
def test_every_label_and_size_agrees(compare, learner, settings):
    result = compare(learner, **settings)
    assert (result["labels_equal"], result["same_sizes"]) == (1, 20)


@pytest.mark.parametrize("learner", SEEDED)
def test_randomised_learners_are_within_a_point_of_its_error(compare, learner):
    result = compare(learner)
    assert result["error"] == pytest.approx(result["weka_error"], abs=0.01)
