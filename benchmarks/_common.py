"""What the benchmarks share: where things are kept, and Markdown tables."""

from pathlib import Path

import numpy as np

RESULTS = Path(__file__).resolve().parent / "results"


def print_table(header, rows):
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(values))))
