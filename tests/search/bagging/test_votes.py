from collections import Counter
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import RepeatedKFold, ShuffleSplit

from evoensemble import HeterogeneousBaggingClassifier
from evoensemble._budget import TimeBudget
from evoensemble.crossfit._bag_job import bag_of, member_seed
from evoensemble.data._dataset import Dataset
from evoensemble.data._target import Target
from evoensemble.learners.classic._core import CLASSIC, prepare
from evoensemble.search.bagging import _genetic
from evoensemble.search.bagging._genetic import evolve_genome, offspring, roulette
from evoensemble.search.bagging._votes import NO_VOTE, VoteTable
from evoensemble.training._bag_scores import vote_table
from evoensemble.training._bagging import open_bags
from evoensemble.training._options import BaggingOptions
from tests.made_up import mixed_table

PAPER = {"preset": "paper", "size_weight": 0.01, "random_state": 3}


def random_table(seed, n_learners=3, n_slots=5, n_rows=40, n_classes=3, weighted=False):
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=n_rows).astype(np.int32)
    votes = rng.integers(NO_VOTE, n_classes, (n_learners, n_slots, n_rows)).astype(np.int32)
    weights = rng.uniform(0.1, 3, n_rows) if weighted else np.ones(n_rows)
    rows, names = np.arange(n_rows), tuple(map(str, range(n_learners)))
    return VoteTable(names, votes, rows, rows % 5, y, weights, Target(np.arange(n_classes)))


def majority(labels, totals):
    counts = Counter(labels)
    return max(range(len(totals)), key=lambda label: (counts[label], totals[label], -label))


def stored_votes(dataset, **settings):
    bags, splits = open_bags(dataset, BaggingOptions(**PAPER, **settings), TimeBudget())
    with bags.fitter:
        return vote_table(bags, splits, settings["n_bags"]), splits


@given(st.integers(0, 10**6), st.integers(2, 5), st.integers(1, 6), st.booleans(), st.booleans())
def test_the_kernel_counts_as_a_plain_vote_does(seed, n_classes, n_slots, weighted, costly):
    table, rng = (
        random_table(seed, 3, n_slots, 40, n_classes, weighted),
        np.random.default_rng(seed),
    )
    losses = 1 - np.eye(n_classes)
    if costly:
        losses *= rng.uniform(1, 9, losses.shape)
        table = replace(table, costs=losses + 2)
    totals, worst = np.bincount(table.y, table.weights, n_classes), losses.max(axis=1)[table.y]
    genomes = rng.integers(4, size=(4, n_slots))
    for genome, error in zip(genomes, table.errors(genomes), strict=True):
        members = [table.votes[gene, slot] for slot, gene in enumerate(genome) if gene < 3]
        chosen = [majority([each[row] for each in members], totals) for row in range(40)]
        expected = losses[table.y, chosen] @ table.weights / (worst @ table.weights)
        assert error == pytest.approx(expected)
        assert table.predictions(genome, table.rule).chosen.tolist() == chosen


def test_the_table_and_the_final_model_equal_literal_refitting_on_the_same_bags():
    X, labels = mixed_table(90)
    dataset, model = (
        Dataset.from_arrays(X, labels),
        HeterogeneousBaggingClassifier(**PAPER, cv=3, n_bags=4),
    )
    stored, splits = stored_votes(dataset, cv=3, n_bags=4)
    table, features, y = stored.scores, dataset.features, dataset.y

    def literal_vote(names, fold, train, test):
        votes = []
        for slot, name in names.items():
            bag = bag_of(train, 3, fold, slot)
            copied = prepare(features.take(bag), y[bag], 3)
            member = CLASSIC[name](copied, np.arange(len(bag)), member_seed(3, name, fold, slot))
            votes.append(member.scores(features.take(test)).argmax(axis=1))
        return np.array([majority(row, np.bincount(y)) for row in np.transpose(votes)])

    def named(genome):
        return {slot: table.names[gene] for slot, gene in enumerate(genome) if gene < 10}

    genomes = np.vstack([table.homogeneous(), np.random.default_rng(0).integers(11, size=(8, 4))])
    for genome, error in zip(genomes, table.errors(genomes), strict=True):
        wrong = sum(
            np.sum(literal_vote(named(genome), fold, train, test) != y[test])
            for fold, (train, test) in enumerate(splits.pairs)
        )
        assert error == pytest.approx(wrong / len(y))
    winner, rows = named(evolve_genome(table, model.size_weight, 3)[0]), np.arange(len(y))
    assert model.fit(X, labels).members_ == list(winner.values())
    assert (model.predict(X) == model.classes_[literal_vote(winner, -1, rows, rows)]).all()


@pytest.mark.parametrize(
    "cv",
    [5, RepeatedKFold(n_splits=3, n_repeats=3), ShuffleSplit(1, test_size=0.4), ShuffleSplit(8)],
)
def test_the_estimates_rows_share_no_fitted_member_with_its_search(cv):
    dataset = Dataset.from_arrays(*mixed_table())
    stored, splits = stored_votes(dataset, estimators=["OneR"], n_bags=2, cv=cv)
    held_rows = []
    for split in stored.outer_splits:
        known, unseen = stored.scores.apart(*split)
        assert len(known.y)
        assert not set(known.rows) & set(unseen.rows)
        assert not set(known.folds) & set(unseen.folds)
        held_rows += unseen.rows.tolist()
    assert sorted(held_rows) == np.flatnonzero(splits.folds >= 0).tolist()


@pytest.mark.parametrize(("size_weight", "n_slots"), list(product([0, 0.5, 1], [1, 2, 6])))
def test_an_empty_genome_never_wins_and_the_best_is_never_lost(size_weight, n_slots):
    for seed in range(5):
        genome, history = evolve_genome(random_table(seed, 1, n_slots), size_weight, seed)
        assert (genome == 0).sum() == history[-1].best_size > 0
        assert len(history) == _genetic.GENERATIONS + 1
        assert (np.diff([step.best_fitness for step in history]) >= 0).all()


def test_the_search_finds_a_good_learner_and_a_size_weight_prunes():
    table = random_table(0, n_learners=4, n_slots=8, n_rows=200)
    table.votes[2] = table.y
    sizes = {}
    for weight in (0, 0.5):
        genomes = np.array([evolve_genome(table, weight, seed)[0] for seed in range(5)])
        assert table.errors(genomes).max() < 0.05
        sizes[weight] = np.mean(genomes < 4)
    assert sizes[0.5] < sizes[0] - 0.2


def test_roulette_draws_in_proportion_to_fitness():
    drawn = roulette(np.array([-np.inf, 0.2, 0.6, -np.inf]), 20_000, np.random.default_rng(0))
    assert np.bincount(drawn, minlength=4) / 20_000 == pytest.approx([0, 0.25, 0.75, 0], abs=0.01)


def test_offspring_cross_at_one_point_and_mutate_at_the_published_rates():
    parents, rng = np.tile([[0], [1]], (40_000, 10)), np.random.default_rng(0)
    assert np.mean(offspring(parents, 1000, rng) > 1) == pytest.approx(0.1, abs=0.005)
    children = offspring(parents, 10**9, rng)
    unmutated = children[(children <= 1).all(axis=1)]
    cuts = np.abs(np.diff(unmutated)).sum(axis=1)
    assert cuts.max() == 1
    assert cuts.mean() == pytest.approx(0.8, abs=0.02)
