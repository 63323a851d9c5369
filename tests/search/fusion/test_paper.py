from bisect import bisect_right
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import f1_score

from evoensemble import FormulaFusion
from evoensemble._budget import TimeBudget
from evoensemble.formula._tree import learners_in, leaves, score, subtree
from evoensemble.formula._variation import INITIAL_DEPTHS, Breeder
from evoensemble.metrics._metric import ACCURACY, METRICS
from evoensemble.search.fusion import _paper
from evoensemble.search.fusion._paper import CONSTANTS, OPERATORS, Fitness, evolve, roulette_wheel
from evoensemble.search.fusion._settings import PRESETS
from tests.made_up import noisy_scores, score_set

SCORES, Y = noisy_scores(300, n_learners=8)


def fitted(preset, **settings):
    return FormulaFusion(preset=preset, generations=8, random_state=0, **settings).fit(SCORES, Y)


def test_the_published_settings():
    assert (PRESETS["paper"].population_size, PRESETS["paper"].generations) == (100, 100)
    assert fitted("paper").leaderboard_.columns[2] == "accuracy"


def test_the_best_ever_is_returned_though_the_population_is_replaced():
    settings = replace(PRESETS["paper"], metric=ACCURACY, generations=15, population_size=20)
    bests = []

    class Watched(Fitness):
        def of_roots(self, roots):
            assert len(roots) == 20
            bests.append((merits := super().of_roots(roots)).max())
            return merits

    given = score_set(SCORES, Y), settings
    tree, history = evolve(list(map(score, SCORES)), Watched(*given), settings, TimeBudget())
    assert min(np.diff(bests)) < 0
    assert Fitness(*given)([tree])[0] == max(bests)
    assert [step.best_fitness for step in history] == np.maximum.accumulate(bests).tolist()


@pytest.mark.parametrize("metric", ["accuracy", "macro_f1"])
def test_the_final_formula_has_the_fitness_that_was_found(metric):
    model = fitted("paper", metric=metric)
    labels = model.predict(SCORES)
    actual = np.mean(labels == Y) if metric == "accuracy" else f1_score(Y, labels, average="macro")
    assert actual == pytest.approx(model.history_["best_fitness"].iloc[-1])


@pytest.mark.parametrize("metric", ["log_loss", "brier", "roc_auc", "mcc"])
def test_other_metrics_steer_it_too(metric):
    model = fitted("paper", metric=metric, population_size=30)
    history = model.history_["best_fitness"]
    assert history.is_monotonic_increasing
    assert np.sign(history.iloc[-1]) == METRICS[metric].sign


def test_variants():
    accuracies = {name: np.mean(values.argmax(1) == Y) for name, values in SCORES.items()}
    ranked = sorted(accuracies, key=lambda name: -accuracies[name])
    assert fitted("paper-single").formula_.learners == (ranked[0],)
    assert set(fitted("paper-average-top5").formula_.learners) == set(ranked[:5])
    assert set(fitted("paper-top5").formula_.learners) <= set(ranked[:5])
    average = np.mean(list(SCORES.values()), axis=0).argmax(axis=1)
    np.testing.assert_array_equal(fitted("paper-average").predict(SCORES), average)
    for preset in ("paper-add", "paper-add-top5"):
        summed = fitted(preset).formula_._parts.expression.args[0].args[1]
        assert {subtree(summed, i).op for i in range(summed.size)} <= {"add", "score", "constant"}
    assert len(fitted("paper", max_learners=2).formula_.learners) <= 2


def test_roulette_shares():
    np.testing.assert_allclose(roulette_wheel(np.array([0.2, 0.6, 0.2])), [0.2, 0.8, 1])
    np.testing.assert_allclose(roulette_wheel(np.array([-np.inf, -1, -2])), [1 / 6, 4 / 6, 1])


def test_variation_keeps_its_material_and_its_limits():
    breeder = Breeder(OPERATORS, [score("a"), *CONSTANTS], lambda tree: tree.depth <= 7, 0)
    trees = breeder.ramped_half_and_half(100, INITIAL_DEPTHS)
    assert {tree.depth for tree in trees} == set(INITIAL_DEPTHS)
    swaps = 0
    for mother, father in zip(trees, reversed(trees), strict=True):
        children = breeder.crossover(mother, father)
        assert max(tree.depth for tree in (*children, breeder.mutate(mother, 4))) <= 7
        if children[0] is not mother and children[1] is not father:
            swaps += 1
            before, after = (
                sorted(repr(leaf) for tree in pair for leaf in leaves(tree))
                for pair in ((mother, father), children)
            )
            assert before == after
    assert swaps > 50


@pytest.mark.parametrize(
    ("seed", "size", "depth_cap", "node_cap", "learner_cap"),
    [(0, 30, 17, 2000, None), (1, 21, 5, 2000, None), (2, 30, 17, 12, None), (3, 30, 17, 2000, 2)],
)
def test_the_search_breeds_the_trees_that_plain_variation_does(
    seed, size, depth_cap, node_cap, learner_cap, monkeypatch
):
    monkeypatch.setattr(_paper, "DEPTH_CAP", depth_cap)
    monkeypatch.setattr(_paper, "NODE_CAP", node_cap)
    settings = replace(PRESETS["paper"], metric=ACCURACY, generations=20, population_size=size)
    settings = replace(settings, seed=seed, max_learners=learner_cap)
    fitness, singles = Fitness(score_set(SCORES, Y), settings), [score(name) for name in SCORES]

    def fits(tree):
        few = len(learners_in(tree)) <= (learner_cap or len(SCORES))
        return few and tree.depth <= depth_cap and tree.size <= node_cap

    breeder = Breeder(OPERATORS, [*singles, *CONSTANTS], fits, seed)
    generations = [breeder.ramped_half_and_half(size, INITIAL_DEPTHS)]
    for _ in range(20):
        parents, children = generations[-1], []
        wheel = roulette_wheel(fitness(parents))
        while len(children) < size:
            mother = parents[bisect_right(wheel, breeder.random())]
            if breeder.random() < 0.9:
                father = parents[bisect_right(wheel, breeder.random())]
                children += breeder.crossover(mother, father)
            else:
                children.append(breeder.mutate(mother, 4))
        generations.append(children[:size])
    best, history = evolve(singles, fitness, settings, TimeBudget())
    sizes = [np.mean([tree.size for tree in trees]) for trees in generations]
    assert [step.mean_size for step in history] == sizes
    everyone = [tree for trees in generations for tree in trees]
    assert best == max(everyone, key=lambda tree: (fitness([tree])[0], -tree.size))
