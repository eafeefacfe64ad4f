"""What was released is promised: names may be added, and none may go or change its meaning."""

import ast
import pkgutil
import subprocess
import sys

import pytest
from released.asking import RELEASES
from released.surface import PARTS

import csopt

DECIDE = (
    "DecisionModel.decide(X, costs=None, *, capacity=None, per=None, decision=None, priors=None, "
    "min_precision=None, min_recall=None, confidence=None, share=None, reasons=0)"
)
# Defaults that changed on purpose. The changelog has each upgrade step.
CHANGED = {
    "key search.n_jobs = 1": ("1", "null"),
    # It is still 0 for a model without reason codes, as every earlier one is.
    **{owner + DECIDE: ("reasons=0", "reasons=None") for owner in ("csopt.", "object ")},
    "csopt.DecisionModel.save(path, *, keep_rows=True)": ("True", "None"),
    "object DecisionModel.save(path, *, keep_rows=True)": ("True", "None"),
    "key tracking.keep_rows = true": ("true", "false"),
}
PROMISED = {
    line.replace(*CHANGED[line]) if line in CHANGED else line
    for release in RELEASES
    for line in (release / "public_names.txt").read_text(encoding="utf-8").splitlines()
}
# Whatever is added here is promised from the next release on.
EXPORTED = [
    "ConeSampler",
    "ConeSearchCV",
    "CostSearchCV",
    "CostSensitiveClassifier",
    "CsoptError",
    "CsoptWarning",
    "DecisionModel",
    "MetricSearchCV",
    "RunError",
    "bregman_divergence",
    "cost_scorer",
    "lightgbm_objective",
    "load",
    "mean_cost",
    "run",
    "savings_scorer",
    "tune_xgboost",
    "xgboost_objective",
]
HEAVY = {"hydra", "matplotlib", "mlflow", "numba", "numpy", "optuna", "pandas", "scipy"}
HEAVY |= {"sklearn", "xgboost"}


def parameters(text):
    """The positional names, every name's default or None, and which stars a signature has."""
    found = ast.parse(f"def _({text}: ...").body[0].args
    positional = [argument.arg for argument in found.posonlyargs + found.args]
    defaults = [None] * (len(positional) - len(found.defaults)) + found.defaults + found.kw_defaults
    names = positional + [argument.arg for argument in found.kwonlyargs]
    shown = [default and ast.unparse(default) for default in defaults]
    stars = {star for star, has in (("*", found.vararg), ("**", found.kwarg)) if has}
    return positional, dict(zip(names, shown, strict=True)), stars


def takes_the_same_calls(now, then):
    order, defaults, stars = parameters(now)
    old_order, old_defaults, old_stars = parameters(then)
    return (
        order[: len(old_order)] == old_order
        and old_defaults.keys() <= defaults.keys()
        and all(old in (None, defaults[name]) for name, old in old_defaults.items())
        and all(defaults[name] for name in defaults.keys() - old_defaults.keys())
        and (old_stars <= stars or (old_stars == {"**"} and len(defaults) > len(old_defaults)))
    )


def broken(promised, lines):
    present = dict(line.partition("(")[::2] for line in lines)
    for line in promised:
        name, _, then = line.partition("(")
        now = present.get(name)
        if now is None or (then and not (now and takes_the_same_calls(now, then))):
            yield f"{line} is now ({now}" if now else f"{line} is gone"


@pytest.mark.parametrize("part", PARTS, ids=lambda part: part.__name__)
@pytest.mark.slow
def test_every_released_name_is_still_there(part, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    promised = sorted(line for line in PROMISED if line.startswith(PARTS[part]))
    assert promised
    faults = list(broken(promised, part()))
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize(
    ("now", "holds"),
    [
        ("f(a, b=1, *, c=None)", True),
        ("f(a=0, b=1, d=2, *, e=3, c=None)", True),
        ("f(a, d=2, b=1, *, c=None)", False),
        ("f(a, b=2, *, c=None)", False),
        ("f(a, b=1, *, c=None, d)", False),
        ("f(a, *, b=1, c=None)", False),
        ("f(a, b=1)", False),
        ("f", False),
        ("g(a, b=1, *, c=None)", False),
    ],
)
def test_a_signature_may_only_gain_optional_arguments(now, holds):
    assert any(broken(["f(a, b=1, *, c=None)"], [now])) != holds


def test_nothing_becomes_public_by_accident():
    assert sorted(csopt.__all__) == sorted(EXPORTED)
    modules = {found.name for found in pkgutil.iter_modules(csopt.__path__)}
    assert {name for name in modules if name[0] != "_"} - {"conf"} == {
        "graph",
        "protocols",
        "testing",
    }


@pytest.mark.parametrize(
    "arguments", [["-c", "import csopt"], ["-m", "csopt", "--help"], ["-m", "csopt", "run", "-h"]]
)
def test_import_and_help_load_no_heavy_library(arguments):
    ended = subprocess.run(
        [sys.executable, "-X", "importtime", *arguments], capture_output=True, text=True, check=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in ended.stderr.splitlines()}
    assert "csopt" in loaded
    assert not loaded & HEAVY
