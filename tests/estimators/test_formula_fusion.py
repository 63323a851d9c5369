import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import balanced_accuracy_score, f1_score, log_loss, roc_auc_score
from sklearn.model_selection import TimeSeriesSplit

from evoensemble import EvoensembleWarning, Formula, FormulaFusion, InputError
from evoensemble.formula import _machine
from evoensemble.model._holders import model_of
from evoensemble.search.fusion._search import GuardedFusion
from tests.made_up import noisy_scores, rows_of

TRAIN, TEST = slice(0, 1500), slice(1500, None)


def fit(scores, y, **settings):
    return FormulaFusion(**{"random_state": 0, **settings}).fit(scores, y)


def held_out(scores, y, **settings):
    model = fit(rows_of(scores, TRAIN), y[TRAIN], **settings)
    return model, rows_of(scores, TEST), y[TEST]


def test_it_beats_its_best_learner_and_its_estimate_holds():
    model, scores, y = held_out(*noisy_scores(12_000))
    loss = log_loss(y, model.predict_proba(scores))
    assert loss < 0.97 * log_loss(y, scores["m0"])
    assert abs(model.estimate_["log_loss"] - loss) < 3 * model.estimate_se_["log_loss"]
    assert "simple blend" in model.note_
    board = model.leaderboard_.set_index("name")
    assert {"average", "greedy selection", "logistic stacking", *scores} <= set(board.index)
    assert board.loc["formula", "accuracy"] == model.estimate_["accuracy"]
    assert board["log_loss"].is_monotonic_increasing


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("form", ["columns", "second column", "margins", "percent"])
def test_printed_text_reproduces_the_predictions(preset, form):
    scores, y = noisy_scores(300, 2, 3)
    change = {
        "columns": lambda p: p,
        "second column": lambda p: p[:, 1],
        "margins": lambda p: np.log(p[:, 1] / p[:, 0]),
        "percent": lambda p: 100 * p[:, 1],
    }[form]
    scores = dict(zip(["my model", "1nn", "log"], map(change, scores.values()), strict=True))
    model = fit(scores, np.array(["01", "1"])[y], preset=preset, generations=6, metric="macro_f1")
    parsed = Formula.parse(str(model.formula_))
    np.testing.assert_array_equal(parsed.evaluate(scores), model.predict_proba(scores))
    assert parsed.predict(scores).tolist() == model.predict(scores).tolist()
    assert np.mean((model.predict(scores) == "1") == y) > 0.7


def test_every_form_of_input_gives_the_same_model():
    scores, y = noisy_scores(200, 2, 3)
    cube = np.stack(list(scores.values()), axis=1)
    expected = fit(scores, y).predict_proba(scores)
    for X in (cube, cube[:, :, 1], pd.DataFrame(cube[:, :, 1], columns=list(scores))):
        model = fit(X, y)
        np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-3)
        np.testing.assert_array_equal(model.formula_.evaluate(X), model.predict_proba(X))


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("factor", [-1, 1000, -0.001])
def test_sign_and_scale_do_not_matter(n_classes, factor):
    scores, y = noisy_scores(400, n_classes)
    scores["m2"] = np.log(scores["m2"]) - np.log(scores["m2"]).mean(axis=1, keepdims=True)
    if n_classes == 2:
        scores = {name: values[:, 1] for name, values in scores.items()}
    changed = scores | {name: factor * scores[name] for name in ("m0", "m2")}
    plain, other = (fit(each, y, generations=0).predict_proba(each) for each in (scores, changed))
    np.testing.assert_allclose(other, plain, atol=0.01)


@pytest.mark.parametrize(
    "rule",
    [lambda a, b, g: a * b, lambda a, b, g: 2 * np.where(g > 0, a, b)],
    ids=["interaction", "gate"],
)
def test_it_finds_a_nonlinear_rule(rule):
    rng = np.random.default_rng(0)
    odds = rng.normal(0, 1.5, (5, 8000))
    truth = expit(rule(*odds[:3]))
    y = (rng.random(8000) < truth).astype(int)
    scores = dict(zip("abgxz", expit(odds), strict=True))
    model = fit(rows_of(scores, slice(4000)), y[:4000])
    linear = fit(rows_of(scores, slice(4000)), y[:4000], generations=0)
    ours, seed = (log_loss(y[4000:], m.predict_proba(scores)[4000:]) for m in (model, linear))
    assert (seed - ours) / (seed - log_loss(y[4000:], truth[4000:])) > 0.8
    assert "beat the best simple blend" in model.note_
    assert len(fit(scores, y, max_learners=2, preset="fast").formula_.learners) <= 2


@pytest.mark.parametrize("seed", range(3))
def test_on_noise_it_returns_the_class_shares_and_says_so(seed):
    scores, y = noisy_scores(1500, seed=seed, shares=[5, 2, 1])
    y = np.random.default_rng(seed).permutation(y)
    with pytest.warns(EvoensembleWarning, match="Found nothing"):
        model = fit(scores, y)
    shares = np.bincount(y) / len(y)
    assert model.formula_.learners == ()
    np.testing.assert_allclose(model.predict_proba(scores), np.tile(shares, (1500, 1)), atol=1e-3)
    assert model.estimate_["log_loss"] == pytest.approx(-shares @ np.log(shares), abs=0.01)


def test_extreme_scores_give_finite_probabilities_and_keep_their_information():
    scores, y = noisy_scores(400, 2, 2)
    margins = np.log(scores["m0"][:, 1] / scores["m0"][:, 0])
    margins[:8] = np.sign(margins[:8]) * 1e30
    extreme = {"hard": scores["m1"].round(), "some": margins, "all": np.sign(margins) * 1e30}
    for preset in ("default", "paper"):
        model = fit(extreme, y, preset=preset, generations=6)
        np.testing.assert_allclose(model.predict_proba(extreme).sum(axis=1), 1)
        assert np.isfinite(model.estimate_["log_loss"])
    assert fit({"some": margins}, y).estimate_["roc_auc"] > roc_auc_score(y, margins) - 0.02


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_threads_do_not_change_the_formula(preset, monkeypatch):
    monkeypatch.setattr(_machine, "_WORK_PER_THREAD", 1)
    scores, y = noisy_scores(600)
    one, many = (fit(scores, y, preset=preset, generations=6, n_jobs=n) for n in (1, 3))
    assert (one.formula_, one.estimate_) == (many.formula_, many.estimate_)
    pd.testing.assert_frame_equal(one.history_, many.history_)


def test_step_metrics_get_offsets_and_keep_the_probabilities():
    data = noisy_scores(9000, shares=[100, 8, 1])
    plain, scores, y = held_out(*data, generations=0)
    tuned, *_ = held_out(*data, generations=0, metric="balanced_accuracy")
    np.testing.assert_array_equal(tuned.predict_proba(scores), plain.predict_proba(scores))
    before, after = (balanced_accuracy_score(y, m.predict(scores)) for m in (plain, tuned))
    assert after > before + 0.1
    assert "offsets = " in str(tuned.formula_)


def test_a_callable_metric_steers_the_model():
    def metric(y, probabilities):
        return f1_score(y, probabilities.argmax(axis=1), average="macro", labels=[1])

    scores, y = noisy_scores(1000, 2, shares=[300, 1])
    noise = np.random.default_rng(0).normal(0, 2, (1000, 2))
    scores = {name: softmax(np.log(p) + noise, axis=1) for name, p in scores.items()}
    plain, tuned = fit(scores, y, generations=0), fit(scores, y, generations=0, metric=metric)
    assert metric(y, tuned.predict_proba(scores)) > metric(y, plain.predict_proba(scores))
    assert "custom" in tuned.estimate_


def test_costs_choose_the_labels_and_are_estimated():
    costs = np.array([[0, 1], [10, 0]])
    model, scores, y = held_out(*noisy_scores(6000, 2), cost_matrix=costs)
    labels = model.predict(scores)
    np.testing.assert_array_equal(labels, model.predict_proba(scores)[:, 1] > 1 / 11)
    assert abs(model.estimate_["cost"] - costs[y, labels].mean()) < 3 * model.estimate_se_["cost"]
    labelled = pd.DataFrame([[0, 10], [1, 0]], index=[1, 0], columns=[1, 0])
    assert held_out(*noisy_scores(6000, 2), cost_matrix=labelled)[0].formula_ == model.formula_


def test_weights_decide_which_rows_count():
    scores, y = noisy_scores(800, 2, 1)
    first_half = np.arange(800) < 400
    p, noise = scores["m0"][:, 1], np.random.default_rng(0).random(800)
    scores = {"early": np.where(first_half, p, noise), "late": np.where(first_half, noise, p)}
    for name, weights in (("early", first_half + 1e-6), ("late", 1.0 - first_half)):
        model = FormulaFusion(max_learners=1, random_state=0).fit(scores, y, sample_weight=weights)
        assert model.formula_.learners == (name,)
        assert model.estimate_["accuracy"] == pytest.approx(
            np.average((p > 0.5) == y, weights=weights), abs=0.03
        )


def test_balanced_class_weights_equal_row_weights():
    scores, y = noisy_scores(300, shares=[9, 3, 1])
    by_row = FormulaFusion(random_state=0).fit(scores, y, sample_weight=100 / np.bincount(y)[y])
    assert fit(scores, y, class_weight="balanced").formula_ == by_row.formula_


def test_small_tables_get_no_search_and_time_splits_skip_the_start():
    assert fit(*noisy_scores(49, 2)).history_.empty
    assert not fit(*noisy_scores(50, 2)).history_.empty
    assert model_of(fit(*noisy_scores(400), cv=TimeSeriesSplit(3))).summary.estimate_rows == 200


def test_it_stays_readable_with_many_classes_or_learners():
    assert len(fit(*noisy_scores(800, 26, 10), preset="fast").formula_.expression) <= 400
    scores, y = noisy_scores(500, 2, 4)
    copies = {f"{name}_{i}": p + 1e-6 * i for name, p in scores.items() for i in range(50)}
    model = fit(copies, y, preset="fast")
    assert len({name[:2] for name in model.formula_.learners}) > 1
    assert len(model.formula_.learners) <= 5


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"preset": "best ever"}, "Unknown preset"),
        ({"max_learners": 0}, "max_learners"),
        ({"population_size": 1.5}, "population_size"),
        ({"random_state": -1}, "random_state"),
        ({"class_weight": {"cat": 2}}, "class_weight names"),
        ({"cost_matrix": [[0, 1]]}, "3 x 3"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        fit(*noisy_scores(60), **settings)


def test_a_margin_of_one_sign_is_still_a_margin():
    scores, y = noisy_scores(600, 2, 1)
    odds = np.log(scores["m0"][:, 1] / scores["m0"][:, 0])
    shifted = (odds - odds.max()) / 2 - 0.1
    plain, model = fit({"svm": odds}, y), fit({"svm": shifted}, y)
    assert "sum(svm) = 0" in str(model.formula_)
    expected = plain.predict_proba({"svm": odds})
    np.testing.assert_allclose(model.predict_proba({"svm": shifted}), expected, atol=0.08)


def test_a_frames_columns_are_matched_to_the_classes_or_refused():
    scores, y = noisy_scores(200, 3, 1)
    labels = np.array(["a", "b", "c"])[y]
    frame = pd.DataFrame(scores["m0"], columns=["p_a", "p_b", "p_c"])
    expected = fit(scores, labels).predict_proba(scores)
    model = fit({"m0": frame[["p_c", "p_a", "p_b"]]}, labels)
    for each in (frame, frame.iloc[:, ::-1], pd.DataFrame(scores["m0"]).iloc[:, ::-1]):
        np.testing.assert_array_equal(model.predict_proba({"m0": each}), expected)
    with pytest.raises(InputError, match="do not name the classes"):
        model.predict({"m0": frame.set_axis(["a", "b", "d"], axis=1)})
    with pytest.raises(InputError, match="named for class 'no'"):
        fit({"m0": pd.DataFrame({"no": frame["p_a"]})}, np.where(y, "yes", "no"))


@pytest.mark.parametrize("squash", [lambda d: d - 9, lambda d: d / 1000], ids=["rare", "timid"])
def test_probabilities_in_a_narrow_range_keep_their_information(squash):
    scores, y = noisy_scores(2000, 2, 1)
    odds = np.log(scores["m0"][:, 1] / scores["m0"][:, 0])
    plain, narrow = (fit({"a": expit(d)}, y, generations=0) for d in (odds, squash(odds)))
    assert narrow.estimate_["log_loss"] == pytest.approx(plain.estimate_["log_loss"], rel=0.02)


def test_a_model_that_found_nothing_is_not_credited_with_the_outer_folds_finds(monkeypatch):
    scores, y = noisy_scores(500, 2, 2)
    guarded = GuardedFusion.fit

    def blind_on_all_rows(search, known, *rest):
        return guarded(search, known.of_learners([]) if len(known) == 500 else known, *rest)

    monkeypatch.setattr(GuardedFusion, "fit", blind_on_all_rows)
    with pytest.warns(EvoensembleWarning, match="Found nothing"):
        assert fit(scores, y, generations=0).estimate_["log_loss"] > 0.68


@pytest.mark.parametrize(
    ("metric", "message"), [(log_loss, "Negate it"), (roc_auc_score, "must take")]
)
def test_a_metric_function_is_tried_first(metric, message):
    with pytest.raises(InputError, match=message):
        fit(*noisy_scores(60, 2), metric=metric)


@pytest.mark.parametrize("weight", [1e-300, 1e300])
def test_the_size_of_the_weights_does_not_matter(weight):
    scores, y = noisy_scores(100)
    model = FormulaFusion(random_state=0).fit(scores, y, sample_weight=np.full(100, weight))
    assert model.estimate_se_ == pytest.approx(fit(scores, y).estimate_se_)
