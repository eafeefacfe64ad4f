"""A measure that may be anybody's code: called with care, and turned into costs."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from csopt._base.errors import CsoptError
from csopt._base.math.costs import regrets
from csopt.protocols import Array

_SLIVER, _NUDGE = 1e-12, 1e-4


@dataclass(frozen=True)
class CheckedMeasure:
    """Takes confusion matrices in the classes' own order, and shows them in `order`."""

    name: str
    function: Any
    order: tuple[int, ...]

    @property
    def has_gradient(self) -> bool:
        return hasattr(self.function, "gradient")

    def __call__(self, confusion: Array) -> float:
        shown = self._shown(confusion)
        value = self._call(self.function, shown)
        if isinstance(value, Real) and math.isnan(value):
            # A class that is absent, or never decided, makes a plain formula divide 0 by 0.
            value = self._call(self.function, shown + _SLIVER * shown.sum())
        if not isinstance(value, Real) or not math.isfinite(value):
            raise self._fault(f"gave {value!r:.80}", shown)
        return float(value)

    def check_varies(self, counts: Array) -> None:
        """Refuse a measure that is the same however rows of these classes are decided."""
        n_classes, rng = len(counts), np.random.default_rng(0)
        right, guesses = np.eye(n_classes), rng.dirichlet(np.ones(n_classes), (3, n_classes))
        ways = [right, np.roll(right, 1, axis=1), right[[0] * n_classes], *guesses]
        values = [self(counts[:, None] * way) for way in ways]
        if np.ptp(values) <= _SLIVER * abs(values[0]):
            raise CsoptError(
                f"The measure {self.name!r} gives {values[0]:g} whether the rows are decided "
                "rightly, wrongly or at random, so it cannot choose a model. Check its formula; "
                "it takes one array of weighted counts, [true][decision]."
            )

    def implied_costs(self, confusion: Array) -> Array:
        """What each mistake takes off the measure at this matrix; 1 a row on average, or all 0."""
        real = confusion.sum(axis=1) + _SLIVER * confusion.sum()
        inside = confusion + _NUDGE * real[:, None] / len(real)
        slopes = np.empty_like(inside)
        if self.has_gradient:
            shown = self._shown(inside)
            slopes[np.ix_(self.order, self.order)] = self._call(self.function.gradient, shown)
            if not np.isfinite(slopes).all():
                raise self._fault("has a gradient that is not finite", shown)
        else:
            now = self(inside)
            for cell in np.ndindex(inside.shape):
                moved, step = inside.copy(), _NUDGE * real[cell[0]]
                moved[cell] += step
                slopes[cell] = (self(moved) - now) / step
        costs = regrets(-slopes)
        return costs / (np.average(costs.mean(axis=1), weights=real) or 1.0)

    def _shown(self, confusion: Array) -> Array:
        return confusion.take(self.order, axis=0).take(self.order, axis=1)

    def _call(self, function: Any, confusion: Array) -> Any:
        try:
            with np.errstate(all="ignore"):
                value = function(confusion.copy())
        except Exception as error:
            raise self._fault(f"failed ({type(error).__name__}: {error})", confusion) from error
        return value[()] if isinstance(value, np.ndarray) else value

    def _fault(self, what: str, confusion: Array) -> CsoptError:
        cells = f" {confusion.round(1).tolist()}" if len(confusion) <= 4 else ""
        return CsoptError(
            f"The measure {self.name!r} {what} for the confusion matrix{cells or ' of a fit'}. "
            "A measure takes one array of weighted counts, [true][decision], in which any cell "
            "may be 0, and returns one finite number."
        )
