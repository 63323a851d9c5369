"""Who sees the progress of a fit in Python, and when."""

import io
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from evoensemble import GPEnsembleClassifier, HeterogeneousBaggingClassifier, _progress
from tests.made_up import mixed_table, tiny_pool


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Notebook(io.StringIO):
    __module__ = "ipykernel.iostream"


def fusion():
    GPEnsembleClassifier(["logit"], cv=2, generations=0, features="none").fit(*mixed_table(40))


def bagging():
    HeterogeneousBaggingClassifier(tiny_pool(), n_bags=2).fit(*mixed_table(40))


def in_a_thread():
    with ThreadPoolExecutor(1) as pool:
        pool.submit(fusion).result()


@pytest.mark.filterwarnings("ignore::evoensemble.EvoensembleWarning")
@pytest.mark.parametrize(
    ("fit", "kind", "short", "shown"),
    [
        (fusion, Terminal, 0, True),
        (fusion, Notebook, 0, True),
        (bagging, Notebook, 0, True),
        (fusion, Terminal, 1e6, False),
        (fusion, io.StringIO, 0, False),
        (in_a_thread, Notebook, 0, False),
    ],
)
def test_a_long_fit_shows_progress_to_whoever_watches(monkeypatch, fit, kind, short, shown):
    monkeypatch.setattr(_progress, "_SHORT_FIT", short)
    monkeypatch.setattr(sys, "stderr", stream := kind())
    monkeypatch.setenv("TERM", "xterm")
    fit()
    text = stream.getvalue()
    assert "Scoring" in text if shown else text == ""
    assert sys.stderr is stream
    if shown and kind is Notebook:  # one line, which ends up blank
        assert ("\n" in text, text.split("\r")[-2].strip()) == (False, "")
