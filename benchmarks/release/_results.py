"""Prints what seeded fits and commands give, as JSON. It uses only what every release offers."""

import contextlib
import hashlib
import io
import json
import re
import sys
import tempfile
import warnings
import zipfile
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC

import evoensemble as ee
from benchmarks.release._tables import scores, table
from evoensemble import learners, report

ATTRIBUTES = (
    *("formula_", "note_", "estimate_", "estimate_se_", "leaderboard_", "menu_", "history_"),
    *("evolved_", "skipped_", "oof_scores_", "members_", "composition_", "front_", "diversity_"),
    *("classes_", "n_features_in_", "feature_names_in_", "n_leaves_", "n_rules_"),
)
PAPER = [f"paper{end}" for end in ("", "-top5", "-add", "-add-top5", "-average", "-average-top5")]
PRESETS = ("default", "fast", "best", *PAPER, "paper-single")
COSTS = [[0, 1, 4], [1, 0, 1], [6, 2, 0]]
FEW = ["logit", "lgbm", "knn"]
Fusion = partial(ee.GPEnsembleClassifier, random_state=1)
Bagging = partial(ee.HeterogeneousBaggingClassifier, random_state=1)
Blend = partial(ee.FormulaFusion, random_state=1)


def digest(content):
    return hashlib.sha256(content).hexdigest()[:16]


def plain(value):
    if isinstance(value, pd.DataFrame):
        return plain(value.reset_index().to_dict("list"))
    if isinstance(value, dict):
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, np.ndarray):
        return f"{value.dtype} {value.shape} {digest(repr(value.tolist()).encode())}"
    return repr(value)


def stored(path):
    """A file's content, but for what the libraries' versions and the clock decide."""
    if not zipfile.is_zipfile(path):
        return digest(Path(path).read_bytes())
    with zipfile.ZipFile(path) as archive:
        manifest = json.loads(archive.read("manifest.json"))
        arrays = sorted(digest(archive.read(n)) for n in archive.namelist() if "arrays/" in n)
    manifest.pop("libraries", None)
    return {"manifest": json.dumps(manifest), "arrays": arrays}


def state(model, X):
    found = {name: plain(getattr(model, name)) for name in ATTRIBUTES if hasattr(model, name)}
    found |= {"labels": plain(model.predict(X)), "probabilities": plain(model.predict_proba(X))}
    ee.save(model, "model.evo")
    found |= {"file": stored("model.evo"), "loaded": plain(ee.load("model.evo").predict_proba(X))}
    if hasattr(model, "note_"):
        found |= {"explain": plain(report.explain(model, X, 3)), "html": model._repr_html_()}
    return found


def fitted(model, data=None, then=None, **options):
    X, y = data or table(300)
    found = state(model.fit(X, y, **options), X)
    return found if then is None else {"first": found, "then": state(then(model, X, y), X)}


def macro_f1(y, probabilities):
    return f1_score(y, probabilities.argmax(axis=1), average="macro")


def model_cases():
    weights, groups = 1 + np.arange(300) % 3, np.arange(300) // 4
    X, y = table(300)
    numbers = X[[*"acd"]], y
    own = [("linear", LogisticRegression()), ("bayes", GaussianNB()), ("margin", LinearSVC())]
    noise = table(200, 2, noise=1e4)
    for preset in PRESETS:
        yield f"fusion {preset}", lambda p=preset: fitted(Fusion(preset=p), table(260))
        yield f"blend {preset}", lambda p=preset: fitted(Blend(preset=p), scores(500, 3))
    for preset in ("default", "paper"):
        make = partial(Bagging, preset=preset)
        yield f"bagging {preset}", lambda m=make: fitted(m())
        yield f"bagging {preset} groups", lambda m=make: fitted(m("classic"), groups=groups)
        yield f"bagging {preset} time", lambda m=make: fitted(m("classic", cv=TimeSeriesSplit(3)))
        yield f"bagging {preset} own", lambda m=make: fitted(m(own[:2], n_bags=4, cv=3), numbers)
        yield f"bagging {preset} noise", lambda m=make: fitted(m("classic"), noise)
        costly = make("classic", cost_matrix=COSTS)
        yield f"bagging {preset} costs", lambda m=costly: fitted(m, sample_weight=weights)
    for name in learners.__all__:
        learner = getattr(learners, name)()
        seed = {"random_state": 1} if "random_state" in learner.get_params() else {}
        yield f"classic {name}", partial(fitted, learner.set_params(**seed))
    ready = [(name, type(each)().fit(*numbers)) for name, each in own]
    rare = sparse.random(300, 40, density=0.2, format="csr", random_state=0)
    yield from {
        "fusion race": lambda: fitted(Fusion(preset="fast"), table(1500, 2)),
        "fusion large": lambda: fitted(Fusion(["logit", "rda"]), table(130_000, 2)),
        "fusion choose": lambda: fitted(Fusion(FEW), then=lambda m, X, y: m.choose(2, X, y)),
        "fusion groups": lambda: fitted(Fusion(FEW), sample_weight=weights, groups=groups),
        "fusion time": lambda: fitted(Fusion(FEW, cv=TimeSeriesSplit(4))),
        "fusion costs": lambda: fitted(Fusion(FEW, cost_matrix=COSTS, class_weight="balanced")),
        "fusion macro-f1": lambda: fitted(Fusion(FEW, metric="macro_f1", max_learners=2)),
        "fusion function": lambda: fitted(Fusion(FEW, metric=macro_f1, generations=4)),
        "fusion latency": lambda: fitted(Fusion(FEW, max_latency=0.02)),
        "fusion noise": lambda: fitted(Fusion(FEW), noise),
        "fusion own": lambda: fitted(Fusion(own, n_jobs=2), numbers),
        "fusion prefit": lambda: fitted(Fusion(ready, prefit=True), numbers),
        "fusion classic": lambda: fitted(Fusion("classic", memory="cache")),
        "fusion sparse": lambda: fitted(
            Fusion(preset="fast"), (rare, rare[:, 0].toarray()[:, 0] > 0)
        ),
        "blend choose": lambda: fitted(Blend(), scores(3000, 2), lambda m, *_: m.choose(2)),
        "blend large": lambda: fitted(Blend(preset="fast"), scores(120_000, 2)),
        "blend frame": lambda: fitted(Blend(cv=TimeSeriesSplit(5)), second_class()),
        "blend array": lambda: fitted(Blend(), (second_class()[0].to_numpy(), second_class()[1])),
        "blend groups": lambda: fitted(
            Blend(cost_matrix=COSTS), scores(300, 3), sample_weight=weights, groups=groups
        ),
        "compare": compared,
    }.items()


def second_class():
    given, y = scores(400, 2)
    return pd.DataFrame({name: 100 * values[:, 1] for name, values in given.items()}), y


def compared():
    methods = ["default", "paper", "stacking", "bagging", "bagging-paper", "bagging-homogeneous"]
    results = ee.compare(*table(150), methods=methods, pool="fast", n_runs=2).results
    return plain(results.drop(columns=results.filter(regex="seconds|kilobytes").columns))


def commands(*lines):
    X, y = table(300)
    extra = {"row": np.arange(300) + 1000, "w": 1 + np.arange(300) % 3, "shop": np.arange(300) // 4}
    X.assign(**extra, t=np.arange(300) * 7 % 300, grade=y).to_csv("t.csv", index=False)
    pd.DataFrame(COSTS, *[["low", "mid", "top"]] * 2).to_csv("costs.csv", index_label="true")
    given, labels = second_class()
    given.assign(id=given.index).to_csv("oof.csv", index=False)
    given.assign(id=given.index)[:50].to_csv("test.csv", index=False)
    pd.DataFrame({"id": given.index, "y": labels}).to_csv("y.csv", index=False)
    (main,) = entry_points(group="console_scripts", name="evoensemble")
    found = {}
    for line in lines:
        out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in "12")
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            status = main.load()(line.split())
        texts = (re.sub(r'"seconds": [\d.]+', "", s.buffer.getvalue().decode()) for s in (out, err))
        files = [stored(path) for path in re.findall(r"(?:-o|--save) (\S+)", line) if not status]
        found[line] = {"status": status, "text": list(texts), "files": dict(enumerate(files))}
    return found


def command_cases():
    uses = ["show m.evo", "show m.evo --json", "predict m.evo t.csv --proba"]
    uses += ["evaluate m.evo t.csv --json", "report m.evo --data t.csv -o r.html"]
    uses += ["export m.evo --data t.csv -o m.onnx", "export m.evo -o m.sql", "export m.evo -o m.py"]
    uses += ["choose m.evo 2 t.csv -o n.evo --json", "show m.evo --formula latex"]
    fit = "fit t.csv -o m.evo --json --jobs 1 --id row"
    saved = "blend --oof s.scores --json --jobs 1"
    blend = "blend --labels y.csv --id id --oof oof.csv --test test.csv -o p.csv --save m.evo"
    for name, lines in {
        "fast": [f"{fit} --preset fast --group shop --drop t --save-scores s.scores", saved],
        "roles": [f"{fit} --preset fast --weight w --time t --costs costs.csv --categorical shop"],
        "bagging": [f"{fit} --method bagging --pool classic --costs costs.csv"],
        "paper bagging": [f"{fit} --method bagging --preset paper --weight w"],
        "blend": [f"{blend} --json --jobs 1", "choose m.evo 2 -o n.evo"],
    }.items():
        yield f"command {name}", partial(commands, *lines, *uses)

    def classic():
        ee.save(learners.C45().fit(*table(300)), "m.evo")
        return commands(*uses, "inspect t.csv --json")

    yield "command classic", classic


if __name__ == "__main__":
    results = {}
    for name, case in (*model_cases(), *command_cases()):
        if sys.argv[1] in name:
            with (
                tempfile.TemporaryDirectory() as folder,
                contextlib.chdir(folder),
                warnings.catch_warnings(record=True) as caught,
            ):
                warnings.simplefilter("always", ee.EvoensembleWarning)
                results[name] = case() | {"notices": [str(each.message) for each in caught]}
    print(json.dumps(results))
