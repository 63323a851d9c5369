import pickle
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evoensemble import Formula, InputError
from evoensemble.formula._parts import Parts
from evoensemble.formula._tree import apply, graft, per_class, score, subtree, total
from tests.formula.reference import NAMES, random_tree

AWKWARD_NAMES = ("my model", "1nn", "log", "bias", "c1", "a'", 'say "hi"\n', "é", "sum", "classes")


def value(text, **scores):
    return Formula.parse(text).evaluate({k: [[v, v]] for k, v in (scores or {"a": 0}).items()})[
        0, 0
    ]


@pytest.mark.parametrize("seed", range(5))
def test_text_parses_back_to_the_same_formula(seed):
    rng = np.random.default_rng(seed)
    classes = [("x", "y z", "]"), (3, 11, -2), (1.5, 2.0, 1e30), None, (2**62 + 1, 0, 1)][seed]
    for _ in range(100):
        tree = random_tree(rng, 3, names=AWKWARD_NAMES)
        name = AWKWARD_NAMES[rng.integers(len(AWKWARD_NAMES))]
        body = apply("add", apply("add", tree, score(name, True)), per_class([1, 2, 3]))
        calibrations = {name: apply("softmax", random_tree(rng, 3, 3, names=(name,)))}
        parts = Parts(apply("softmax", body), calibrations, classes, {name: -1e3}, (0.0, 0.5, -1.0))
        formula = Formula(parts)
        assert Formula.parse(str(formula)) == formula
        assert Formula.parse(formula.to_prefix()) == formula
        assert pickle.loads(pickle.dumps(formula)) == formula


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 + 2*3", 7),
        ("8 - 2 - 1", 5),
        ("8/2/2", 2),
        ("-3^2", -9),
        ("(-3)^2", 9),
        ("-(3)^2", -9),
        ("-(1 + 2)*4", -12),
        ("2 - -1", 3),
        ("-(5, 3)", 2),
        ("+(\N{SQUARE ROOT}(16), \N{MULTIPLICATION SIGN}(2, ^2(3)))", 22),
        ("min(1, 2) + max(1, 2)", 3),
        ("log10(1000)", 3),
        ("5/0", 5),
        ("sqrt(-4)", 0),
        ("log(-1)", np.log(1e-9)),
        ("log(0)", np.log(1e-9)),
        ("exp(1000)", np.exp(40)),
        ("1e300*1e300", 1e18),
        ("(1 +\n 2)", 3),
    ],
)
def test_worked_values(text, expected):
    assert value(text) == pytest.approx(expected, rel=1e-6)


def test_the_papers_notation():
    formula = Formula.parse("-(KR, \N{MULTIPLICATION SIGN}(0.6, -(0.5, ^2(NN))))")
    assert formula.expression == "KR - 0.6*(0.5 - NN^2)"
    assert formula.learners == ("KR", "NN")
    assert formula.to_prefix() == "-(KR, *(0.6, -(0.5, ^2(NN))))"


def test_simplifying_keeps_every_value_and_never_lengthens():
    rng = np.random.default_rng(0)
    scores = {
        name: rng.normal(size=(50, 3)) * 10.0 ** rng.integers(-20, 20, (50, 1)) for name in NAMES
    }
    saved = 0
    for _ in range(500):
        formula = Formula(Parts(random_tree(rng, 3), classes=(0, 1, 2)))
        simple = formula.simplify()
        np.testing.assert_array_equal(simple.evaluate(scores), formula.evaluate(scores))
        assert simple.size <= formula.size
        saved += formula.size - simple.size
    assert saved > 500


@pytest.mark.parametrize(
    ("text", "simple"),
    [("a*1 + (b - b)", "a"), ("a + -2*b", "a - 2*b"), ("(1 + 2)*min(a, a)", "3*a"), ("a/a", "a/a")],
)
def test_simplified_text(text, simple):
    assert str(Formula.parse(text).simplify()) == simple


def test_latex_keeps_names_as_text():
    latex = Formula.parse('sqrt("a_b}\\\\input")/(c + 1)^2').to_latex()
    assert (
        r"\frac{\sqrt{\text{a\_b\}\textbackslash{}input}}}{{\left(\text{c} + 1\right)}^{2}}"
        in latex
    )


def test_one_column_scores_the_second_class():
    formula = Formula.parse("p + m\nsum(m) = 0")
    np.testing.assert_allclose(formula.evaluate({"p": [0.25], "m": [2]}), [[-1.25, 2.25]])


def test_a_frames_class_columns_match_by_name():
    formula = Formula.parse('a\nclasses = ["no", "yes"]')
    assert formula.predict({"a": pd.DataFrame({"yes": [0.9], "no": [0.1]})}).tolist() == ["yes"]


def test_offsets_and_costs_move_labels_but_not_probabilities():
    scores, base = {"a": [0.3]}, 'softmax(log(a))\nclasses = ["no", "yes"]'
    assert Formula.parse(base).predict(scores).tolist() == ["no"]
    for line in ("offsets = [0, 1]", "costs = [[0, 1], [5, 0]]"):
        formula = Formula.parse(f"{base}\n{line}")
        assert formula.predict(scores).tolist() == ["yes"]
        np.testing.assert_allclose(formula.evaluate(scores), [[0.7, 0.3]], rtol=1e-6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1, column 1: expected a learner"),
        ("a +", "column 4: expected a learner"),
        ("a b", "column 3: expected an operator"),
        ("a^3", "column 2"),
        ("tan(a)", "'tan' is not one of"),
        ("min(a)", "takes 2"),
        ("a'", "no line defines a'"),
        ("a'\na' = a'", "line 2, column 6: a calibration can use raw scores only"),
        ("softmax(a) + b", "softmax must enclose"),
        ("a + c\nc = [1, 2]\nclasses = [1, 2, 3]", "differ in length"),
        ('a["z"]\nclasses = ["x", "y"]', "'z' is not one of the classes"),
        ("a\nc = [1]\nc = [2]", "line 3.*defined twice"),
        ("1e999", "too large"),
        ("(" * 5000 + "a" + ")" * 5000, "nested more than"),
        ("-" * 5000 + "a", "nested more than"),
        ("a" + "+a" * 5000, "nested more than"),
        ("+".join(["(" + "+".join("a" * 100) + ")"] * 101), "nested more than|more than 20,000"),
    ],
    ids=lambda text: text[:20],
)
def test_faults_are_located(text, message):
    with pytest.raises(InputError, match=message):
        Formula.parse(text)


@pytest.mark.parametrize(("start", "piece"), [("", "a+"), ("", "("), ("a\nbias = [", "1,")])
def test_a_huge_text_is_refused_near_its_start(start, piece):
    with pytest.raises(InputError, match=r"column 4000\d\d: it has over 400,000"):
        Formula.parse(start + piece * 4_000_000)


def test_costs_may_hold_more_than_any_expression():
    costs = (1 - np.eye(450, dtype=int)).tolist()
    assert str(Formula.parse(f"a\ncosts = {costs}")).count(",") == 450**2 - 1


def test_the_deepest_and_widest_formulas_work():
    deep = Formula.parse("sqrt(" * 198 + "a" + ")" * 198)
    assert Formula.parse(deep.to_prefix()) == deep.simplify()
    assert deep.to_latex().count("sqrt") == 198
    wide = Formula(Parts(total([score("a")] * 1000)))
    assert value(str(wide), a=1) == 1000


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        ({"a": [0.5]}, "missing for 'b'"),
        ({"a": [0.5, np.nan], "b": [0, 1]}, "'a' hold NaN or infinity at row index 1"),
        ({"a": [0.5], "b": [0.1, 0.2]}, "'b' has 2 rows"),
        ({"a": [[1, 2, 3]], "b": [[1, 2]]}, "'b' has 2 score column"),
        ({"a": ["x"], "b": [1]}, "not an array of numbers"),
    ],
)
def test_bad_scores_are_named(scores, message):
    with pytest.raises(InputError, match=message):
        Formula.parse("a + b").evaluate(scores)


PIECES = [
    *"ab1+-*/(),'[]=\n\"\\ .",
    "^2",
    "log",
    "softmax(",
    "min(",
    "classes",
    "costs",
    "sum",
    "1e9",
]


@settings(max_examples=1500)
@given(st.text(max_size=20) | st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_any_text_gives_a_formula_or_our_error(text):
    with suppress(InputError):
        formula = Formula.parse(text)
        assert Formula.parse(str(formula)) == formula
        assert np.isfinite(formula.evaluate({"a": [0.5], "b": [-2.0]})).all()


def test_grafting_a_subtree_back_changes_nothing():
    rng = np.random.default_rng(0)
    for _ in range(50):
        tree = random_tree(rng, 2)
        for position in range(tree.size):
            branch = subtree(tree, position)
            assert graft(tree, position, branch) == tree
            assert graft(tree, position, score("z")).size == tree.size - branch.size + 1
