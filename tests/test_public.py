"""What is public is promised, so changing it should take a deliberate step."""

import inspect
import pkgutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import csopt
from csopt._cli.schema import key_types

SNAPSHOT = Path(__file__).with_name("public_names.txt")
HEAVY = {"hydra", "matplotlib", "mlflow", "numba", "numpy", "optuna", "pandas", "scipy"}
HEAVY |= {"sklearn", "xgboost"}


def public_surface():
    """Each public name with its arguments, then each config key."""
    modules = [found.name for found in pkgutil.iter_modules(csopt.__path__)]
    public = [f"csopt.{name}" for name in modules if not name.startswith(("_", "conf"))]
    lines = []
    for module in map(import_module, ["csopt", *public]):
        for name in sorted(module.__all__):
            lines += describe(f"{module.__name__}.{name}", getattr(module, name))
    return [*lines, *(f"key {key}" for key in key_types())]


def describe(name, value):
    if inspect.isfunction(value):
        arguments = [word for word in inspect.signature(value).parameters if word != "self"]
        return [f"{name}({', '.join(arguments)})"]
    if not inspect.isclass(value):
        return [name]
    own = {
        attribute: member
        for base in reversed(value.__mro__)
        if base.__module__.startswith("csopt")
        for attribute, member in vars(base).items()
        if inspect.isfunction(member) or isinstance(member, property)
    }
    built = own.get("__init__")
    lines = describe(name, None if getattr(value, "_is_protocol", False) else built)
    # scikit-learn generates the set_*_request methods, and pytest collects the test_* ones.
    for attribute in sorted(own):
        if not attribute.startswith(("_", "test_")) and not attribute.endswith("_request"):
            lines += describe(f"{name}.{attribute}", own[attribute])
    return lines


def test_the_public_names_are_the_promised_ones():
    promised = SNAPSHOT.read_text(encoding="utf-8").splitlines()
    assert public_surface() == promised, f"If this is meant, run: python {__file__}"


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


if __name__ == "__main__":
    SNAPSHOT.write_text("\n".join(public_surface()) + "\n", encoding="utf-8")
