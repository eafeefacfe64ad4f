"""What a booster hands to an objective, and what the objective remembers between rounds."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from csopt._base.errors import CsoptError
from csopt._base.math.link import loss_scale
from csopt._boosters.prices import Prices
from csopt._learners.derivatives import Derivatives
from csopt.protocols import Array, Loss

_ROWS_FOR_SCALE = 10_000


@dataclass(frozen=True)
class Call:
    """The arguments of a call, from a native API or from a scikit-learn wrapper."""

    margins: Array
    labels: Array
    weights: Array | None
    data: Any
    """The DMatrix or Dataset, which the wrappers do not pass on."""

    @classmethod
    def read(cls, first: Any, second: Any, weights: Any) -> Self:
        data = second if hasattr(second, "get_label") else None
        margins, labels = (second, first) if data is None else (first, data.get_label())
        weights = weights if data is None else data.get_weight()
        weights = np.asarray(weights) if weights is not None and len(weights) else None
        return cls(np.asarray(margins), np.asarray(labels), weights, data)


class Library(ABC):
    """How a boosting library holds rows and margins, which objective and metric both go by."""

    _prices: Prices

    @abstractmethod
    def _row_numbers(self, data: Any) -> Array | None:
        """Which of the objective's rows `data` holds, if it says."""

    @abstractmethod
    def _report(self, name: str, value: float, *, native: bool) -> Any:
        """A metric's result in the form that the library expects."""

    def _total(self, values: Array) -> Array:
        """The sum over all the workers of a training."""
        return values

    def _shaped(self, margins: Array, n_rows: int) -> Array:
        n_classes = len(self._prices.classes)
        if margins.shape == (n_rows, 1):
            margins = margins[:, 0]
        if not n_rows and n_classes > 2:
            return np.empty((0, n_classes))
        if margins.shape != (n_rows, n_classes) and (margins.shape, n_classes) != ((n_rows,), 2):
            raise CsoptError(
                f"The costs are for {n_classes} classes, but the margins of {n_rows:,} rows have "
                f"shape {margins.shape}. Train with the objective's params(), which set num_class, "
                "and with one row of costs for each class."
            )
        return margins


@dataclass(frozen=True)
class Recipe:
    """The loss, the rounds over which it goes through its stages, and `Derivatives`' options."""

    loss: Loss
    ramp: int
    anchor: float = 0.0
    damping: float = 1.0
    bounded: bool = True

    def at(self, index: int) -> Loss:
        return self.loss.at(min(index / self.ramp, 1.0) if self.ramp else 1.0)

    def rise(self) -> int:
        """The rounds before the first one with the final loss."""
        final = self.at(self.ramp)
        return next((index for index in range(self.ramp) if self.at(index) == final), self.ramp)


class TrainingState:
    """Boosters tell an objective neither the round nor that a new fit has begun.

    So the calls are counted, and margins that are the same for all rows mark a new start.
    A fit that begins from other margins has been warmed up already.
    """

    def __init__(
        self,
        recipe: Recipe,
        labels: Array,
        costs: Array,
        weights: Array | None,
        numbers: Array | None,
        library: Library,
        taught: Array | None = None,
    ) -> None:
        """`numbers` are the rows' places among those of all workers.

        With `taught` probabilities to learn, the labels only set the scale of the loss.
        """
        self._recipe, self._total = recipe, library._total
        self._targets = labels if taught is None else taught
        self._costs, self._weights = costs, weights
        counts = self._total(np.append(np.bincount(labels, minlength=costs.shape[-2]), 1))
        self._n_rows, self._is_alone = int(counts[:-1].sum()), counts[-1] == 1
        self._sample = _sample(labels, costs, weights, numbers, counts[:-1].astype(np.intp))
        self._round: int | None = None
        self._stage: tuple[Loss, float, int] | None = None

    def derivatives(self, margins: Array, damping: float) -> tuple[Array, Array]:
        recipe = self._recipe
        if self._round is None:
            is_warm = self._total(np.array([float(_vary(margins))]))[0] > 0
            self._round = recipe.ramp if is_warm else 0
        # One worker's rows may all share a leaf, and it must stay in step with the others.
        elif self._is_alone and not _vary(margins):
            self._round = 0
        loss = recipe.at(self._round)
        self._round += 1
        if self._stage != (loss, damping, margins.ndim):
            self._stage = (loss, damping, margins.ndim)
            self._derivatives = Derivatives(
                loss,
                self._targets,
                self._costs,
                self._weights,
                scale=loss_scale(loss, *self._sample, self._total),
                anchor=recipe.anchor,
                damping=recipe.damping * damping,
                bounded=recipe.bounded,
                n_rows=self._n_rows,
                log_odds=margins.ndim == 1,
            )
        return self._derivatives(margins)


def _sample(
    labels: Array, costs: Array, weights: Array | None, numbers: Array | None, counts: Array
) -> tuple[Array, Array, Array | None]:
    """Enough rows of each class to scale the loss by: the same, however workers share them."""
    if costs.ndim == 2:
        return np.arange(len(counts)), costs, np.bincount(labels, weights, len(counts))
    strides = (counts // _ROWS_FOR_SCALE + 1)[labels]
    rows = np.flatnonzero((np.arange(len(labels)) if numbers is None else numbers) % strides == 0)
    shares = strides[rows] * (1.0 if weights is None else weights[rows])
    return labels[rows], np.asfortranarray(costs[rows]), shares


def _vary(margins: Array) -> bool:
    return bool((margins[:64] != margins[:1]).any() or (margins != margins[:1]).any())
