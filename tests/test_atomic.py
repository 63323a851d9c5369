import os
import signal
import subprocess
import sys

import pytest

PROGRAM = """
import signal, sys
from evoensemble._atomic import atomic_write
number = signal.Signals[sys.argv[1]]
signal.signal(number, signal.Handlers[sys.argv[2]])
with atomic_write("first"):
    pass
assert signal.getsignal(number).name == sys.argv[2]
with atomic_write("first") as first, atomic_write("second"):
    first.write(b"new")
    signal.raise_signal(number)
"""


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize(
    ("name", "handler", "left"),
    [
        ("SIGTERM", "SIG_DFL", {"first": b""}),
        ("SIGHUP", "SIG_DFL", {"first": b""}),
        ("SIGHUP", "SIG_IGN", {"first": b"new", "second": b""}),  # as under nohup
    ],
)
def test_a_signal_leaves_no_draft(name, handler, left, tmp_path):
    done = subprocess.run([sys.executable, "-c", PROGRAM, name, handler], cwd=tmp_path)
    assert done.returncode == (-signal.Signals[name] if handler == "SIG_DFL" else 0)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == left
