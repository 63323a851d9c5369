import json
import sys

import pandas as pd
import pytest

from evoensemble.cli._main import main


@pytest.mark.parametrize("windows", [True, False])
def test_wildcards_are_expanded_where_the_shell_does_not(windows, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "oof[1]").mkdir()
    labels = pd.DataFrame({"y": [0, 1] * 20})
    labels.to_csv("labels.csv", index=False)
    for name, sureness in (("b", 0.5), ("c", 0.6), ("a", 0.7)):
        (0.1 + sureness * labels).set_axis(["p"], axis=1).to_csv(f"oof[1]/{name}.csv", index=False)
    line = "evoensemble blend --labels labels.csv --oof oof[1]/*.csv --preset fast --jobs 1 --json"
    monkeypatch.setattr(sys, "argv", line.split())
    monkeypatch.setattr("evoensemble.cli._main._SHELL_EXPANDS_WILDCARDS", not windows)
    monkeypatch.setattr("evoensemble._first_run._pending", False)  # so that it is put back
    status, (out, err) = main(), capsys.readouterr()
    if windows:
        assert json.loads(out)["models"] == ["a", "b", "c"]
    else:
        assert (status, "*.csv" in err) == (2, True)
