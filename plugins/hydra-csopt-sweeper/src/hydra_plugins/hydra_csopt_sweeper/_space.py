"""From Hydra's sweep syntax to Optuna's distributions, and from a trial back to overrides."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

from hydra.core.config_loader import ConfigLoader
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep, Override, RangeSweep
from hydra_plugins.hydra_csopt_sweeper._errors import SweepError
from optuna.distributions import (
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

Distribution = CategoricalDistribution | FloatDistribution | IntDistribution


@dataclass
class Space:
    """Choices are kept as Hydra would write them, so that each reaches its job unchanged."""

    searched: dict[str, Distribution] = field(default_factory=dict)
    fixed: dict[str, str] = field(default_factory=dict)
    spelling: dict[str, str] = field(default_factory=dict)
    """Each key as the user wrote it, with any `+` or `~`, in the order given."""

    @classmethod
    def parse(cls, arguments: Sequence[str], loader: ConfigLoader | None = None) -> "Space":
        space = cls()
        for override in OverridesParser.create(loader).parse_overrides(list(arguments)):
            key = override.get_key_element().lstrip("+~")
            space.spelling[key] = override.get_key_element()
            space.searched.pop(key, None)
            space.fixed.pop(key, None)
            if override.is_sweep_override():
                space.searched[key] = _distribution(override)
            else:
                space.fixed[key] = str(override.input_line)
        if not space.searched:
            raise SweepError(
                "There is nothing to search. Give a key a range or choices, "
                "such as 'lr=interval(0.01, 1)' or optimizer=sgd,adam."
            )
        return space

    def overrides(self, values: Mapping[str, Any]) -> list[str]:
        return [
            self.fixed.get(key) or f"{spelling}={_written(values[key], self.searched[key])}"
            for key, spelling in self.spelling.items()
        ]

    def typed(self, key: str, value: Any) -> Any:
        """The value as the job's config holds it."""
        written = _written(value, self.searched[key])
        return OverridesParser.create().parse_override(f"key={written}").value()

    def identity(self) -> dict[str, str]:
        """Digests, because a fixed value may be a secret."""
        described = self.fixed | {key: repr(one) for key, one in self.searched.items()}
        return {key: hashlib.sha256(text.encode()).hexdigest() for key, text in described.items()}


def _written(value: Any, distribution: Distribution) -> str:
    """Steps of 0.1 give 0.3, as in Hydra's own sweeper, not 0.30000000000000004."""
    stepped = isinstance(distribution, FloatDistribution) and distribution.step
    return str(float(f"{value:.14g}") if stepped else value)


def _distribution(override: Override) -> Distribution:
    sweep = override.value()
    try:
        if isinstance(sweep, IntervalSweep):
            kind: Any = IntDistribution if isinstance(sweep.start, int) else FloatDistribution
            return kind(sweep.start, sweep.end, log="log" in sweep.tags)
        if isinstance(sweep, RangeSweep) and not sweep.shuffle:
            return _range(sweep)
        return CategoricalDistribution(list(dict.fromkeys(override.sweep_string_iterator())))
    except (ValueError, ZeroDivisionError) as error:
        raise SweepError(f"Cannot search {override.input_line}: {error}") from error


def _range(sweep: RangeSweep) -> Distribution:
    """The stop is left out, as everywhere in Hydra."""
    start, stop, step = cast("tuple[Any, Any, Any]", (sweep.start, sweep.stop, sweep.step))
    count = math.ceil(round((stop - start) / step, 9))
    if count < 1:
        raise ValueError("the range is empty.")
    low, high = sorted([start, start + (count - 1) * step])
    log = "log" in sweep.tags
    if all(isinstance(number, int) for number in (start, stop, step)):
        return IntDistribution(low, high, log=log, step=abs(step))
    low, high = (float(f"{end:.14g}") for end in (low, high))
    return FloatDistribution(low, high, log=log, step=abs(step))
