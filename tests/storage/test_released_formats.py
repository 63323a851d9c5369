"""Files that released versions wrote. They are never rewritten: a new format adds a folder."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from evoensemble import load
from evoensemble._records import RECORDS
from evoensemble.storage._archive import FORMAT_VERSION, read_archive
from evoensemble.storage._own_types import record_class
from evoensemble.storage._score_file import load_scores

FIXTURES = Path(__file__).parent / "fixtures"
MODELS = sorted(FIXTURES.glob("v*/*.evo"))


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_released_model_predicts_as_it_did(path):
    model, rows = load(path), pd.read_csv(path.with_name("rows.csv"))
    expected = json.loads(path.with_name("expected.json").read_text())[path.stem]
    np.testing.assert_allclose(model.predict_proba(rows), expected["probabilities"], atol=1e-4)
    assert model.predict(rows).tolist() == expected["labels"]
    if "accuracy" in expected:
        assert model.estimate_["accuracy"] == expected["accuracy"]
        assert len(model.leaderboard_) > 1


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
    features = model._schema.transform(rows)
    for name, scores in expected["scores"].items():
        np.testing.assert_allclose(model._predictors[name].scores(features), scores, atol=1e-6)


def test_the_current_format_has_a_fixture_of_every_record():
    stored = ""
    for path in (*FIXTURES.glob(f"v{FORMAT_VERSION}/*"), *FIXTURES.glob(f"v{FORMAT_VERSION}-*/*")):
        if kind := {".evo": "model", ".scores": "scores"}.get(path.suffix):
            with read_archive(path, kind) as (manifest, _):
                stored += json.dumps(manifest)
    with pytest.raises(ValueError, match="does not know"):
        record_class("no such record")  # which has now imported every home of records
    # A user's estimator depends on its library's version, so no fixture can hold one.
    assert {tag for tag in RECORDS if f'"record": "{tag}"' not in stored} <= {"user_predictor"}
