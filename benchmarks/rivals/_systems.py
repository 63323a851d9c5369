"""The systems under comparison. Each returns test probabilities and its costs."""

import json
import shutil
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import joblib
import numpy as np

from benchmarks.rivals._costs import prediction_costs, sizes
from benchmarks.rivals._peers import (
    BaggedLightGBM,
    DefaultCatBoost,
    EarlyStoppedLightGBM,
    ExplainableBoosting,
    pool_stacking,
)

ROOT = Path(__file__).resolve().parents[2]
STORE = ROOT / "benchmarks" / ".store"
AUTOGLUON_PYTHON = STORE / "autogluon" / "bin" / "python"


def model_path(name, preset="default"):
    return STORE / "rivals" / f"{name} {preset}.evo"


def in_process_of_its_own(system, preset, limit, name, X, y, X_test, n_classes, folder):
    python = AUTOGLUON_PYTHON if system == "autogluon" else Path(sys.executable)
    if not python.exists():
        raise SystemExit("AutoGluon is not installed; see python -m benchmarks.rivals --help")
    X.assign(label_index=y).to_parquet(folder / "train.parquet")
    X_test.to_parquet(folder / "test.parquet")
    command = [python, "-m", f"benchmarks.rivals._{system}", folder, preset, limit, n_classes]
    with (STORE / "rivals" / f"{name} {system} {preset}.log").open("w") as log:
        subprocess.run(list(map(str, command)), cwd=ROOT, stdout=log, stderr=log, check=True)
    if system == "evoensemble":
        shutil.copy(folder / "model.evo", model_path(name, preset))
    return np.load(folder / "probabilities.npy"), json.loads((folder / "figures.json").read_text())


def compile_kernels():
    """That happens once on a machine, so it is no part of a fit's time."""
    subprocess.run([sys.executable, "-m", "evoensemble", "warm-up"], check=True)


def peer(make, name, X, y, X_test, n_classes, folder):
    """These have one thread and no time limit, so CPU time serves."""
    started = time.process_time()
    model = make(n_classes).fit(X, y)
    seconds = time.process_time() - started
    joblib.dump(model, path := folder / "model.joblib")
    probabilities, costs = prediction_costs(model.predict_proba, X_test)
    figures = {"fit_seconds": seconds, **costs, **sizes(path), **getattr(model, "figures", {})}
    if not n_classes:
        return probabilities, figures
    every_class = np.zeros((len(X_test), n_classes))
    every_class[:, np.unique(y)] = probabilities
    return every_class, figures


def ours(preset, limit=0):
    return partial(in_process_of_its_own, "evoensemble", preset, limit)


def autogluon(preset, limit=0):
    return partial(in_process_of_its_own, "autogluon", preset, limit)


_ON_BUSINESS_TABLES = {
    "default": ours("default"),
    "fast": ours("fast"),
    "no-features": ours("default:none"),
    "autogluon": autogluon("default"),
    "catboost": partial(peer, DefaultCatBoost),
    "lightgbm": partial(peer, BaggedLightGBM),
    "glass": ours("glass"),
    "ebm": partial(peer, ExplainableBoosting),
    "best": ours("best", 300),
    "autogluon-best": autogluon("best_quality_v150", 300),
}
SYSTEMS = {
    "rivals": {
        "default": ours("default", 300),
        "autogluon": autogluon("default", 300),
        "stacking": partial(peer, lambda _: pool_stacking()),
        "lightgbm": partial(peer, lambda _: EarlyStoppedLightGBM()),
        "best": ours("best", 120),
        "autogluon-best": autogluon("best_quality", 120),
    },
    "business": _ON_BUSINESS_TABLES,
    "regression": _ON_BUSINESS_TABLES,
}
