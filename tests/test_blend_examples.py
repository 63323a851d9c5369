import runpy
from pathlib import Path

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_late_fusion_ranks_better_than_any_one_group():
    auc = runpy.run_path(str(EXAMPLES / "late_fusion.py"))["auc"]
    assert auc.pop("fusion") > max(auc.values())


def test_feature_selection_keeps_few_columns_and_most_of_the_accuracy():
    result = runpy.run_path(str(EXAMPLES / "feature_selection.py"))
    accuracy = result["accuracy"]
    assert 0 < len(result["kept"]) <= 9
    assert accuracy["one model, kept columns"] > accuracy["one model, all columns"] - 0.03
