"""What the benchmarks share: where things are kept, Markdown tables, and measured processes."""

import os
import re
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

RESULTS = Path(__file__).resolve().parent / "results"


def print_table(header, rows):
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(values))))


class Measured(NamedTuple):
    output: str
    seconds: float
    cpu_seconds: float
    megabytes: float  # the peak, in millions of bytes


def tree_megabytes(pid):
    """The proportional set size of a process and its descendants: shared pages count once."""
    total = 0.0
    with suppress(OSError):
        found = re.search(r"^Pss: +(\d+) kB", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.M)
        total += int(found[1]) * 1024 / 1e6 if found else 0
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            total += sum(map(tree_megabytes, children.read_text().split()))
    return total


def measured(command):
    """Run a command in a fresh process, and sample its memory while it runs (Linux only)."""
    samples, over = [0.0], threading.Event()

    def watch(pid):
        pause = 0.0
        while not over.wait(pause):
            before = time.thread_time()
            samples.append(tree_megabytes(pid))
            # A reading walks the page tables, so it is held to a twentieth of one core.
            pause = max(0.05, 20 * (time.thread_time() - before))

    with tempfile.TemporaryFile("w+") as output:
        started, before = time.perf_counter(), os.times()
        with subprocess.Popen([*map(str, command)], stdout=output) as process:
            watcher = threading.Thread(target=watch, args=(process.pid,), daemon=True)
            watcher.start()
        seconds, after = time.perf_counter() - started, os.times()
        over.set()
        watcher.join()
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, process.args)
        cpu = after.children_user - before.children_user
        cpu += after.children_system - before.children_system
        output.seek(0)
        return Measured(output.read(), seconds, cpu, max(samples))
