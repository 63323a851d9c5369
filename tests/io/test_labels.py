import pytest

from evoensemble import GPEnsembleClassifier, InputError, read_table


def labels(file, words):
    return read_table(file("a,y\n" + "".join(f"{i},{word}\n" for i, word in enumerate(words))))[1]


@pytest.mark.parametrize(
    "values",
    [[3, 11], ["01", "1"], [True, False], ["TRUE", "FALSE"], [1.0, -1.0], ["+1", "-1"], ["+", "-"]],
)
def test_labels_keep_their_spelling_and_type(file, notices, values):
    read = labels(file, values * 2).tolist()
    assert [(value, type(value)) for value in read] == [(v, type(v)) for v in values * 2]
    assert not notices()


@pytest.mark.parametrize(
    ("words", "expected", "notice"),
    [
        (["None", "mild"], ["None", "mild"], ""),
        (["NA", "EU"] + ["EU"] * 20, ["NA"] + ["EU"] * 21, "'NA' is kept as a class"),
        (["NA", "None", "some"], ["NA", "None", "some"], "'NA' is kept as a class"),
        (["NA"] + ["yes", "no"] * 10, ["yes", "no"] * 10, "'NA' is taken as missing"),
        (["NA", "1", "0"], [1, 0], "'NA' is taken as missing"),
        (
            ["a", "", "?", "b"],
            ["a", "b"],
            "dropped 2 rows with no label in 'y', the first on line 3",
        ),
        (["yes", " yes ", "no"], ["yes", "yes", "no"], ""),
        (["yes", "yes", "YES", "no"], ["yes", "yes", "yes", "no"], "'YES' as 'yes'"),
        (["Y", "y", "Y", "N"], ["Y", "Y", "Y", "N"], "'y' as 'Y'"),
        (["1", "1.0", "1", "0"], [1, 1, 1, 0], "'1.0' as '1'"),
        (["AA", "Aa", "aa"], ["AA", "Aa", "aa"], "kept apart"),
    ],
)
def test_doubtful_labels_are_never_changed_silently(file, notices, words, expected, notice):
    assert labels(file, words).tolist() == expected
    assert notice in notices() if notice else not notices()


@pytest.mark.parametrize("late", ["01", "+1", "123456789012x", "unheard of", "éééé"])
def test_a_late_label_is_not_taken_for_a_number(file, late):
    assert labels(file, ["1"] * 2000 + [late]).tolist()[-2:] == ["1", late]


@pytest.mark.parametrize("size", [8, 500])
@pytest.mark.parametrize("mark", ".,")
def test_a_continuous_target_in_a_file_is_refused(file, mark, size):
    rows = "".join(f"{i};{i % 50 / 7:.2f}\n" for i in range(size)).replace(".", mark)
    X, y = read_table(file("a;price\n" + rows))
    with pytest.raises(InputError, match="continuous"):
        GPEnsembleClassifier().fit(X, y)
