"""CPU time with an empty cache of kernels, and with a full one: python -m benchmarks.first_run

Each run is a fresh process on examples/breast_cancer.csv. The two kinds take turns, and each figure
is the least of its repeats. A later run finds every kernel that it uses compiled. Needs Unix.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks._common import print_table

DATA = Path(__file__).resolve().parents[1] / "examples" / "breast_cancer.csv"
COMMANDS = {
    "`fit`": ["fit", DATA, "-o", "model.evo"],
    "`fit --preset fast`": ["fit", DATA, "--preset", "fast", "-o", "fast.evo"],
    "`predict`": ["predict", "model.evo", DATA, "--proba"],
}
MAIN = "from evoensemble.cli._main import main; raise SystemExit(main())"
AT_ONCE = "from evoensemble._jit import stop_deferring; stop_deferring(); "


def run(folder, cache, arguments, prelude=""):
    """CPU seconds, and what it printed."""
    before = os.times()
    done = subprocess.run(
        [sys.executable, "-c", prelude + MAIN, *arguments],
        cwd=folder,
        env=os.environ | {"NUMBA_CACHE_DIR": str(Path(folder, cache))},
        capture_output=True,
        check=True,
    )
    return sum(os.times()[2:4]) - sum(before[2:4]), done.stdout


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats, rows = parser.parse_args().repeats, []
    with tempfile.TemporaryDirectory() as folder:
        for index, (name, arguments) in enumerate(COMMANDS.items()):
            expected, pairs = run(folder, "full", arguments, AT_ONCE)[1], []
            for turn in range(repeats):
                runs = [run(folder, cache, arguments) for cache in (f"{index}-{turn}", "full")]
                if any(output != expected for _, output in runs):
                    raise RuntimeError(f"The cache changed the output of {name}.")
                pairs.append([seconds for seconds, _ in runs])
            first, later = np.min(pairs, axis=0)
            rows.append([name, f"{first:.1f}", f"{later:.1f}", f"{first / later:.2f}"])
    print_table(["command", "first run, s", "later, s", "ratio"], rows)


if __name__ == "__main__":
    main()
