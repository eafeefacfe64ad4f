"""The code and requirements that travel with a logged model.

The name csopt is not ours on PyPI, so a model must never ask pip for it. It carries the code,
with the entry points by which its plugins are found.
"""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module
from importlib.metadata import Distribution, PackageNotFoundError, distribution, version
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from csopt._base.registry import installed
from csopt._model.fitted import Fitted, plugins_needed

# The whole of MLflow would bring scikit-learn, Matplotlib and a database server's tools.
_FOR_SERVING = ("mlflow-skinny", "numpy", "pandas", "pyarrow", "scipy")
_WITHOUT_TREES = {"linear", "network", "scorecard", "svm"}
_CACHES = shutil.ignore_patterns("__pycache__", "*.pyc")


def gather(model: Fitted, folder: Path) -> tuple[list[Path], list[str]]:
    """Copy csopt and the model's plugins into `folder`; also return what they need."""
    owners = {"csopt": distribution("csopt")}
    for point in (installed(kind)[name] for kind, name in plugins_needed(model)):
        if point.dist:
            owners.setdefault(point.module.partition(".")[0], point.dist)
    for module, owner in owners.items():
        _copy_module(module, folder)
        _copy_metadata(owner, folder)
    _copy_module("csopt.conf", folder)  # In a checkout, it lies outside the package.
    shipped: set[str] = {canonicalize_name(owner.name) for owner in owners.values()}
    members = [*model.predictor.members, *(one.member for one in model.expectations.values())]
    has_trees = any(member.backend not in _WITHOUT_TREES for member in members)
    wanted = [*_FOR_SERVING, *["numba"] * has_trees]
    wanted += [line for owner in [*owners.values()][1:] for line in owner.requires or ()]
    needed = set(_pins(wanted, shipped))
    return sorted(folder.iterdir()), sorted(needed)


def _copy_module(name: str, folder: Path) -> None:
    module = import_module(name)
    target = folder.joinpath(*name.split("."))
    for source in getattr(module, "__path__", ()):
        if Path(source).is_dir():
            shutil.copytree(source, target, ignore=_CACHES, dirs_exist_ok=True)
    if not hasattr(module, "__path__") and module.__file__:
        shutil.copy(module.__file__, folder)


def _copy_metadata(owner: Distribution, folder: Path) -> None:
    name = canonicalize_name(owner.name).replace("-", "_")
    target = folder / f"{name}-{owner.version}.dist-info"
    target.mkdir(exist_ok=True)
    fields = ["Metadata-Version: 2.1", f"Name: {owner.name}", f"Version: {owner.version}"]
    fields += [f"Requires-Dist: {line}" for line in owner.requires or ()]
    (target / "METADATA").write_text("\n".join(fields) + "\n", encoding="utf-8")
    points = owner.read_text("entry_points.txt") or ""
    (target / "entry_points.txt").write_text(points, encoding="utf-8")


def _pins(requirements: Iterable[str], left_out: set[str]) -> Iterable[str]:
    for needed in map(Requirement, requirements):
        if canonicalize_name(needed.name) in left_out or "extra" in str(needed.marker):
            continue
        # What is meant for another platform keeps its range: the model may be served there.
        with suppress(PackageNotFoundError):
            pin = version(needed.name).partition("+")[0]
            needed.specifier = Requirement(f"{needed.name}=={pin}").specifier
        yield str(needed)
