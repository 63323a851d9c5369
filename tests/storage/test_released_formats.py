"""Files that released versions wrote. They are never rewritten: a new format adds a folder."""

import json
import pickle
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest

from evoensemble import GPEnsembleClassifier, InputError, load, report, save
from evoensemble.model._holders import model_of
from evoensemble.storage._archive import FORMAT_VERSION, read_archive
from evoensemble.storage._format import RECORDS
from evoensemble.storage._score_file import load_scores

FIXTURES = Path(__file__).parent / "fixtures"
MODELS = sorted(FIXTURES.glob("v*/*.evo"))
PICKLES = [path for path in sorted(FIXTURES.glob("v*/*.joblib")) if path.stem != "unfitted"]
PIPELINE = FIXTURES / "v1-own-estimator" / "pipeline.evo"

# A user's own estimator may be opened under another scikit-learn than the one that wrote it.
pytestmark = pytest.mark.filterwarnings("ignore:.*holds your own estimators")


def expected_of(path):
    return json.loads(path.with_name("expected.json").read_text())[path.stem]


def assert_predicts_as_it_did(model, path):
    rows, expected = pd.read_csv(path.with_name("rows.csv")), expected_of(path)
    rows = rows.fillna(0) if path.name == "blend.joblib" else rows
    if "numbers" in expected:
        np.testing.assert_allclose(model.predict(rows), expected["numbers"], rtol=1e-6)
        np.testing.assert_allclose(model.predict_interval(rows), expected["bounds"], rtol=1e-6)
        return
    np.testing.assert_allclose(model.predict_proba(rows), expected["probabilities"], atol=1e-4)
    assert model.predict(rows).tolist() == expected["labels"]
    if "accuracy" in expected:
        assert model.estimate_["accuracy"] == expected["accuracy"]
        assert len(model.leaderboard_) > 1


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_released_model_predicts_as_it_did(path):
    assert_predicts_as_it_did(load(path, expected_of(path).get("trusted")), path)


@pytest.mark.parametrize("path", PICKLES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_released_pickle_predicts_as_it_did_and_can_be_stored_again(path, tmp_path):
    model = joblib.load(path)
    save(model, tmp_path / "again.evo")
    for each in (model, pickle.loads(pickle.dumps(model)), load(tmp_path / "again.evo")):
        assert_predicts_as_it_did(each, path)


def test_a_released_pickle_keeps_its_out_of_fold_scores_and_settings():
    path = FIXTURES / "v1-pickles" / "fusion.joblib"
    first_row = {name: scores[0].tolist() for name, scores in joblib.load(path).oof_scores_.items()}
    assert first_row == expected_of(path)["oof_first_row"]
    unfitted = joblib.load(path.with_stem("unfitted"))
    assert unfitted.get_params() == GPEnsembleClassifier(preset="fast", max_learners=2).get_params()
    assert not hasattr(unfitted, "classes_")


@pytest.mark.parametrize("read", [load, joblib.load], ids=["evo", "joblib"])
def test_a_released_glass_box_keeps_its_threshold_and_its_explanations(read):
    path = FIXTURES / "v2-glass" / ("glass.evo" if read is load else "glass.joblib")
    model, expected = read(path), expected_of(path)
    rows = pd.read_csv(path.with_name("rows.csv"))
    assert (
        model.predict(rows).tolist() != model.classes_[model.predict_proba(rows).argmax(1)].tolist()
    )
    np.testing.assert_allclose(model.thresholds_.iloc[10], expected["thresholds"], atol=1e-6)
    importance = report.importance(model)["importance"].to_dict()
    assert importance == pytest.approx(expected["importance"], abs=1e-6)
    np.testing.assert_allclose(model_of(model).background[0, :3], expected["background"])


def test_a_released_pipeline_still_needs_trust():
    with pytest.raises(InputError, match="not trusted by default"):
        load(PIPELINE, expected_of(PIPELINE)["trusted"][:-1])


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("v*/*.scores")), ids=lambda p: p.parent.name)
def test_released_scores_come_back(path):
    scores = load_scores(path)
    expected = json.loads(path.with_name("expected.json").read_text())[path.name]
    assert (list(scores.names), list(scores.classes)) == (expected["names"], expected["classes"])
    np.testing.assert_allclose(scores.scores[:, :, 0], expected["first_row"])


def test_a_file_of_the_oldest_libraries_needs_none_of_them():
    path = FIXTURES / "v1-scikit-learn-1.8" / "every_learner.evo"
    with read_archive(path, "model") as (manifest, _):
        assert manifest["libraries"]["scikit-learn"] == "1.8.0"
        assert not manifest["needs"]
    model, rows = load(path), pd.read_csv(path.with_name("rows.csv"))
    expected = json.loads(path.with_name("expected.json").read_text())[path.stem]
    assert len(model.formula_.learners) == 13
    np.testing.assert_allclose(model.predict_proba(rows), expected["probabilities"], atol=1e-6)
    outputs = model_of(model).learner_outputs(rows)
    for name, scores in expected["scores"].items():
        np.testing.assert_allclose(outputs[name], scores, atol=1e-6)


def test_every_format_and_every_record_has_a_fixture():
    stored = ""
    for path in FIXTURES.glob("v*/*"):
        if kind := {".evo": "model", ".scores": "scores"}.get(path.suffix):
            with read_archive(path, kind) as (manifest, _):
                stored += json.dumps(manifest)
    assert not {tag for tag in RECORDS if f'"record": "{tag}"' not in stored}
    for version in range(1, FORMAT_VERSION + 1):
        for kind in ("model", "scores"):
            assert f'"format": "evoensemble {kind}", "version": {version},' in stored
