"""Every public name says what it takes and gives, and has an example that runs."""

import doctest
import inspect
import re

import pytest

import csopt
from csopt import protocols

PUBLIC = {name: getattr(csopt, name) for name in csopt.__all__}
METHODS = {
    f"{name}.{method}": function
    for name, kind in PUBLIC.items()
    if inspect.isclass(kind) and not issubclass(kind, Exception)
    for method, function in inspect.getmembers(kind, inspect.isfunction)
    if method[0] != "_"
    and function.__module__.startswith("csopt")
    # Optuna documents the methods that it calls.
    and not (name == "ConeSampler" and method not in ("report", "bound"))
}
NEVER_BUILT = ("CsoptError", "CsoptWarning", "RunError", "DecisionModel")
CALLABLES = {name: one for name, one in (PUBLIC | METHODS).items() if name not in NEVER_BUILT}
WITH_EXAMPLES = PUBLIC | {
    one.__qualname__: one
    for one in (*METHODS.values(), protocols.Measure)
    if ">>>" in (one.__doc__ or "")
}


@pytest.mark.parametrize("name", CALLABLES)
def test_each_parameter_and_the_result_are_described(name):
    text = inspect.getdoc(CALLABLES[name])
    heads = re.findall(r"^([\w*, ]+?)(?: :.*)?$", text.partition("Parameters\n")[2], re.MULTILINE)
    described = {word.strip(" *") for head in heads for word in head.split(",")}
    assert set(inspect.signature(CALLABLES[name]).parameters) - {"self"} <= described
    assert inspect.isclass(CALLABLES[name]) or "Returns\n" in text


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(WITH_EXAMPLES[name].__doc__, {}, name, None, 0)
    failed, tried = doctest.DocTestRunner(verbose=False).run(example)
    assert tried
    assert not failed
