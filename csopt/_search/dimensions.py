"""One component's params, after the user has fixed or re-ranged some."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

from csopt._base.errors import CsoptError, choices_hint
from csopt._base.math.schedules import SCHEDULES
from csopt._base.spec import is_number
from csopt._search.study.job import Suggest
from csopt.protocols import Choice, Float, Int, Params, Range, Space


@dataclass(frozen=True)
class Dimensions:
    name: str
    ranges: dict[str, Range]
    fixed: dict[str, Any]
    defaults: dict[str, Any]
    given: tuple[str, ...] = ()
    """The params that the user fixed or gave a range."""

    @classmethod
    def of(cls, kind: str, name: str, space: Space, defaults: Params, given: Params) -> Self:
        """Apply those of the user's settings that name a param of this component."""
        ranges, fixed = dict(space), {}
        for param, setting in given.items():
            if param not in space and param not in defaults:
                continue
            key, usual = f"{kind}.{param}", ranges.pop(param, None)
            if isinstance(setting, Range):
                ranges[param] = setting
            elif isinstance(setting, Mapping):
                ranges[param] = _range(key, setting, usual, defaults.get(param))
            elif isinstance(setting, list | tuple):
                if not setting:
                    raise CsoptError(f"{key} is an empty list; give the values to choose from.")
                options = (_checked(key, option, defaults.get(param)) for option in setting)
                ranges[param] = Choice(tuple(options))
            else:
                fixed[param] = _checked(key, setting, defaults.get(param))
        known = tuple(param for param in given if param in space or param in defaults)
        return cls(name, ranges, fixed, dict(defaults), known)

    @property
    def params(self) -> list[str]:
        return list(self.defaults | self.ranges | self.fixed)

    def start(self, settings: Params) -> dict[str, Any]:
        """A planned point: the defaults and `settings`, moved inside the user's ranges."""
        point = self.defaults | dict(settings) | self.fixed
        return {
            param: _nearest(value, self.ranges[param]) if param in self.ranges else value
            for param, value in point.items()
        }

    def draw(self, suggest: Suggest, start: Params | None = None) -> dict[str, Any]:
        drawn = {
            param: suggest(f"{self.name}.{param}", values, (start or {}).get(param))
            for param, values in self.ranges.items()
        }
        return self.defaults | dict(start or {}) | self.fixed | drawn

    def extremes(self) -> list[dict[str, Any]]:
        """Points that touch each end of each range, for checking before the search."""
        base = self.defaults | self.fixed
        return [base] + [
            base | {param: value}
            for param, values in self.ranges.items()
            for value in (
                values.options if isinstance(values, Choice) else (values.low, values.high)
            )
        ]

    def describe(self, params: Iterable[str]) -> dict[str, str]:
        settings = {param: asdict(values) for param, values in self.ranges.items()} | self.fixed
        return {f"{self.name}.{p}": str(settings[p]) for p in params if p in settings}


def _range(key: str, setting: Params, usual: Range | None, default: Any) -> Range:
    low, high = setting.get("low"), setting.get("high")
    if set(setting) - {"low", "high", "log"} or not (is_number(low) and is_number(high)):
        raise CsoptError(
            f"{key}={dict(setting)} is not a range. Write {{low:1,high:10}}, with log:true for "
            "a log scale; a list [a,b] of choices; or one fixed value."
        )
    low, high = _checked(key, low, default), _checked(key, high, default)
    if low > high:
        raise CsoptError(f"{key} has low={low} above high={high}; swap them.")
    origin = usual.origin if isinstance(usual, Float) else 0.0
    log = bool(setting.get("log", getattr(usual, "log", False)))
    if log and low <= origin:
        raise CsoptError(f"{key} is searched on a log scale, so low must be above {origin:g}.")
    kind = default if default is not None else getattr(usual, "low", low)
    if isinstance(kind, int) and not isinstance(usual, Float):
        return Int(int(low), int(high), log)
    return Float(float(low), float(high), log, origin if log else 0.0)


def _checked(key: str, value: Any, default: Any) -> Any:
    if key.endswith(".schedule") and default in SCHEDULES and value not in SCHEDULES:
        raise CsoptError(f"{key}={value} is not a schedule. {choices_hint(value, SCHEDULES)}")
    if not is_number(default):
        return value
    whole = isinstance(default, int)
    if not is_number(value) or (whole and value % 1) or (default > 0 > value):
        kind = "a whole number" if whole else "a number"
        raise CsoptError(f"{key} must be {kind} such as {default}; got {value!r}.")
    return int(value) if whole else float(value)


def _nearest(value: Any, values: Range) -> Any:
    if isinstance(values, Choice):
        return value if value in values.options else values.options[0]
    return min(max(value, values.low), values.high)
