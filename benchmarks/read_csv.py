"""Time `read_table` against `pandas.read_csv` on clean files: python -m benchmarks.read_csv"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from evoensemble import read_table


def tables(n_rows):
    rng = np.random.default_rng(0)

    def numbers(width):
        return {f"x{i}": rng.normal(size=n_rows).round(5) for i in range(width)}

    def words(*choices):
        return rng.choice(choices, n_rows)

    yield "20 numbers, integer label", numbers(20) | {"class": rng.integers(3, size=n_rows)}
    yield "10 numbers, text label", numbers(10) | {"class": words("yes", "no")}
    mixed = numbers(8) | {
        "count": rng.integers(1000, size=n_rows),
        "gaps": np.where(rng.random(n_rows) < 0.1, np.nan, rng.random(n_rows).round(4)),
        "city": words("Oslo", "New York", "Lima", "Cape Town"),
        "plan": words("basic", "plus", "pro"),
    }
    yield "10 numbers, 2 categories", mixed | {"class": words("yes", "no")}
    extras = {
        "id": [f"u{i}" for i in range(n_rows)],
        "name": words("Ng, Ana", "Roy, Ben", "Diaz, Cy"),
    }
    yield "the same, an id, quoted cells", extras | mixed | {"class": words("yes", "no")}


def seconds(read, path):
    wall, cpu = time.perf_counter(), time.process_time()
    read(path)
    return time.perf_counter() - wall, time.process_time() - cpu


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=7)
    options = parser.parse_args()
    print(f"{options.rows:,} rows, pandas {pd.__version__}, best of {options.repeats}\n")
    print("| columns | MB | pandas s | read_table s | ratio | CPU ratio |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, columns in tables(options.rows):
            pd.DataFrame(columns).to_csv(path, index=False)
            runs = [
                [seconds(read, path) for read in (pd.read_csv, read_table)]
                for _ in range(options.repeats)
            ]
            peer, ours = np.min(runs, axis=0)
            wall, cpu = ours / peer
            size = path.stat().st_size / 1e6
            print(
                f"| {name} | {size:.0f} | {peer[0]:.2f} | {ours[0]:.2f} | {wall:.2f} | {cpu:.2f} |"
            )


if __name__ == "__main__":
    main()
