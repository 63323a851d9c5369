"""How the search's time follows rows and threads, and its peak memory."""

import re
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from benchmarks.search_speed.problem import PAPER, best_times, made_up_scores
from evoensemble._budget import TimeBudget
from evoensemble.search.fusion._search import fuse
from evoensemble.search.fusion._settings import PRESETS
from evoensemble.training._fusion import search_and_estimate

SEARCHES = {"paper": PAPER, "default": PRESETS["default"]}
MEMORY_SHAPE = (1_000_000, 4, 20)  # rows, classes, learners


def load_kernels():
    for settings in SEARCHES.values():
        fuse(made_up_scores(3000), settings)


def rows_table():
    """The paper's search gets the smallest table repeated, so that it breeds the same trees.

    The default gets fresh rows: it would take repeated noise for signal, and search for longer.
    """
    load_kernels()
    fresh = [made_up_scores(n_rows) for n_rows in (10_000, 100_000, 1_000_000)]
    repeated = [fresh[0].take(np.arange(len(scores)) % 10_000) for scores in fresh]
    for name, tables in (("paper", repeated), ("default", fresh)):
        settings = SEARCHES[name]
        seconds = best_times([partial(fuse, scores, settings) for scores in tables], 2)
        yield {
            "preset": name,
            **{f"{len(t):,} rows": f"{s:.3g} s" for t, s in zip(tables, seconds, strict=True)},
            "growth": " and ".join(f"{ratio:.1f}" for ratio in seconds[1:] / seconds[:-1]),
        }


def threads_table():
    load_kernels()
    for name, n_rows, rounds in (
        ("paper", 100_000, 4),
        ("paper", 1_000_000, 1),
        ("default", 100_000, 3),
    ):
        scores, results = made_up_scores(n_rows), set()

        def run(n_threads, name=name, scores=scores, results=results):
            found = fuse(scores, replace(SEARCHES[name], n_threads=n_threads))
            results.add((found.combiner.expression, *found.history))

        one, two = best_times([partial(run, 1), partial(run, 2)], rounds, time.perf_counter)
        if len(results) > 1:
            raise RuntimeError("The number of threads changed the result.")
        yield {
            "preset": name,
            "rows": f"{n_rows:,}",
            "one thread": f"{one:.3g} s",
            "two": f"{two:.3g} s",
            "speed-up": f"{one / two:.2f}",
        }


def peak_megabytes(name):
    """Of this whole process, on Linux. Unlike getrusage, it does not start at the parent's peak."""
    generations = 10 if name == "paper" else SEARCHES[name].generations
    settings = replace(SEARCHES[name], generations=generations, n_threads=2)
    search_and_estimate(made_up_scores(*MEMORY_SHAPE), settings, TimeBudget())
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def memory_table():
    """A search and its nested estimate, in a fresh process."""
    load_kernels()
    array = 4 * np.prod(MEMORY_SHAPE) / 1e6
    for name in SEARCHES:
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            peak = process.submit(peak_megabytes, name).result()
        yield {
            "preset": name,
            "scores, MB": f"{array:.0f}",
            "peak, MB": f"{peak:.0f}",
            "3 x scores + 500": f"{3 * array + 500:.0f}",
        }
