import io
import json
import sys

from evoensemble.cli._main import main

TEXT = "Title;;;\n[red]size;same;town;:dog:\n"
TEXT += "1,5;1;Oslo;[/b]\n;1;Rome;\x1b[2J\n2;1;Oslo;[/b]\n3;1;Rome;\n"


def test_json_says_what_was_read_and_guessed(file, capsys):
    assert main(["inspect", str(file(TEXT)), "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)
    guesses = {"format": "text", "encoding": "utf-8", "sep": ";", "decimal": ",", "header": 2}
    assert summary["read_as"] == guesses
    assert (summary["rows"], summary["unlabelled_rows"]) == (3, 1)
    assert summary["classes"] == {"[/b]": 2, "\x1b[2J": 1}
    kinds = [(column["kind"], column["missing"]) for column in summary["columns"]]
    assert kinds == [("number", 1), ("constant", 0), ("category", 0)]
    assert "--header" in summary["notices"][0]


def test_users_text_is_shown_as_it_is(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.StringIO(TEXT))
    assert main(["inspect", "-", "--header", "2"]) == 0
    shown = capsys.readouterr().out
    for text in ("[red]size", ":dog:", "[/b]", "\\x1b[2J", "constant, left out", "66.7%"):
        assert text in shown


def test_a_last_column_that_cannot_be_the_target_still_shows_the_others(file, capsys):
    path = file("y,x\n" + "".join(f"{'uv'[i % 2]},{i}.5\n" for i in range(30)))
    assert main(["inspect", str(path), "--task", "classification"]) == 0
    shown = capsys.readouterr()
    assert "category" in shown.out
    assert "'x' cannot be the target" in shown.err


def test_a_wide_table_is_summed_up(file, capsys):
    names = ",".join(f"g{i}" for i in range(300))
    rows = [("0.5", "Oslo,u"), ("", "Rome,v"), ("0.5", "Oslo,u"), ("1.5", "Rome,v")]
    path = file(f"{names},town,y\n" + "".join(f"{f'{n},' * 300}{rest}\n" for n, rest in rows))
    assert main(["inspect", str(path)]) == 0
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert len(lines) < 30
    for line in ("g0 number 1 2", "town category 0 2", "number 300 300"):
        assert line.split() in lines
