"""Compare this checkout with an earlier commit, on this machine and its libraries.

python -m benchmarks.release results COMMIT [--only TEXT]
python -m benchmarks.release speed COMMIT [--repeats 5]

`results` lists every seeded prediction, formula, estimate, notice and command output that differs.
`speed` takes turns between the two, and prints the ratios of the quickest runs.
"""

import argparse
import io
import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

from benchmarks._common import print_table

HERE = Path(__file__).resolve().parent
ROOT, STORE = HERE.parents[1], HERE.parent / ".store" / "release"


def source_of(commit):
    folder = STORE / commit
    if not (folder / "src").exists():
        packed = subprocess.check_output(["git", "archive", commit, "src"], cwd=ROOT)
        with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
            archive.extractall(folder, filter="data")
    return folder / "src"


def answer(source, script, *arguments):
    """What a script prints as JSON, when `evoensemble` is the package in `source`."""
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    environment = os.environ | threads | {"PYTHONPATH": os.pathsep.join([str(source), str(ROOT)])}
    command = [sys.executable, "-m", f"benchmarks.release.{script}", *arguments]
    return json.loads(subprocess.check_output(command, env=environment, cwd=ROOT))


def differences(old, new, path=""):
    if isinstance(old, dict) and isinstance(new, dict):
        for key in dict.fromkeys([*old, *new]):
            yield from differences(old.get(key, "absent"), new.get(key, "absent"), f"{path}/{key}")
    elif (texts := (json.dumps(old), json.dumps(new)))[0] != texts[1]:
        start = max(len(os.path.commonprefix(texts)) - 60, 0)  # noqa: RUF071 - they are not paths
        yield "\n    ".join([path, *(text[start : start + 200] for text in texts)])


def compare_results(commit, only):
    source, kept = source_of(commit), STORE / commit / "results.json"
    if not kept.exists():
        kept.write_text(json.dumps(answer(source, "_results", "")))
    old = {name: case for name, case in json.loads(kept.read_text()).items() if only in name}
    found = list(differences(old, answer(ROOT / "src", "_results", only)))
    print(*found, f"{len(old)} cases, {len(found)} differences", sep="\n")
    return bool(found)


def compare_speed(commit, repeats):
    sources, runs = (source_of(commit), ROOT / "src"), ([], [])
    for turn in range(repeats):
        for side in (0, 1)[:: (-1) ** turn]:
            runs[side].append(answer(sources[side], "_speed"))
    old, new = ({name: min(run[name] for run in side) for name in side[0]} for side in runs)
    rows = [(n, f"{old[n]:.4g}", f"{new[n]:.4g}", f"{new[n] / old[n]:.2f}") for n in old]
    print_table(["seconds", commit, "this checkout", "ratio"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["results", "speed"])
    parser.add_argument("commit")
    parser.add_argument("--only", default="", help="the cases whose name holds this text")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    if options.what == "results":
        sys.exit(compare_results(options.commit, options.only))
    compare_speed(options.commit, options.repeats)
