"""The Bregman loss and cross-entropy: the references that fast kernels are tested against."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from csopt._base.errors import CsoptError
from csopt._base.math.costs import expected_costs, of_true_class, regrets
from csopt.protocols import Array, Float, Loss, Params, Space

# Below R = 2 the curvature grows without limit as a probability vanishes.
SMALLEST_PROBABILITY = 1e-60
_FIRST_R = 2.0
_LARGEST_STEP_IN_R = 4.0


@dataclass(frozen=True)
class CrossEntropy:
    """The log loss. It learns probabilities everywhere and leaves costs to the decision."""

    space: ClassVar[Space] = {}
    uses_costs: ClassVar[bool] = False

    def value(self, proba: Array, labels: Array, costs: Array) -> Array:
        return -np.log(_floored(proba[np.arange(len(labels)), labels]))

    def gradient(self, proba: Array, labels: Array, costs: Array) -> Array:
        return 1.0 - np.eye(proba.shape[1])[labels] / _floored(proba)

    def curvature(self, proba: Array, costs: Array) -> Array:
        return np.maximum(1.0 / _floored(proba) - 1.0, 0.0)

    def at(self, progress: float) -> Loss:
        return self


@dataclass(frozen=True)
class Bregman:
    """The loss of Santos-Rodríguez et al. (2009), which closes in on the boundary as R grows.

    Its gradient vanishes far from a boundary, so training spends the share `warmup` on
    cross-entropy, then the share `ramp` of what is left on raising R from 2.
    """

    R: float = 8.0
    warmup: float = 0.3
    ramp: float = 0.5

    space: ClassVar[Space] = {
        "R": Float(1.25, 256.0, log=True, origin=1.0),
        "warmup": Float(0.05, 0.7),
        "ramp": Float(0.1, 0.9),
    }
    starts: ClassVar[Sequence[Params]] = ({"R": 32.0}, {"R": 2.0})
    branches: ClassVar[Sequence[Params]] = (
        {"R": 2.0, "warmup": 0.7},
        {"R": 8.0, "warmup": 0.6, "ramp": 0.2},
        {"R": 32.0, "warmup": 0.7, "ramp": 0.3},
        {"R": 128.0, "warmup": 0.7, "ramp": 0.5},
    )
    """Settings that leave a cross-entropy fit late, and each pass through the R before."""
    uses_costs: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if not (isinstance(self.R, int | float | np.number) and 1 < self.R < math.inf):
            raise CsoptError(f"R must be a number greater than 1, such as 2 or 8; got {self.R!r}.")
        for name in ("warmup", "ramp"):
            if not 0 <= getattr(self, name) < 1:
                raise CsoptError(
                    f"{name} is a share of training, from 0 up to but not including 1; "
                    f"got {getattr(self, name)!r}."
                )

    def value(self, proba: Array, labels: Array, costs: Array) -> Array:
        gain = gains(costs)
        norm, focus, inverse = self._terms(proba, gain)
        own = of_true_class(gain, labels)
        reached = norm * np.einsum("nk,nk,nk->n", focus, own, inverse)
        return np.maximum(_norm_and_focus(own, self.R)[0] - reached, 0.0)

    def gradient(self, proba: Array, labels: Array, costs: Array) -> Array:
        if _are_many(costs):
            gain = gains(costs)
            norm, focus, inverse = self._terms(proba, gain)
            own = gain[labels] * inverse
            own -= (focus * own).sum(axis=1, keepdims=True)
            return (1 - self.R) * norm[:, None] * ((focus * own * inverse) @ gain.T)
        weight, spread = self._spread(proba, costs)
        return -np.einsum("nk,njk->nj", weight * spread[np.arange(len(labels)), labels], spread)

    def curvature(self, proba: Array, costs: Array) -> Array:
        if _are_many(costs):
            gain = gains(costs)
            norm, focus, inverse = self._terms(proba, gain)
            variance = (focus * inverse**2) @ (gain**2).T - ((focus * inverse) @ gain.T) ** 2
            return (self.R - 1) * norm[:, None] * variance.clip(0)
        weight, spread = self._spread(proba, costs)
        return np.einsum("nk,njk,njk->nj", weight, spread, spread)

    def sensitivity(self, proba: Array, costs: Array, direction: Array) -> Array:
        """How fast the expected loss bends as the estimate leaves `proba` along `direction`."""
        weight, spread = self._spread(proba, costs)
        return np.einsum("nk,nk->n", weight, np.einsum("j,njk->nk", direction, spread) ** 2)

    def at(self, progress: float) -> Loss:
        if progress < self.warmup:
            return CrossEntropy()
        n_steps = math.ceil(math.log(self.R / _FIRST_R, _LARGEST_STEP_IN_R))
        since_warmup = (progress - self.warmup) / (1 - self.warmup)
        if n_steps <= 0 or since_warmup >= self.ramp:
            return Bregman(self.R, 0.0, 0.0)
        share = math.floor(n_steps * since_warmup / self.ramp) / n_steps
        # Rounded, so that the way to R = 128 passes through exactly 8 and 32.
        return Bregman(round(_FIRST_R * (self.R / _FIRST_R) ** share, 12), 0.0, 0.0)

    def _terms(self, proba: Array, gain: Array) -> tuple[Array, Array, Array]:
        """The R-norm of the expected gains z, each decision's share of z**R, and 1 / z."""
        expected = expected_costs(_floored(proba), gain)
        inverse = np.divide(1.0, expected, out=np.zeros_like(expected), where=expected > 0)
        return *_norm_and_focus(expected, self.R), inverse

    def _spread(self, proba: Array, costs: Array) -> tuple[Array, Array]:
        """Factors of the Hessian: `H[i, j] = sum(weight * spread[i] * spread[j])`."""
        gain = gains(costs)
        norm, focus, inverse = self._terms(proba, gain)
        ratios = gain * inverse[:, None, :]
        spread = ratios - np.einsum("njk,nk->nj", ratios, focus)[:, :, None]
        return (self.R - 1) * norm[:, None] * focus, spread


def gains(costs: Array) -> Array:
    """Regrets turned upside down. One maximum serves a whole matrix, or the boundary moves."""
    regret = regrets(costs)
    return regret.max(axis=(-2, -1), keepdims=True) - regret


def _are_many(costs: Array) -> bool:
    """Whether a matrix for each row would be too large. Products are a little less exact."""
    return costs.ndim == 2 and costs.size > 256


def _floored(proba: Array) -> Array:
    return np.maximum(proba, SMALLEST_PROBABILITY, dtype=float)


def _norm_and_focus(values: Array, R: float) -> tuple[Array, Array]:
    # Dividing by the largest first keeps the power from overflowing.
    largest = values.max(axis=1, keepdims=True)
    powers = np.divide(values, largest, out=np.ones_like(values), where=largest > 0) ** R
    total = powers.sum(axis=1, keepdims=True)
    return (largest * total ** (1 / R))[:, 0], powers / total
