"""Text tables as other programs save them."""

import csv
import io
from dataclasses import replace

import pytest

from evoensemble import read_table
from evoensemble.data._schema import Schema
from evoensemble.io._read import read_for, read_frame


def lines(rows):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


WORDS = [[("Agree", "Disagree")[i % 2], "ABC"[i % 3], ("yes", "no")[i % 2]] for i in range(40)]
NUMBERED = [[9000 + i, *row] for i, row in enumerate(WORDS)]
TICKED = [[9000 + i, "Bus" * (i % 2), "Car" * (i % 3 > 0), "yn"[i % 2]] for i in range(40)]
QUESTIONS = ["We were kind", "Which shop?", "Would you return?"]
IMPORT_IDS = [f'{{"ImportId":"QID{i}"}}' for i in range(4)]
SURVEYS = {
    "three rows": ([["Q1", "Q2", "Q3"], QUESTIONS, IMPORT_IDS[:3]], WORDS, ["Q1", "Q2"]),
    "short questions": (
        [["n", "Q", "Q", "R"], ["n", "Mood", "Mood", "Back"], IMPORT_IDS],
        NUMBERED,
        ["n", "Q", "Q.1"],
    ),
    "two rows": ([["Q1", "Q2", "Q3"], QUESTIONS], WORDS, ["Q1", "Q2"]),
    "responses": ([QUESTIONS, ["Response"] * 3], WORDS, QUESTIONS[:2]),
    "a grid": (
        [["Respondent ID", "Rate", "", "Back?"], ["", "Staff", "Shop", "Response"]],
        NUMBERED,
        ["Respondent ID", "Rate", "Rate: Shop"],
    ),
    "a grid at the end": (
        [["Happy?", "Rate", ""], ["Response", "Shop", "Again"]],
        WORDS,
        ["Happy?", "Rate"],
    ),
    "tick boxes": (
        [["Respondent ID", "Travel", "", "Back?"], ["", "Bus", "Car", ""]],
        TICKED,
        ["Respondent ID", "Travel", "Travel: Car"],
    ),
}


@pytest.mark.parametrize("name", SURVEYS)
def test_only_a_surveys_answers_are_rows(file, notices, name):
    top, answers, names = SURVEYS[name]
    X, y = read_table(path := file(lines(top + answers)))
    assert (list(X), y.tolist()) == (names, [row[-1] for row in answers])
    assert "(line 2" in notices()
    assert len(read_for(Schema.infer(X), path, target=y.name).frame) == len(answers)


@pytest.mark.parametrize(
    "top",
    [
        [["a", "b", "Response"], ["Unsure", "D", "maybe"]],
        [["a", "b", "c"], ["I do not know", "D", "yes"]],
    ],
)
def test_an_unusual_first_answer_is_a_row(file, top):
    frame = read_frame(file(lines(top + WORDS))).frame
    assert (list(frame), len(frame)) == (top[-2], len(WORDS) + 1)


def test_a_column_may_be_called_response(file):
    top = [["Who", "", "What", ""], ["n", "mood", "shop", "Response"]]
    assert read_table(file(lines(top + NUMBERED)))[1].name == "Response"


def test_a_named_header_keeps_a_doubtful_row_but_no_import_ids(file):
    for name, n_rows in (("two rows", 41), ("three rows", 40)):
        assert len(read_table(file(lines(SURVEYS[name][0] + WORDS)), header=1)[1]) == n_rows


def test_a_model_keeps_its_name_for_a_column_that_had_none(file):
    top, answers, _ = SURVEYS["a grid"]
    old = Schema.infer(read_table(file(lines(top[:1] + answers)))[0])
    assert read_for(old, file(lines(top + answers))).frame["column 3"][0] == "A"


@pytest.mark.parametrize("sep", [",", ";", " "])
@pytest.mark.parametrize("first", ["10001", "unknown"])
@pytest.mark.parametrize("late", ["02134", '"02134"'])
def test_a_leading_zero_far_down_makes_codes(file, sep, first, late):
    rows = ["n,zip,x,y", f"1,{first},0.5,u", *["20,10001,1.5,u"] * 1500, f"0,{late},01.5,v"]
    X, _ = read_table(file("\n".join(rows).replace(",", sep)))
    assert X.iloc[-1].tolist() == [0, "02134", 1.5]


@pytest.mark.parametrize(
    ("others", "kept"),
    [
        (["EU", "AS"], True),
        (["ZA", "BW", "DE", "Other"], True),
        (["EMEA", "APAC"], True),
        (["Europe", "North America"], False),
        (["M", "F"], False),
        (["OK", "NO"], False),
        (["1", "2"], False),
    ],
)
@pytest.mark.parametrize("n_before", [1, 1200])
def test_na_among_places_is_one(file, notices, others, kept, n_before):
    cells = ["NA"] * n_before + ["", "N/A", *others]
    X, _ = read_table(file("n,region,y\n" + "".join(f"1,{cell},u\n" for cell in cells)))
    assert X["region"].isna().sum() == 2 + n_before * (not kept)
    assert ("'region': 'NA' is kept" in notices()) == kept


def test_na_reaches_a_model_as_it_did_at_the_fit(file):
    path = file("region,y\nEU,u\nNA,v\nAS,u\n")
    X, _ = read_table(path)
    assert read_for(Schema.infer(X), path).frame["region"][1] == "NA"
    old = replace(Schema.infer(X.drop(1)), notated=False)
    assert read_for(old, path).frame["region"].isna()[1]


@pytest.mark.parametrize(
    "text",
    [
        '"n,name,y"\n"1,""Doe, J"",u"\n"2,Roe,v"\n',
        'n,name,y\r\n"1,""Doe, J"",u"\r\n2,Roe,v\r\n',
        'n;name;y\n"1;Doe, J;u"\n"2;Roe;v"',
    ],
)
def test_whole_rows_in_quotes(file, text):
    X, y = read_table(file(text))
    assert (X.to_numpy().tolist(), y.tolist()) == ([[1, "Doe, J"], [2, "Roe"]], ["u", "v"])


@pytest.mark.parametrize("text", ['name\n"Doe, J"\n"Roe, K"\n', '"1,5"\n"2,5"\n'])
def test_one_quoted_column_is_no_such_file(file, text):
    assert read_frame(file(text)).frame.shape == (2, 1)


@pytest.mark.parametrize("row", [0, 1100])
@pytest.mark.parametrize("end", ["", "\n\n1,u"])
def test_a_long_cell_is_read_in_any_row(file, row, end):
    cells = ["x" * 140_000 if i == row else "x" for i in range(1200)]
    X, _ = read_table(file("note,y\n" + "\n".join(f'"{cell}",u' for cell in cells) + end), header=1)
    assert X["note"][:1200].tolist() == cells
    assert csv.field_size_limit() < 140_000
