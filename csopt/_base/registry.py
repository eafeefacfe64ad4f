"""Built-in and plugged-in parts by name. Each loads only when it is named."""

import sys
from functools import cache
from importlib.metadata import EntryPoint, distributions
from typing import Any, Literal

from csopt._base.errors import CsoptError, choices_hint

Kind = Literal["loss", "backend", "strategy", "features", "goal"]
GROUPS: dict[Kind, str] = {
    "loss": "csopt.losses",
    "backend": "csopt.backends",
    "strategy": "csopt.strategies",
    "features": "csopt.features",
}
"""The kinds that are groups of the config."""
ENTRY_POINTS: dict[Kind, str] = {**GROUPS, "goal": "csopt.goals"}


def installed(kind: Kind) -> dict[str, EntryPoint]:
    """The entry points of one kind, by name. A plugin cannot displace a built-in."""
    return _installed(kind, tuple(sys.path))


@cache
def _installed(kind: Kind, path: tuple[str, ...]) -> dict[str, EntryPoint]:
    points = sorted(_entry_points(path), key=lambda point: point.value.startswith("csopt."))
    return dict(sorted({p.name: p for p in points if p.group == ENTRY_POINTS[kind]}.items()))


@cache
def _entry_points(path: tuple[str, ...]) -> list[EntryPoint]:
    """Last on the path first. A logged model brings the metadata of the csopt that logged it,
    which `entry_points` would let hide this one's.
    """
    return [point for found in distributions(path=list(path)) for point in found.entry_points][::-1]


def component(kind: Kind, name: str) -> Any:
    """The class registered under `name`."""
    points = installed(kind)
    if name not in points:
        raise CsoptError(
            f"There is no {kind} called {name!r}. {choices_hint(name, points)} "
            "If it comes from a plugin, install that package."
        )
    try:
        return points[name].load()
    except (Exception, SystemExit) as error:
        package = getattr(points[name].dist, "name", points[name].module)
        raise CsoptError(
            f"The {kind} {name!r} from the package {package} failed to load "
            f"({type(error).__name__}: {error}). Reinstall that package or choose another {kind}."
        ) from error
