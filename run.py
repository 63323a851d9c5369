"""Set up a private environment in .venv, then run the demo or the tests.

python run.py demo
python run.py test [pytest options]
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
DEMO = ["evoensemble", "fit", "examples/balance_scale.csv", "-o", "balance_scale.evo"]
JOBS = {
    "demo": ("", DEMO),
    "test": ("[test]", ["pytest", "-n", "auto", "--maxprocesses", "4"]),
}


def python(*arguments: str) -> int:
    return subprocess.call([str(PYTHON), "-m", *arguments], cwd=ROOT)


def install(extras: str) -> int:
    """Does nothing if these extras were installed from this pyproject.toml before."""
    wanted = (ROOT / "pyproject.toml").read_bytes() + extras.encode()
    stamp = ENVIRONMENT / f"installed-{hashlib.sha256(wanted).hexdigest()[:16]}"
    if stamp.exists():
        return 0
    print("Installing into .venv; this happens once.", file=sys.stderr)
    if not PYTHON.exists() or python("pip", "--version"):
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    status = python("pip", "install", "--quiet", "--no-compile", "--editable", f".{extras}")
    if not status:
        stamp.touch()
    return status


def main() -> int | str:
    if sys.version_info < (3, 11):  # noqa: UP036 - any Python may run this file
        return "evoensemble needs Python 3.11 or later."
    if len(sys.argv) < 2 or sys.argv[1] not in JOBS:
        return __doc__
    extras, command = JOBS[sys.argv[1]]
    if sys.argv[1] == "test":  # each core has a test worker, so more threads would only compete
        os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    # Modules are compiled when first imported; without this, every new process would do it again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    return install(extras) or python(*command, *sys.argv[2:])


if __name__ == "__main__":
    sys.exit(main())
