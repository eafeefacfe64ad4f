"""Several models' probabilities made into one."""

from collections.abc import Sequence

import numpy as np

from csopt._base.math.stacking import fit_stack
from csopt.protocols import Array


def pool(each: Sequence[Array], shares: Array) -> Array:
    """Margins: the weighted sum of the log-probabilities."""
    return np.tensordot(shares, np.log(each), 1)


def fit_shares(each: Sequence[Array], labels: Array, weights: Array | None) -> Array:
    """Shares for `pool`, none negative, from probabilities on rows the models did not train on."""
    even = np.full(len(each), 1 / len(each))
    shares, _ = fit_stack(
        np.ascontiguousarray(np.log(each).transpose(0, 2, 1)),
        labels,
        weights,
        centre=even,
        precision=30.0 * np.eye(len(each)),
        bias_precision=10.0,
    )
    return shares if shares.any() else even
