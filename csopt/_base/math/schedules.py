"""Learning-rate schedules, as multiples of the first rate."""

import numpy as np

from csopt._base.errors import CsoptError, choices_hint
from csopt.protocols import Array

SCHEDULES = ("inverse", "constant", "cosine", "exponential", "linear")


def rate_factors(schedule: str, progress: Array, half_life: float) -> Array:
    """The rate at each share of training done, from 0 to 1.

    `inverse` is the Bregman paper's 1 / (1 + k / k0). It and `exponential` halve the rate at
    the share `half_life`; `cosine` and `linear` fall to a hundredth at the end.
    """
    match schedule:
        case "inverse":
            return 1 / (1 + progress / half_life)
        case "constant":
            return np.ones_like(progress, dtype=float)
        case "cosine":
            return 0.01 + 0.99 * (1 + np.cos(np.pi * progress)) / 2
        case "exponential":
            return 0.5 ** (progress / half_life)
        case "linear":
            return 1 - 0.99 * progress
    raise CsoptError(f"There is no schedule {schedule!r}. {choices_hint(schedule, SCHEDULES)}")
