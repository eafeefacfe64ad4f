"""What a booster hands to an objective, and what the objective remembers between rounds."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from csopt._learners import Derivatives
from csopt._math import costs_of_rows, regrets
from csopt.protocols import Array, Loss

Total: TypeAlias = Callable[[Array], Array]
"""Adds an array up over all the workers of a training, or returns it if there is only one."""

_BLOCK_ROWS = 16_384


@dataclass(frozen=True)
class Call:
    """The arguments of a call, from a native API or from a scikit-learn wrapper."""

    margins: Array
    labels: Array
    weights: Array | None
    data: Any
    """The DMatrix or Dataset, which the wrappers do not pass on."""

    @classmethod
    def read(cls, first: Any, second: Any, weights: Any) -> Call:
        data = second if hasattr(second, "get_label") else None
        margins, labels = (second, first) if data is None else (first, data.get_label())
        weights = weights if data is None else data.get_weight()
        weights = np.asarray(weights) if weights is not None and len(weights) else None
        return cls(np.asarray(margins), np.asarray(labels), weights, data)


@dataclass(frozen=True)
class Recipe:
    """The loss, the rounds over which it goes through its stages, and `Derivatives`' options."""

    loss: Loss
    ramp: int
    anchor: float = 0.0
    damping: float = 1.0


class Training:
    """Boosters tell an objective neither the round nor that a new fit has begun.

    So the calls are counted, and margins that are the same for all rows mark a new start.
    A fit that begins from other margins has been warmed up already.
    """

    def __init__(
        self, recipe: Recipe, labels: Array, costs: Array, weights: Array | None, total: Total
    ) -> None:
        self._recipe, self._total = recipe, total
        self._labels, self._costs, self._weights = labels, np.asfortranarray(costs), weights
        n_rows, n_workers = total(np.array([len(labels), 1]))
        self._n_rows, self._is_alone = int(n_rows), n_workers == 1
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
        loss = recipe.loss.at(min(self._round / recipe.ramp, 1.0) if recipe.ramp else 1.0)
        self._round += 1
        if self._stage != (loss, damping, margins.ndim):
            self._stage = (loss, damping, margins.ndim)
            self._derivatives = Derivatives(
                loss,
                self._labels,
                self._costs,
                self._weights,
                scale=self._scale(loss),
                anchor=recipe.anchor,
                damping=recipe.damping * damping,
                n_rows=self._n_rows,
                log_odds=margins.ndim == 1,
            )
        return self._derivatives(margins)

    def _scale(self, loss: Loss) -> float:
        """`link.loss_scale` from sums, so that it does not depend on how rows are shared out."""
        if not loss.uses_costs:
            return 1.0
        labels, costs, n_classes = self._labels, self._costs, self._costs.shape[-2]
        weights = np.ones(len(labels)) if self._weights is None else self._weights.astype(float)
        by_class = np.bincount(labels, weights, minlength=n_classes).astype(float)
        totals = self._total(by_class)
        if not totals.sum() > 0:
            return 1.0
        priors = np.maximum(totals / totals.sum(), 1e-9)
        if costs.ndim == 2:
            labels, weights = np.arange(n_classes), by_class
        sums = np.zeros(2)
        for start in range(0, len(labels), _BLOCK_ROWS):
            rows = slice(start, start + _BLOCK_ROWS)
            own = costs_of_rows(costs, rows)
            proba = np.tile(priors[:, None], len(labels[rows])).T
            sums[0] += weights[rows] @ loss.value(proba, labels[rows], own)
            sums[1] += (weights[rows] * regrets(own).max(axis=(-2, -1))).sum()
        at_priors, regret = self._total(sums) / totals.sum()
        # Where one decision is always right the loss at the priors is nil.
        at_priors = max(at_priors, 1e-4 * regret)
        return float(-priors @ np.log(priors) / at_priors) if at_priors > 0 else 1.0


def _vary(margins: Array) -> bool:
    return bool((margins[:64] != margins[:1]).any() or (margins != margins[:1]).any())
