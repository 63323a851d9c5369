"""One AutoGluon run. It is started by the Python of AutoGluon's own environment."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from autogluon.tabular import TabularPredictor, __version__

from benchmarks.rivals._costs import cpu_seconds, prediction_costs, sizes


def main(folder: Path, preset: str, time_limit: float, n_classes: int) -> None:
    train, test = (pd.read_parquet(folder / f"{part}.parquet") for part in ("train", "test"))
    predictor = TabularPredictor(
        "label_index",
        problem_type={0: "regression", 2: "binary"}.get(n_classes, "multiclass"),
        eval_metric="log_loss" if n_classes else "root_mean_squared_error",
        path=str(folder / "fitted"),
    )
    presets = None if preset == "default" else preset
    started = cpu_seconds()
    predictor.fit(train, presets=presets, time_limit=time_limit or None, num_cpus=1, num_gpus=0)
    seconds = cpu_seconds() - started
    deployed = predictor.clone_for_deployment(str(folder / "deployed"), return_clone=True)
    deployed.persist()

    def predict(X):
        if not n_classes:
            return deployed.predict(X)
        return deployed.predict_proba(X).reindex(columns=range(n_classes), fill_value=0.0)

    probabilities, costs = prediction_costs(predict, test)
    np.save(folder / "probabilities.npy", probabilities)
    figures = {"fit_seconds": seconds, **costs, **sizes(folder / "deployed")}
    facts = {"learners": " ".join(deployed.model_names()), "version": __version__}
    (folder / "figures.json").write_text(json.dumps(figures | facts))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], float(sys.argv[3]), int(sys.argv[4]))
