"""One run of ours. Like AutoGluon's, it has a fresh process, and its time includes libraries.

A tiny fit loads them first, so that its time can come off beside a peer that has them loaded.
"""

import json
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.rivals._costs import cpu_seconds, prediction_costs, sizes
from evoensemble import GPEnsembleClassifier, GPEnsembleRegressor, load, save
from evoensemble.inspection._facts import evolved_model
from evoensemble.inspection._glass import glass_terms
from evoensemble.training import _fusion, _profiling


def main(folder: Path, preset: str, time_limit: float, n_classes: int) -> None:
    train, test = (pd.read_parquet(folder / f"{part}.parquet") for part in ("train", "test"))
    y = train.pop("label_index")
    preset, _, features = preset.partition(":")
    kind = GPEnsembleClassifier if n_classes else GPEnsembleRegressor
    model = kind(preset=preset, features=features or "auto", random_state=0)
    model.set_params(time_limit=time_limit or None)
    started, storing = cpu_seconds(), []
    kind(preset="fast", random_state=0).fit(np.arange(600.0).reshape(-1, 2), np.arange(300) % 2)
    loading = cpu_seconds() - started
    for module, step in ((_fusion, "formula_importance"), (_profiling, "made_up_rows")):
        setattr(module, step, partial(_timed, getattr(module, step), storing))
    model.fit(train, y)
    seconds = cpu_seconds() - started
    save(model, path := folder / "model.evo")
    loaded = load(path)
    said, costs = prediction_costs(loaded.predict_proba if n_classes else loaded.predict, test)
    figures = {
        "fit_seconds": seconds,
        "loading_seconds": loading,
        "storing_seconds": sum(storing),
        **costs,
        **sizes(path),
    }
    figures |= {"learners": " ".join(model.formula_.learners), "features": len(model.features_)}
    if preset == "glass":
        figures["terms"] = len(glass_terms(evolved_model(model)))
    if n_classes:
        outputs = np.zeros((len(test), n_classes))
        outputs[:, model.classes_] = said
        figures["estimated_accuracy"] = model.estimate_["accuracy"]
    else:
        outputs = np.column_stack([said, loaded.predict_interval(test, 0.9)])
        figures |= {"estimated_rmse": model.estimate_["rmse"], "constant_width": _width(model, y)}
    np.save(folder / "probabilities.npy", outputs)
    (folder / "figures.json").write_text(json.dumps(figures))


def _timed(function, seconds, *arguments):
    started, result = cpu_seconds(), function(*arguments)
    seconds.append(cpu_seconds() - started)
    return result


def _width(model, y):
    """That of 90% conformal intervals of one width, from the model's out-of-fold errors."""
    scores = pd.DataFrame(model.oof_scores_).dropna()
    errors = np.abs(model.formula_.predict(dict(scores.items())) - y[scores.index])
    return 2 * np.quantile(errors, 0.9 * (1 + 1 / len(errors)))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], float(sys.argv[3]), int(sys.argv[4]))
