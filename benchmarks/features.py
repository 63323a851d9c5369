"""Feature evolution: planted rules, pure noise, and other ways to make features.

    python -m benchmarks.features planted noise
    pip install --no-deps --target benchmarks/.store/openfe openfe tqdm
    python -m benchmarks.features rivals speed

`rivals` gives each business table's features to five bagged LightGBMs. Its runs are added to
results/features.csv as they end, and are not repeated.
"""

import argparse
import io
import sys
import tempfile
import warnings
from contextlib import chdir, redirect_stderr, redirect_stdout
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss

from benchmarks._common import RESULTS, geometric_mean, print_table
from benchmarks.rivals._costs import cpu_seconds
from benchmarks.rivals._peers import BaggedLightGBM
from benchmarks.rivals._sets import data_sets
from benchmarks.rivals._systems import STORE
from evoensemble import FeatureEvolver, GPEnsembleClassifier
from evoensemble._atomic import atomic_write
from evoensemble._jit import stop_deferring
from evoensemble.features._evolution import NumberEvolution
from evoensemble.features._rating import Rater
from evoensemble.formula._tree import apply
from tests.features.planted import RULES, planted

RUNS = RESULTS / "features.csv"
OPENFE_CANDIDATES = 100


def planted_rules(n_seeds=10):
    rows = []
    for rule, columns in RULES.items():
        firsts = []
        for seed in range(n_seeds):
            X, y = planted(rule, 3000, seed)
            firsts += FeatureEvolver(random_state=seed).fit(X, y).features_["feature"][:1].tolist()
        found = sum(
            set(pd.Series([text]).str.findall(r"\w+")[0]) & set(X) == columns for text in firsts
        )
        (X, y), (new, truth) = planted(rule, 3000), planted(rule, 10_000, 100)
        models = (
            GPEnsembleClassifier(features=f, random_state=0).fit(X, y) for f in ("none", "auto")
        )
        losses = [f"{log_loss(truth, model.predict_proba(new)):.3f}" for model in models]
        rows.append([rule, f"{found} of {n_seeds}", f"`{firsts[0]}`", *losses])
    print_table(["rule", "first feature", "at seed 0", "log-loss without", "with"], rows)


def noise(n_seeds=100):
    kept, gaps = 0, []
    for seed in range(n_seeds):
        (X, y), (new, truth) = planted("noise", 3000, seed), planted("noise", 5000, 1000 + seed)
        model = GPEnsembleClassifier(["logit"], random_state=seed).fit(X, y)
        kept += bool(model._fitted_model().summary.refit["features"])
        gaps.append(100 * (model.estimate_["accuracy"] - model.score(new, truth)))
    print(
        f"noise: features kept in {kept} of {n_seeds} runs; estimated less test accuracy", end=" "
    )
    print(f"{np.mean(gaps):+.2f} ± {np.std(gaps) / n_seeds**0.5:.2f} points")


def evolved(X, y, new, features="auto"):
    evolver = FeatureEvolver(features, random_state=0)
    return evolver.fit_transform(X, y), evolver.transform(new)


def random_search(X, y, new):
    """As many terms rated, and the same guard, but the parents are drawn by lot."""
    breed, rng = NumberEvolution._breed, np.random.default_rng(0)

    def without_selection(self, parents, *more):
        terms = sorted(self._founders, key=repr)
        drawn = [random_term(terms, rng) for _ in parents] if len(terms) > 1 else parents
        breed(self, drawn, *more)

    with patch.object(NumberEvolution, "_breed", without_selection):
        return evolved(X, y, new)


def random_term(leaves, rng):
    term, *others = (leaves[at] for at in rng.permutation(len(leaves))[: rng.integers(2, 4)])
    for other in others:
        term = apply(rng.choice(["add", "sub", "mul", "div"]).item(), term, other)
    return term


def random_terms(X, y, new, count):
    """So many, with no rating: arithmetic on two to four numbers, or a statistic of two groups."""
    rng, formulas = np.random.default_rng(0), []
    varied = X.loc[:, X.nunique() > 1]
    numbers = [f"`{name}`" for name in varied.select_dtypes("number")]
    fractional = varied.select_dtypes("number").fillna(0).mod(1).any()
    groups = [f"`{name}`" for name in varied if not fractional.get(name, False)]
    for _ in range(count):
        if len(numbers) > 1 and (rng.random() < 0.5 or len(groups) < 2):
            first, *others = rng.permutation(numbers)[: rng.integers(2, 5)]
            formulas.append(first + "".join(rng.choice(list("+-*/")) + other for other in others))
        else:
            formulas.append(
                f"{rng.choice(['count', 'target'])}({' & '.join(rng.permutation(groups)[:2])})"
            )
    return evolved(X, y, new, formulas) if formulas else (X, new)


def openfe(X, y, new):
    """Its ten best, of as few random candidates as keep its time near ours."""
    sys.path.append(str(STORE / "openfe"))
    from openfe import OpenFE, get_candidate_features, transform

    both = pd.concat([X, new], ignore_index=True).set_axis(
        [f"c{i}" for i in range(X.shape[1])], axis=1
    )
    words = list(both.select_dtypes(exclude="number"))
    both[words] = both[words].apply(lambda column: pd.factorize(column)[0])
    X, new = both[: len(X)], both[len(X) :]
    ordinal = [name for name in X if name not in words and X[name].nunique() <= 100]
    pool = get_candidate_features([n for n in X if n not in words + ordinal], words, ordinal)
    drawn = [pool[at] for at in np.random.default_rng(0).permutation(len(pool))[:OPENFE_CANDIDATES]]
    quiet = io.StringIO()
    with (
        tempfile.TemporaryDirectory() as folder,
        chdir(folder),
        redirect_stdout(quiet),
        redirect_stderr(quiet),
    ):
        options = {
            "candidate_features_list": drawn,
            "categorical_features": words,
            "verbose": False,
        }
        options |= {
            "task": "classification",
            "feature_boosting": True,
            "min_candidate_features": 30,
        }
        best = OpenFE().fit(X, pd.DataFrame({"y": y}), **options)[:10]
        made = transform(X, new, best, n_jobs=1)
    return tuple(part.astype(dict.fromkeys(words, "category")) for part in made)


def speed():
    """Terms rated a CPU second. Our clock runs for the whole search, and OpenFE's while it rates.

    It rates in this process, which spares it a pool's start, and mostly on parts of the rows.
    """
    sys.path.append(str(STORE / "openfe"))
    from openfe import OpenFE

    rate, rows = Rater.rate, []
    for n_rows in (3000, 30_000):
        (X, y), ours, theirs = planted("ratio", n_rows), [], []

        def counted(*arguments, ours=ours):
            ours.append(len(ratings := rate(*arguments)))
            return ratings

        def in_process(self, candidates, *parts, theirs=theirs):
            started = cpu_seconds()
            rated = self._calculate_and_evaluate_multiprocess(candidates, *parts)
            theirs.append((len(rated), cpu_seconds() - started))
            return rated

        with patch.object(Rater, "rate", counted):
            started = cpu_seconds()
            FeatureEvolver(random_state=0).fit(X, y)
            own = sum(ours) / (cpu_seconds() - started)
        with patch.object(OpenFE, "_calculate_and_evaluate", in_process):
            openfe(X, y, X[:10])
        other = np.divide(*np.sum(theirs, axis=0))
        rows.append([f"{n_rows:,}", f"{own:,.0f}", f"{other:,.0f}", f"{own / other:.0f}"])
    print_table(["rows", "ours", "OpenFE", "ratio"], rows)


def rivals():
    runs = pd.read_csv(RUNS).to_dict("records") if RUNS.exists() else []
    for name, ((X, y, new, truth, n_classes), kind, half) in data_sets("business").items():
        if kind == "text":
            continue
        own = {row["system"]: row for row in runs if row["set"] == name}
        systems = {
            "none": lambda X, y, new: (X, new),
            "evolved": evolved,
            "random terms": lambda *rows, own=own: random_terms(*rows, own["evolved"]["added"]),
            "random search": random_search,
            "openfe": openfe,
        }
        for system in (each for each in systems if each not in own):
            started = cpu_seconds()
            wide, wide_new = systems[system](X, y, new)
            row = {"set": name, "half": half, "system": system, "seconds": cpu_seconds() - started}
            row["added"] = wide.shape[1] - X.shape[1]
            if row["added"] or system == "none":
                model = BaggedLightGBM(n_classes).fit(wide, y)
                row["log_loss"] = log_loss(truth, model.predict_proba(wide_new))
            own[system] = {"log_loss": own.get("none", row)["log_loss"]} | row
            runs.append(own[system])
            with atomic_write(RUNS) as file:
                file.write(pd.DataFrame(runs).to_csv(index=False, float_format="%.6g").encode())
    losses, seconds = (
        pd.DataFrame(runs).pivot(index="set", columns="system", values=v)
        for v in ("log_loss", "seconds")
    )
    rows = []
    for system in ("evolved", "random terms", "random search", "openfe"):
        ratios = losses[system] / losses["none"]
        means = (geometric_mean(each) for each in (ratios, ratios.drop("polish_bankruptcy")))
        pace = geometric_mean(seconds[system].clip(lower=1e-3) / seconds["evolved"])
        rows.append([system, *(f"{each:.3f}" for each in (*means, ratios.max())), f"{pace:.2g}"])
    print_table(["features", "log-loss", "without polish_bankruptcy", "worst", "time"], rows)


if __name__ == "__main__":
    sections = {"planted": planted_rules, "noise": noise, "rivals": rivals, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="+", choices=list(sections))
    warnings.simplefilter("ignore")
    stop_deferring()
    FeatureEvolver().fit(*planted("ratio", 600))  # compiling is no part of a search's time
    for section in parser.parse_args().sections:
        sections[section]()
