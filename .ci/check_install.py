"""Install evoensemble without extras in a new environment, and use it from another folder.

python .ci/check_install.py PYTHON SOURCE [flags for fit]

SOURCE is whatever pip takes, such as a wheel or git+file:///path/to/clone.
"""

import csv
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TABLE = ROOT / "examples" / "breast_cancer.csv"
BOOST = """
import evoensemble
evoensemble.GPEnsembleClassifier(["xgboost"]).fit(*evoensemble.read_table("table.csv"))
"""


def expect(condition: object, problem: str) -> None:
    if not condition:
        sys.exit(f"check_install: {problem}")


def run(folder: Path, *command: str | Path, status: int = 0) -> str:
    """Returns what the command wrote to standard error."""
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    expect(done.returncode == status, f"{command} gave {done.returncode}\n{done.stderr}")
    return done.stderr


def column(path: Path, name: str) -> list[str]:
    with path.open(newline="") as file:
        return [row[name] for row in csv.DictReader(file)]


def check_contents(environment: Path) -> None:
    (site,) = environment.glob("lib/python*/site-packages")
    source = ROOT / "src"
    for path in (source / "evoensemble/py.typed", *source.glob("evoensemble/report/templates/*")):
        expect((site / path.relative_to(source)).is_file(), f"{path.name} was not installed")
    expect(any(site.glob("evoensemble-*/licenses/LICENSE")), "the licence was not installed")


def check_main_job(folder: Path, program: Path, flags: list[str]) -> None:
    notices = run(folder, program, "fit", "table.csv", "-o", "model.evo", *flags)
    expect("compiling" in notices, "the first run did not say that it compiles")
    run(folder, program, "predict", "model.evo", "table.csv", "-o", "out.csv")
    pairs = zip(column(TABLE, "diagnosis"), column(folder / "out.csv", "prediction"), strict=True)
    hits = [truth == predicted for truth, predicted in pairs]
    expect(sum(hits) > 0.9 * len(hits), f"only {sum(hits)} of {len(hits)} predictions are right")


def check_missing_extras(folder: Path, program: Path) -> None:
    with socket.create_server(("127.0.0.1", 0)) as unused:
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        commands = {
            "parquet": ("predict", "model.evo", "table.csv", "-o", "out.parquet"),
            "excel": ("predict", "model.evo", "table.csv", "-o", "out.xlsx"),
            "plot": ("report", "model.evo"),
            "onnx": ("export", "model.evo", "-o", "model.onnx"),
            "dask": ("fit", "table.csv", "--scheduler", address),
        }
        errors = {extra: run(folder, program, *each, status=2) for extra, each in commands.items()}
    errors["boosting"] = run(folder, program.with_name("python"), "-c", BOOST, status=1)
    for extra, error in errors.items():
        line = error.splitlines()[-1]
        expect("pip install" in line and f"[{extra}]" in line, f"no install command in {line!r}")
        print(line)


def main() -> None:
    expect(len(sys.argv) >= 3, __doc__)
    python, source, *flags = sys.argv[1:]
    with tempfile.TemporaryDirectory() as scratch:
        folder, environment = Path(scratch), Path(scratch, "environment")
        run(Path.cwd(), python, "-m", "venv", environment)
        run(Path.cwd(), environment / "bin/pip", "install", "--quiet", "--no-compile", source)
        shutil.copy(TABLE, folder / "table.csv")
        check_contents(environment)
        check_main_job(folder, environment / "bin/evoensemble", flags)
        check_missing_extras(folder, environment / "bin/evoensemble")
    print(f"check_install: {source} works with {python}")


if __name__ == "__main__":
    main()
