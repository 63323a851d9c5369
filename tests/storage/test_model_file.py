import errno
import json
import os
import pickle
import zipfile
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    StackingClassifier,
)
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from evoensemble import (
    EvoensembleWarning,
    FormulaFusion,
    GPEnsembleClassifier,
    InputError,
    learners,
    load,
    save,
)
from evoensemble.storage import _archive
from evoensemble.storage._score_file import load_scores, save_scores
from tests.made_up import mixed_table, noisy_scores, score_set

X, Y = mixed_table()


class Homemade(GaussianNB):
    pass


def fit(estimators, X=X, y=Y, **settings):
    settings = {"preset": "paper-average", "cv": 2, "random_state": 0, **settings}
    return GPEnsembleClassifier(estimators, **settings).fit(X, y)


def reloaded(model, folder, **options):
    save(model, folder / "model.evo")
    return load(folder / "model.evo", **options)


def rewrite(source, target, change):
    with zipfile.ZipFile(source) as old:
        members = {name: old.read(name) for name in old.namelist()}
    manifest = json.loads(members["manifest.json"])
    change(manifest, members)
    with zipfile.ZipFile(target, "w") as new:
        for name, content in (members | {"manifest.json": json.dumps(manifest)}).items():
            new.writestr(name, content)
    return target


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    path = tmp_path_factory.mktemp("stored") / "model.evo"
    save(model := fit("fast"), path)
    return model, path


def test_a_model_comes_back_whole_from_plain_arrays(stored, tmp_path):
    model, path = stored
    loaded = load(path)
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert loaded.get_params() == model.get_params()
    assert (loaded.formula_, loaded.estimate_) == (model.formula_, model.estimate_)
    pd.testing.assert_frame_equal(loaded.leaderboard_, model.leaderboard_)
    with zipfile.ZipFile(path) as archive:
        assert {name.split("/")[0] for name in archive.namelist()} == {"manifest.json", "arrays"}
        manifest = json.loads(archive.read("manifest.json"))
    assert (manifest["formula"], manifest["columns"]) == (str(model.formula_), list(X))
    assert (manifest["classes"], manifest["needs"]) == (["low", "mid", "top"], {})
    assert "scikit-learn" in manifest["libraries"]
    save(loaded, tmp_path / "again.evo")
    assert (tmp_path / "again.evo").read_bytes() == path.read_bytes()


def test_the_file_holds_only_the_learners_in_the_formula(tmp_path):
    pool = [("forest", RandomForestClassifier(300, max_features=1, max_depth=1)), "logit"]
    loaded = reloaded(fit(pool, preset="default", max_learners=1, cv=KFold(2)), tmp_path)
    assert loaded.formula_.learners == ("logit",)
    assert (tmp_path / "model.evo").stat().st_size < 10_000
    with pytest.raises(InputError, match="was not saved"):
        loaded.fit(X, Y)


@pytest.mark.parametrize("labels", [[3, 11], ["01", "1"], [False, True], [1.0, 2.0], [2**62, 5]])
def test_labels_keep_their_type(labels, tmp_path):
    scores, y = noisy_scores(80, 2)
    model = FormulaFusion(class_weight={labels[0]: 2}, random_state=0).fit(
        scores, np.array(labels)[y]
    )
    loaded = reloaded(model, tmp_path)
    np.testing.assert_array_equal(loaded.predict(scores), model.predict(scores), strict=True)
    assert loaded.class_weight == model.class_weight


@pytest.mark.parametrize("name", learners.__all__)
def test_classic_learners_are_stored_as_arrays_alone_and_in_a_pool(name, tmp_path):
    learner = getattr(learners, name)()
    for model in (fit([("member", learner)]), learner.fit(X, Y)):
        loaded = reloaded(model, tmp_path)
        np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
        with zipfile.ZipFile(tmp_path / "model.evo") as archive:
            assert not [each for each in archive.namelist() if each.startswith("estimators")]


def test_library_estimators_load_as_they_are_and_ones_own_need_trust(tmp_path):
    library = [
        RandomForestClassifier(5),
        HistGradientBoostingClassifier(max_iter=3),
        GridSearchCV(GaussianNB(), {"var_smoothing": [1e-9]}, cv=2),
        StackingClassifier([("bayes", GaussianNB())], cv=2),
    ]
    model = fit(library)
    assert len(model.formula_.learners) == 4
    np.testing.assert_array_equal(reloaded(model, tmp_path).predict(X), model.predict(X))
    model = fit([("mine", Homemade())])
    with pytest.raises(InputError, match=r"Homemade.*trusted="):
        reloaded(model, tmp_path)
    for trusted in ([Homemade], [f"{__name__}.Homemade"], True):
        loaded = load(tmp_path / "model.evo", trusted=trusted)
        np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))


def test_another_library_version_is_named(tmp_path):
    save(fit([("bayes", GaussianNB())]), path := tmp_path / "model.evo")
    rewrite(path, path, lambda manifest, _: manifest["needs"].update({"scikit-learn": "0.24.0"}))
    with pytest.warns(EvoensembleWarning, match="scikit-learn 0.24.0"):
        load(path)


def test_a_failed_save_leaves_the_previous_file(stored, tmp_path, monkeypatch):
    (path := tmp_path / "model.evo").write_bytes(b"before")
    with_lambda = make_pipeline(FunctionTransformer(lambda table: table), GaussianNB())
    with pytest.raises(InputError, match="lambda"):
        save(fit([("odd", with_lambda)]), path)
    for fault in (OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()):

        def fail(descriptor, fault=fault):
            raise fault

        monkeypatch.setattr(os, "fsync", fail)
        with pytest.raises(type(fault)):
            save(stored[0], path)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"before"]


def test_foreign_truncated_newer_and_oversized_files(stored, tmp_path, monkeypatch):
    path, scores = stored[1], score_set(*noisy_scores(60))
    other = tmp_path / "other.evo"
    for content, message in [
        (b"", "not an evoensemble model"),
        (pickle.dumps([1]), "not an evoensemble model"),
        (path.read_bytes()[:-30], "truncated or damaged"),
    ]:
        other.write_bytes(content)
        with pytest.raises(InputError, match=rf"other\.evo is {message}"):
            load(other)
    with pytest.raises(InputError, match=r"version 99.*upgrade"):
        load(rewrite(path, other, lambda manifest, _: manifest.update(version=99)))
    save_scores(scores, other)
    with pytest.raises(InputError, match="not an evoensemble model"):
        load(other)
    np.testing.assert_array_equal(load_scores(other).scores, scores.scores)
    monkeypatch.setattr(_archive, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="the limit is 1,000"):
        load(path)


def places(tree):
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
        yield tree, key
        if isinstance(value, dict | list):
            yield from places(value)


@settings(max_examples=300)
@given(st.data())
def test_any_damage_gives_a_working_model_or_our_error(stored, data):
    path = stored[1]

    def damage(manifest, members):
        if data.draw(st.booleans()):
            parent, key = data.draw(st.sampled_from(list(places(manifest))))
            parent[key] = data.draw(st.sampled_from([None, -1, 10**9, 0.5, "x", [], [1], {}, True]))
        else:
            name = data.draw(st.sampled_from([name for name in members if members[name]]))
            content = bytearray(members[name])
            content[data.draw(st.integers(0, len(content) - 1))] = data.draw(st.integers(0, 255))
            members[name] = bytes(content)

    with suppress(InputError), np.errstate(all="ignore"):
        model = load(rewrite(path, path.with_name("damaged.evo"), damage))
        np.testing.assert_allclose(model.predict_proba(X[:5]).sum(axis=1), 1)


@given(st.data())
def test_a_changed_byte_never_changes_the_predictions(stored, data):
    model, path = stored
    content = bytearray(path.read_bytes())
    content[data.draw(st.integers(0, len(content) - 1))] ^= data.draw(st.integers(1, 255))
    (damaged := path.with_name("flipped.evo")).write_bytes(content)
    with suppress(InputError):
        np.testing.assert_array_equal(load(damaged).predict_proba(X), model.predict_proba(X))
