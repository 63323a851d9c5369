import json

from evoensemble.cli._main import main
from tests.made_up import mixed_table


def test_fit_names_the_column_that_it_took_as_the_target(tmp_path, capsys):
    X, y = mixed_table(40)
    table, model = str(tmp_path / "train.csv"), str(tmp_path / "model.evo")
    X.assign(grade=y).to_csv(table, index=False)
    assert main(["fit", table, "--preset", "fast", "--folds", "2", "--jobs", "1", "-o", model]) == 0
    assert capsys.readouterr().out.startswith("Target: grade\n")
    assert main(["show", model, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["target"] == "grade"
