"""The expected cost of a soft decision, as a csopt loss."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import entry_points
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from csopt import CsoptError
from csopt.protocols import Choice, Float, Int, Loss

__all__ = ["ExpectedCost"]

Array = NDArray[Any]


@dataclass(frozen=True)
class ExpectedCost:
    """The mean regret of a decision drawn at random, with the cheap decisions favoured.

    A decision's chance is proportional to its expected regret to the power `-sharpness`. The
    loss is flat far from a boundary, so training spends the share `warmup` on cross-entropy.
    """

    sharpness: float = 1.0
    warmup: float = 0.3

    space: ClassVar[Mapping[str, Float | Int | Choice]] = {
        "sharpness": Float(0.5, 8.0, log=True),
        "warmup": Float(0.05, 0.7),
    }
    uses_costs: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if not (isinstance(self.sharpness, int | float) and 0 < self.sharpness < math.inf):
            raise CsoptError(f"sharpness must be a number above 0; got {self.sharpness!r}.")
        if not (isinstance(self.warmup, int | float) and 0 <= self.warmup < 1):
            raise CsoptError(f"warmup must be at least 0 and below 1; got {self.warmup!r}.")

    def value(self, proba: Array, labels: Array, costs: Array) -> Array:
        regrets, _, chances = self._soft_decision(proba, costs)
        return np.einsum("nk,nk->n", chances, regrets[np.arange(len(labels)), labels])

    def gradient(self, proba: Array, labels: Array, costs: Array) -> Array:
        regrets, expected, chances = self._soft_decision(proba, costs)
        own = regrets[np.arange(len(labels)), labels]
        excess = own - np.einsum("nk,nk->n", chances, own)[:, None]
        return -self.sharpness * np.einsum("nk,njk->nj", chances * excess / expected, regrets)

    def curvature(self, proba: Array, costs: Array) -> Array:
        """The true one changes sign at a boundary. This is its expected size, at the most."""
        regrets, expected, chances = self._soft_decision(proba, costs)
        pulls = regrets / expected[:, None, :]
        pulls -= np.einsum("nk,njk->nj", chances, pulls)[:, :, None]
        stake = 2 * self.sharpness**2 * expected.mean(axis=1, keepdims=True)
        return stake * np.einsum("nk,njk,njk->nj", chances, pulls, pulls)

    def at(self, progress: float) -> Loss:
        return _cross_entropy() if progress < self.warmup else replace(self, warmup=0.0)

    def _soft_decision(self, proba: Array, costs: Array) -> tuple[Array, Array, Array]:
        """Regrets, (n, J, K), and each decision's expected regret and chance, (n, K)."""
        regrets = costs - costs.min(axis=-1, keepdims=True)
        regrets = np.broadcast_to(regrets, (len(proba), *costs.shape[-2:]))
        # A decision that is never wrong has no regret, and takes all the chance.
        expected = np.einsum("nj,njk->nk", np.maximum(proba, 1e-60), regrets) + 1e-150
        return regrets, expected, softmax(-self.sharpness * np.log(expected), axis=1)


@cache
def _cross_entropy() -> Loss:
    """The built-in one, which backends know and train fastest."""
    return entry_points(group="csopt.losses")["cross_entropy"].load()()
