"""Every public class and function describes its parameters, and has an example that runs."""

import doctest
import inspect
import re
import warnings

import matplotlib.pyplot as plt
import pytest

import evoensemble
from evoensemble import learners, report

PUBLIC = {
    name: getattr(module, name)
    for module in (evoensemble, learners, report)
    for name in module.__all__
    if name != "__version__"
}
METHODS = {
    method.__qualname__: method
    for owner in PUBLIC.values()
    for name, method in inspect.getmembers(owner, inspect.isroutine)
    if not name.startswith("_") and str(getattr(method, "__module__", "")).startswith("evoensemble")
    if name not in ("get_params", "set_params")
}
CALLABLES = {
    name: each
    for name, each in (PUBLIC | METHODS).items()
    if name not in ("Formula", "InputError", "EvoensembleWarning")  # users do not construct these
}


@pytest.mark.parametrize("name", CALLABLES)
def test_each_parameter_has_its_own_description(name):
    text = inspect.getdoc(CALLABLES[name])
    section = re.search(r"Parameters\n-+\n(.*?)(\n\n|$)", text, re.DOTALL)
    described = re.findall(r"^(\w+) : .+\n {4}\S", section[1], re.MULTILINE) if section else []
    parameters = [each for each in inspect.signature(CALLABLES[name]).parameters if each != "self"]
    assert described == parameters


@pytest.mark.parametrize("name", PUBLIC)
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    test = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, {}, name, None, 0)
    with warnings.catch_warnings():
        results = doctest.DocTestRunner().run(test)
    plt.close("all")
    assert results.attempted
    assert not results.failed
