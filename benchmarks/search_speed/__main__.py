"""The search beside Operon, DEAP and gplearn, and beside the machine's own limit.

    python -m benchmarks.search_speed [limit] [evaluation] [search] [rows] [threads] [memory]

Each section prints a table and keeps it in benchmarks/results. Compiled code is loaded before any
clock starts. Times are CPU seconds on one core, except in `threads`, which needs two idle cores.
"""

import argparse
import csv
import io

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks._common import RESULTS, print_table
from benchmarks.search_speed import evaluation, limit, scaling, search
from benchmarks.search_speed.problem import warm_allocator
from evoensemble._atomic import atomic_write
from evoensemble._jit import stop_deferring

SECTIONS = {
    "limit": limit.table,
    "evaluation": evaluation.table,
    "search": search.table,
    "rows": scaling.rows_table,
    "threads": scaling.threads_table,
    "memory": scaling.memory_table,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; default: all")
    names = parser.parse_args().sections or list(SECTIONS)
    if unknown := [name for name in names if name not in SECTIONS]:
        parser.error(f"unknown section {unknown[0]!r}")
    warm_allocator()
    stop_deferring()
    for name in names:
        with threadpool_limits(1), np.errstate(all="ignore"):
            records = list(SECTIONS[name]())
        header, rows = list(records[0]), [list(record.values()) for record in records]
        print(f"### {name}\n")
        print_table(header, rows)
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows([header, *rows])
        with atomic_write(RESULTS / f"search-speed-{name}.csv") as stream:
            stream.write(text.getvalue().encode())


if __name__ == "__main__":
    main()
