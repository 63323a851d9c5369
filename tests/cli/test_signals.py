"""Real signals, sent to a command that has a learner which waits for as long as it is told to."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from evoensemble import load
from evoensemble.cli._main import main
from evoensemble.learners._named import POOLS
from evoensemble.learners._pools import resolve_pool
from tests.made_up import mixed_table
from tests.made_up_learners import Waits

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs process groups")

FIT = ["fit", "data.csv", "--preset", "fast", "--features", "none", "--folds", "3"]
PROGRAM = """
import sys, time
sys.path.insert(0, sys.argv.pop(1))
from pathlib import Path
from tests.made_up_learners import Waits
from evoensemble.cli._main import main
from evoensemble.learners._named import POOLS
from evoensemble.learners._pools import resolve_pool
from evoensemble.crossfit._cross_fitter import CrossFitter

if Path("slow_to_finish").exists():
    CrossFitter.refit = lambda *_: time.sleep(3600)
POOLS["fast"] = lambda seed: resolve_pool(["rda", Waits()])
sys.exit(main(sys.argv[1:]))
"""


def wait_for(condition):
    for _ in range(3000):
        if condition():
            return
        time.sleep(0.03)
    pytest.fail("it never happened")


@pytest.fixture
def start(tmp_path):
    X, y = mixed_table()
    X.assign(grade=y).to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "hold").touch()
    started = []

    def start(*flags):
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
        command = [sys.executable, "-c", PROGRAM, str(Path(__file__).parents[2]), *FIT, *flags]
        started.append(subprocess.Popen(command, cwd=tmp_path, process_group=0, **pipes))
        return started[-1]

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # ignoring is inherited
    yield start
    signal.signal(signal.SIGINT, handler)
    for process in started:
        if process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        process.communicate()


def fits(folder):
    return (folder / "fits").read_text().split() if (folder / "fits").exists() else []


def errors_at_the_end(process):
    """The workers share this pipe, so it ends only when the last of them has."""
    return process.communicate(timeout=120)[1]


def test_ctrl_c_saves_a_model_and_leaves_no_worker(start, tmp_path):
    process = start("--jobs", "2", "-o", "m.evo", "--cache", "cache")
    wait_for(lambda: len(fits(tmp_path)) > 1 and len(list(tmp_path.glob("cache/*/*.fit"))) > 2)
    os.killpg(process.pid, signal.SIGINT)
    errors = errors_at_the_end(process)
    assert process.returncode == 0
    assert "the fit was interrupted" in errors
    assert "Traceback" not in errors
    assert str(process.pid) not in fits(tmp_path)
    assert load(tmp_path / "m.evo", trusted=[Waits]).score(*mixed_table(seed=1)) > 0.6


def test_a_second_ctrl_c_aborts(start, tmp_path):
    (tmp_path / "slow_to_finish").touch()
    process = start("--jobs", "1", "-o", "m.evo")
    wait_for(lambda: len(fits(tmp_path)) > 1)
    os.killpg(process.pid, signal.SIGINT)
    assert any("again to abort" in line for line in process.stderr)
    os.killpg(process.pid, signal.SIGINT)
    assert "error: interrupted" in errors_at_the_end(process)
    assert (process.returncode, (tmp_path / "m.evo").exists()) == (130, False)


def test_a_killed_run_leaves_no_worker_and_resumes_to_the_same_model(start, tmp_path, monkeypatch):
    process = start("--jobs", "2", "--cache", "cache")
    wait_for(lambda: len(fits(tmp_path)) > 1 and len(list(tmp_path.glob("cache/*/*.fit"))) > 2)
    process.kill()
    errors_at_the_end(process)
    (tmp_path / "hold").unlink()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(POOLS, "fast", lambda seed: resolve_pool(["rda", Waits()]))
    counts, models = [], []
    for more in (["--cache", "cache"], []):
        (tmp_path / "fits").unlink()
        assert main([*FIT, "--jobs", "1", "-o", "m.evo", *more]) == 0
        counts.append(len(fits(tmp_path)))
        models.append(load(tmp_path / "m.evo", trusted=[Waits]))
    assert counts[0] == counts[1] - 1
    assert str(models[0].formula_) == str(models[1].formula_)
    assert models[0].estimate_ == models[1].estimate_
