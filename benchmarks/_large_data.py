"""The synthetic files of large_tables.py, and the scripts that a user might write instead."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

N_COLUMNS, N_MODELS = 50, 20
TEST_SHARE = 5  # a test file has a fifth as many rows
NAMES = [f"model{letter}" for letter in "ABCDEFGHIJKLMNOPQRST"]
# Whether each model has its own file, and the files' suffix.
LAYOUTS = {
    "npy": (True, "npy"),
    "parquet": (False, "parquet"),
    "csv": (False, "csv"),
    "csv-each": (True, "csv"),
}


def write(columns, path):
    import pyarrow as pa
    from pyarrow import csv, parquet

    if path.suffix == ".parquet":
        parquet.write_table(pa.table(columns), path, use_dictionary=False)
    else:
        csv.write_csv(pa.table(columns), path)


def table(n_rows, seed):
    """Columns and labels. Twelve columns matter: linearly, in products, and through waves."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((N_COLUMNS, n_rows), np.float32).round(4)
    logits = 0.5 * x[:6].sum(axis=0) + x[6] * x[7] + 1.5 * np.sin(2 * x[8]) + (np.abs(x[9]) - 0.8)
    logits += np.where(x[10] > 0.5, x[11], -0.3 * x[11])
    y = (logits + rng.logistic(size=n_rows) > 0).astype(np.int8)
    return {f"x{index}": values for index, values in enumerate(x)}, y


def write_tables(folder, n_rows):
    for name, size, seed in (("train", n_rows, 0), ("fresh", n_rows // 10, 1)):
        columns, y = table(size, seed)
        write(columns | {"label": y}, folder / f"{name}.csv")


def write_predictions(folder, n_rows, layouts):
    """A wide file's rows are shuffled, so its ids must be matched. Returns the test labels."""
    from benchmarks.blend import synthetic_scores

    n_test = n_rows // TEST_SHARE
    scores, y = synthetic_scores(N_MODELS, n_rows + n_test, 2, seed=0)
    ids = np.arange(len(y)) + 1_000_000
    write({"id": ids[:n_rows], "label": y[:n_rows]}, folder / "labels.csv")
    for part, rows in (("oof", slice(n_rows)), ("test", slice(n_rows, None))):
        columns = {name: each[rows, 1].round(6) for name, each in zip(NAMES, scores, strict=True)}
        size = len(ids[rows])
        order = np.random.default_rng(0).permutation(size) if part == "oof" else slice(None)
        for layout in layouts:
            paths = paths_of(folder, layout, part)
            paths[0].parent.mkdir(parents=True, exist_ok=True)
            if len(paths) == 1:
                write({k: v[order] for k, v in ({"id": ids[rows]} | columns).items()}, paths[0])
                continue
            for path, values in zip(paths, columns.values(), strict=True):
                if layout == "npy":
                    np.save(path, values)
                else:
                    write({"id": ids[rows], "p": values}, path)
    return y[n_rows:]


def paths_of(folder, layout, part):
    each, suffix = LAYOUTS[layout]
    return [folder / layout / part / f"{name}.{suffix}" for name in (NAMES if each else ["all"])]


def greedy_script(folder, layout, output):
    """Read with pandas, match the ids, select greedily in NumPy, and write the submission."""
    from benchmarks._greedy import greedy_weights

    def read(part, ids):
        columns = []
        for path in paths_of(Path(folder), layout, part):
            if layout == "npy":
                columns.append(np.load(path))
                continue
            frame = (pd.read_csv if path.suffix == ".csv" else pd.read_parquet)(path)
            frame = frame.set_index("id").astype(np.float32)
            ids = frame.index if ids is None else ids
            columns += [column.to_numpy() for _, column in frame.reindex(ids).items()]
        return np.array(columns), ids

    labels = pd.read_csv(Path(folder) / "labels.csv", index_col="id")["label"]
    likelihoods = read("oof", labels.index)[0]
    np.subtract(1, likelihoods, out=likelihoods, where=labels.to_numpy() == 0)
    weights = greedy_weights(likelihoods).astype(np.float32)
    unseen, ids = read("test", None)
    pd.DataFrame({"1": weights @ unseen}, ids).to_csv(output, index=ids is not None)


def lightgbm_fit(source, model):
    """Up to 1,000 rounds with default settings, stopped early on a tenth of the rows."""
    import lightgbm

    X = pd.read_csv(source)
    y, cut = X.pop("label"), len(X) * 9 // 10
    known = lightgbm.Dataset(X[:cut], y[:cut])
    lightgbm.train(
        {"objective": "binary", "verbose": -1},
        known,
        1000,
        [lightgbm.Dataset(X[cut:], y[cut:], reference=known)],
        callbacks=[lightgbm.early_stopping(20, verbose=False)],
    ).save_model(model)


def lightgbm_predict(model, source, output):
    import lightgbm

    second = lightgbm.Booster(model_file=model).predict(pd.read_csv(source).drop(columns="label"))
    columns = {"prediction": (second > 0.5).astype(int), "0": 1 - second, "1": second}
    pd.DataFrame(columns).to_csv(output, index=False)


if __name__ == "__main__":
    scripts = {each.__name__: each for each in (greedy_script, lightgbm_fit, lightgbm_predict)}
    scripts[sys.argv[1]](*sys.argv[2:])
