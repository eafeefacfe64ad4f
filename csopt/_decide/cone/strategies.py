"""Ways to choose the next t. Each reads only the history, so a search resumes for free."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from csopt._base.errors import CsoptError, choices_hint
from csopt._base.registry import component
from csopt._decide.cone.bounds import cones
from csopt._decide.cone.fmeasure import Totals
from csopt.protocols import History, Strategy

# Costs closer than this train the same model.
_NARROWEST_GAP = 1e-4
_ROUNDING = 1e-9


@dataclass(frozen=True)
class _StrategySettings:
    max_fits: int = 19
    tolerance: float | None = 1e-3
    threshold: bool = False


@dataclass(frozen=True)
class Cone(_StrategySettings):
    """CONE (Bascol et al., 2019): halve the gap in which the cones leave the most room."""

    def propose(self, history: History) -> float | None:
        return _most_room(history)


@dataclass(frozen=True)
class ConeThreshold(Cone):
    """CONE, with each fit judged at its best threshold."""

    threshold: bool = True


@dataclass(frozen=True)
class Dinkelbach(_StrategySettings):
    """Dinkelbach's iteration: fit at the best F so far, and explore as CONE once that is taken."""

    def propose(self, history: History) -> float | None:
        if _NARROWEST_GAP < history.reached < 1 and _is_free(history.reached, history):
            return history.reached
        return _most_room(history)


@dataclass(frozen=True)
class Grid(_StrategySettings):
    """Evenly spaced t (Parambath et al., 2014), coarse ones first in case the search is cut off."""

    def propose(self, history: History) -> float | None:
        points = np.arange(1, self.max_fits + 1) / (self.max_fits + 1)
        room = np.abs(points[:, None] - [0.0, 1.0, *history.taken]).min(axis=1).round(12)
        return float(points[room.argmax()]) if room.max() > _ROUNDING else None


@dataclass(frozen=True)
class Bisection(_StrategySettings):
    """Narasimhan et al. (2015): a fit whose F reaches its t shows that the best t is higher."""

    def propose(self, history: History) -> float | None:
        low, high = 0.0, 1.0
        for step in history.steps:
            if low < step.t < high:
                low, high = (step.t, high) if step.f_measure >= step.t else (low, step.t)
        return widest_middle(low, high, history.taken)


@dataclass(frozen=True)
class Threshold(_StrategySettings):
    """Koyejo et al. (2014): one fit with even costs, then the best threshold on its scores."""

    max_fits: int = 1
    threshold: bool = True

    def propose(self, history: History) -> float | None:
        return None if history.taken else (1 + history.beta**2) / 2


@dataclass(frozen=True)
class Imbalance(_StrategySettings):
    """One fit in which the positive rows together weigh as much as the negative ones."""

    max_fits: int = 1

    def propose(self, history: History) -> float | None:
        share = history.positives / (history.positives + history.negatives)
        return None if history.taken else (1 + history.beta**2) * share


@dataclass(frozen=True)
class Auto(Dinkelbach):
    """Even costs first, then Dinkelbach's iteration; each fit is judged at its best threshold.

    The iteration only lowers t from there, and heavy class weights can spoil a learner's ranking.
    """

    threshold: bool = True

    def propose(self, history: History) -> float | None:
        return super().propose(history) if history.taken else (1 + history.beta**2) / 2


def load_strategy(name: str, settings: Mapping[str, Any] | None = None) -> Strategy:
    """The strategy registered under `name`, with its settings checked."""
    kind = Auto if name == "auto" else component("strategy", name)
    known = [field.name for field in fields(kind)]
    for key in settings or {}:
        if key not in known:
            raise CsoptError(
                f"The strategy {name!r} has no setting {key!r}. {choices_hint(key, known)}"
            )
    strategy = kind(**(settings or {}))
    most, tolerance = strategy.max_fits, strategy.tolerance
    if isinstance(most, bool) or not isinstance(most, Integral) or most < 1:
        raise CsoptError(f"max_fits must be a whole number, 1 or more; got {most!r}.")
    if tolerance is not None and not (isinstance(tolerance, Real) and 0 <= float(tolerance) < 1):
        raise CsoptError(
            "tolerance is a gap in F from 0 up to 1, such as 0.001, or null never to stop early; "
            f"got {tolerance!r}."
        )
    if not isinstance(strategy.threshold, bool):
        raise CsoptError(f"threshold must be true or false; got {strategy.threshold!r}.")
    return strategy


def widest_middle(low: float, high: float, taken: Sequence[float]) -> float | None:
    """The middle of the widest stretch from `low` to `high` that holds no taken t."""
    edges = np.array([low, *sorted(t for t in taken if low < t < high), high])
    at = np.diff(edges).argmax()
    return float(edges[at : at + 2].mean()) if edges[at + 1] - edges[at] > _NARROWEST_GAP else None


def _is_free(t: float, history: History) -> bool:
    return all(abs(t - taken) > _ROUNDING for taken in history.taken)


def _most_room(history: History) -> float | None:
    if not history.steps:
        return widest_middle(0.0, 1.0, history.pending)
    # The paper steers as if every fit were exact. A pending fit is expected to match the best.
    steps = [replace(step, epsilon=0.0) for step in history.steps]
    best = max(steps, key=lambda step: step.f_measure)
    steps += [replace(best, t=t) for t in history.pending]
    peaks = cones(Totals(history.positives, history.negatives, history.beta), steps).peaks()
    gaps = peaks.high - peaks.low
    order = np.lexsort((-gaps, -peaks.width.round(9), -peaks.height.round(9)))
    order = order[gaps[order] > _NARROWEST_GAP]
    return float(peaks.low[order[0]] + gaps[order[0]] / 2) if len(order) else None
