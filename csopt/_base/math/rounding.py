"""Round bounds for amounts, so that a stored bound is not one row's own value."""

from typing import Any

import numpy as np


def rounded_down(values: Any, digits: int = 2) -> Any:
    """The greatest numbers of so many significant digits that do not exceed `values`."""
    values = np.asarray(values, dtype=float)
    sizes = np.where(values == 0, 1.0, abs(values))
    step = 10.0 ** (np.floor(np.log10(sizes)) + 1 - digits)
    return np.minimum(np.floor(np.round(values / step, 6)) * step, values)


def rounded_up(values: Any, digits: int = 2) -> Any:
    return 0.0 - rounded_down(np.negative(values), digits)
