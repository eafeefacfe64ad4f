"""Losses, backends and strategies by name. Each loads only when it is named."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Literal

from csopt._base.errors import CsoptError, choices_hint

Kind = Literal["loss", "backend", "strategy"]
GROUPS: dict[Kind, str] = {
    "loss": "csopt.losses",
    "backend": "csopt.backends",
    "strategy": "csopt.strategies",
}


@cache
def installed(kind: Kind) -> dict[str, EntryPoint]:
    """The entry points of one kind, by name. A plugin cannot displace a built-in."""
    points = sorted(entry_points(group=GROUPS[kind]), key=lambda p: p.value.startswith("csopt."))
    return dict(sorted({point.name: point for point in points}.items()))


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
