"""The search over t for one model class: fit, bound, and choose the next t."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np

from csopt._base.errors import CsoptError
from csopt._decide.cone.bounds import cones, parambath_cones, polygon_bound
from csopt._decide.cone.fmeasure import Errors, Totals
from csopt.protocols import History, Step, Strategy

_ROUNDING = 1e-9


@dataclass(frozen=True)
class TSearch:
    """Fits in the order made, all counted on the same rows."""

    totals: Totals
    fits: tuple[tuple[float, Errors], ...] = ()
    epsilon: float | None = None
    """The user's, as a total cost under a(t). A fit that is seen to be worse overrules it."""
    threshold: bool = False
    """Whether a fit is judged at its best threshold."""

    def with_fit(self, t: float, errors: Errors) -> Self:
        return replace(self, fits=(*self.fits, (t, errors)))

    def best(self) -> tuple[int, float, float]:
        """The best fit's position, its F, and the threshold on its scores that gives that F."""
        judged = [
            (errors if self.threshold else Errors(errors.fn, errors.fp)).best_cut(self.totals)
            for _, errors in self.fits
        ]
        at = max(range(len(judged)), key=lambda at: judged[at][0])
        return at, *judged[at]

    def history(self, pending: Sequence[float] = ()) -> History:
        totals = self.totals
        empty = History(totals.positives, totals.negatives, totals.beta, pending=tuple(pending))
        if not self.fits:
            return empty
        seen = np.vstack([errors.profiles() for _, errors in self.fits]).T
        t, fn, fp = np.array([(t, errors.fn, errors.fp) for t, errors in self.fits], dtype=float).T
        witnessed = totals.cost(t, fn, fp) - totals.cost(t[:, None], *seen).min(axis=1)
        epsilon = np.maximum(witnessed, self.epsilon or 0.0)
        columns = np.column_stack([t, fn, fp, totals.f_measure(fn, fp), epsilon])
        steps = tuple(Step(*row) for row in columns.tolist())
        reached = float(totals.f_measure(*seen).max())
        bound = _without_rounding(polygon_bound(totals, steps), reached)
        return replace(empty, steps=steps, reached=reached, bound=bound)

    def next_t(self, strategy: Strategy, pending: Sequence[float] = ()) -> float | None:
        """None once the fits are used up, little is left, or the strategy has no more to try."""
        if len(self.fits) + len(pending) >= strategy.max_fits:
            return None
        history = self.history(pending)
        left = history.bound - self.best()[1] if self.fits else math.inf
        if strategy.tolerance is not None and left <= strategy.tolerance + _ROUNDING:
            return None
        t = strategy.propose(history)
        if t is not None and not 0 < t < 1 + self.totals.beta**2:
            raise ValueError(
                f"The strategy {type(strategy).__name__} proposed t = {t}, "
                "which leaves a mistake without a positive cost."
            )
        return t

    def report(
        self,
        rows: str,
        models: str,
        *,
        estimate: bool = False,
        noise: float | None = None,
        title: str = "F",
        of_f: Callable[[float], float] | None = None,
    ) -> dict[str, Any]:
        """The bound, its advice, its conditions and every fit, as plain JSON.

        `rows` and `models` say in words what the errors were counted on and what was fitted.
        `estimate` means that the models did not train on those rows. A gap in F below `noise` is
        not worth a fit. The measure called `title` is F, or else the rising function `of_f` of it.
        """
        history, shown = self.history(), of_f or float
        fits = [_converted(fit, of_f) if of_f else fit for fit in self._fit_rows(history)]
        # No further t closes the room that the user's epsilon leaves.
        witnessed = replace(self, epsilon=None).history() if self.epsilon else history
        noise = noise_of(self.totals.positives) if noise is None else noise
        history = replace(history, bound=shown(history.bound), reached=shown(history.reached))
        return {
            **advice(witnessed.bound, witnessed.reached, noise, shown),
            "value": history.bound,
            "reached": history.reached,
            "estimate": estimate,
            "informative": history.bound < 1 - _ROUNDING,
            "note": self._sentence(history, rows, models, estimate, title),
            "beta": float(self.totals.beta),
            "positives": self.totals.positives,
            "negatives": self.totals.negatives,
            "best_fit": self.best()[0],
            "fits": fits,
        }

    def _fit_rows(self, history: History) -> list[dict[str, float]]:
        # Every step takes the epsilons of the whole search, so no later fit contradicts its bound.
        rows, reached = [], 0.0
        for count, (step, (_, errors)) in enumerate(zip(history.steps, self.fits, strict=True), 1):
            steps = history.steps[:count]
            reached = max(reached, errors.best_cut(self.totals)[0])
            bounds = {
                "parambath_bound": parambath_cones(self.totals, steps).highest(),
                "cone_bound": cones(self.totals, steps).highest(),
                "polygon_bound": polygon_bound(self.totals, steps),
            }
            rows.append(
                vars(step)
                | {"best_f_measure": reached}
                | {
                    name: _without_rounding(value, history.reached)
                    for name, value in bounds.items()
                }
            )
        return rows

    def _sentence(
        self, history: History, rows: str, models: str, estimate: bool, title: str
    ) -> str:
        if history.reached >= 1 - _ROUNDING:
            return f"The bound says nothing here: a fit made no error on {rows}, so it is 1."
        if history.bound >= 1 - _ROUNDING:
            return (
                f"The bound says nothing here: with this ε, the fits rule out no score on {rows}, "
                f"where the best reached is {history.reached:.3f}."
            )
        claim = (
            f"on {rows}, no {models} exceeds {history.bound:.3f} in {title}; "
            f"the best reached there is {history.reached:.3f}."
        )
        if estimate:
            opening = (
                f"An estimate, not a bound, as the models did not train on these rows: {claim}"
            )
        else:
            opening = claim[0].upper() + claim[1:]
        return (
            f"{opening} {self._premise(history)} "
            "It does not cover other models, and is no guarantee on new data."
        )

    def _premise(self, history: History) -> str:
        if self.epsilon is None:
            return (
                "This assumes that, under the costs of each fit, no such model beats the best "
                "one seen in this search (the witnessed ε)."
            )
        overruled = sum(step.epsilon > self.epsilon + _ROUNDING for step in history.steps)
        premise = (
            f"This assumes that each fit's weighted errors are within your ε = {self.epsilon:g} "
            "of the fewest possible"
        )
        if not overruled:
            return f"{premise}."
        return (
            f"{premise}; the search showed that to be false for {overruled} of "
            f"{len(history.steps)} fits, which take the witnessed ε instead."
        )


def search_t(
    fit_at: Callable[[float], Errors],
    strategy: Strategy,
    totals: Totals,
    *,
    epsilon: float | None = None,
    out_of_time: Callable[[], bool] = lambda: False,
) -> TSearch:
    """Call `fit_at(t)` at least once, and until the strategy is done or the time is up."""
    check_epsilon(epsilon)
    if totals.positives <= 0 or totals.negatives <= 0:
        missing = "positive" if totals.positives <= 0 else "negative"
        raise CsoptError(f"There is no {missing} row to measure F on. Check the positive label.")
    search = TSearch(totals, epsilon=epsilon, threshold=strategy.threshold)
    while (t := search.next_t(strategy)) is not None:
        search = search.with_fit(t, fit_at(t))
        if out_of_time():
            break
    if not search.fits:
        raise ValueError(f"The strategy {type(strategy).__name__} proposed no first t.")
    return search


def noise_of(n_positive: float) -> float:
    """About half the standard error of F."""
    return 0.25 / math.sqrt(max(n_positive, 1))


def advice(
    bound: float, reached: float, noise: float, shown: Callable[[float], float] = float
) -> dict[str, str]:
    """Whether to `stop` or `continue`, as a word and as a sentence."""
    left = shown(bound) - shown(reached)
    if bound - reached > noise:
        summary = f"More values of t are worth trying: they may add up to {left:.3f}."
        return {"advice": "continue", "summary": summary}
    room = "nothing" if left < 5e-4 else f"only {left:.3f}, which is within noise,"
    summary = f"More values of t are not worth trying: the fits leave {room} for them to add."
    return {"advice": "stop", "summary": summary}


def with_advice(report: dict[str, Any]) -> dict[str, Any]:
    """Release 0.1 stored none."""
    return advice(report["value"], report["reached"], noise_of(report["positives"])) | report


def _converted(fit: dict[str, float], of_f: Callable[[float], float]) -> dict[str, float]:
    """A fit with its scores and bounds in another measure. Its own F stays, as t refers to it."""
    fit = fit | {name: of_f(value) for name, value in fit.items() if name.endswith("_bound")}
    best = fit.pop("best_f_measure")
    return fit | {"score": of_f(fit["f_measure"]), "best_score": of_f(best)}


def check_epsilon(epsilon: object) -> None:
    if epsilon is not None and not (isinstance(epsilon, Real) and 0 <= float(epsilon) < math.inf):
        raise CsoptError(
            f"epsilon is a number of weighted errors, 0 or more; got {epsilon!r}. "
            "Leave it out to use the value that the search itself witnesses."
        )


def _without_rounding(bound: float, reached: float) -> float:
    """Forgive rounding alone: a bound that is truly too low must stay visible."""
    return reached if abs(bound - reached) < _ROUNDING else bound
