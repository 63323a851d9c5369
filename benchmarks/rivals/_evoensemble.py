"""One run of ours. Like AutoGluon's, it has a fresh process, and `fit` loads its own libraries."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.rivals._costs import cpu_seconds, prediction_costs, sizes
from evoensemble import GPEnsembleClassifier, load, save


def main(folder: Path, preset: str, time_limit: float, n_classes: int) -> None:
    train, test = (pd.read_parquet(folder / f"{part}.parquet") for part in ("train", "test"))
    y = train.pop("label_index")
    preset, _, features = preset.partition(":")
    model = GPEnsembleClassifier(preset=preset, features=features or "auto", random_state=0)
    model.set_params(time_limit=time_limit or None)
    started = cpu_seconds()
    model.fit(train, y)
    seconds = cpu_seconds() - started
    save(model, path := folder / "model.evo")
    probabilities, costs = prediction_costs(load(path).predict_proba, test)
    every_class = np.zeros((len(test), n_classes))
    every_class[:, model.classes_] = probabilities
    np.save(folder / "probabilities.npy", every_class)
    figures = {"fit_seconds": seconds, **costs, **sizes(path)}
    facts = {
        "learners": " ".join(model.formula_.learners),
        "features": len(model.features_),
        "estimated_accuracy": model.estimate_["accuracy"],
    }
    (folder / "figures.json").write_text(json.dumps(figures | facts))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], float(sys.argv[3]), int(sys.argv[4]))
