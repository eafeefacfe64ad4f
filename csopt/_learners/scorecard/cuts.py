"""The round numbers, or dates, at which a numeric column may be cut."""

import numpy as np

from csopt._data.io.dates import days
from csopt._data.table.numeric import Number
from csopt._learners.scorecard.model import as_feature
from csopt.protocols import Array

_STEPS = np.outer(10.0 ** -np.arange(17), [1, 0.5, 0.2]).ravel()
_DATE_UNITS = ("Y", "M", "D", "h", "15m", "m", "s")


def round_cuts(values: Array, shares: Array, column: Number, most: int) -> Array:
    """In the user's units, rising: the roundest value between each quantile and the next.

    `shares` weigh the rows. Only these cuts are ever tried, so none is rounded after the fact.
    """
    present = ~np.isnan(values)
    marks, inverse = np.unique(values[present], return_inverse=True)
    if len(marks) > most + 1:
        mass = np.bincount(inverse, shares[present])
        # A value that many rows share, such as 0, gets a cut on each side.
        common = np.flatnonzero(mass > 2 * mass.sum() / most)
        sides = np.concatenate([common - 1, common, common + 1]).clip(0, len(marks) - 1)
        mass[common] = 0
        levels = np.linspace(0, mass.sum(), max(most + 1 - len(sides), 0))
        quantiles = np.searchsorted(mass.cumsum(), levels).clip(max=len(marks) - 1)
        marks = marks[np.union1d(sides, quantiles)[: most + 1]]
    return _roundest(marks[:-1], marks[1:], column)


def as_moments(day_numbers: Array) -> Array:
    """The inverse of reading dates as days, to the second."""
    seconds = (day_numbers - days(np.zeros(1, "datetime64[s]"))) * 86_400
    return seconds.round().astype("datetime64[s]")


def _roundest(lows: Array, highs: Array, column: Number) -> Array:
    """For each pair of features, the roundest value above the low and not above the high."""
    exact = highs.astype(float) * column.scale + column.origin
    # float32 may have put a round value, such as 0.7, just below itself.
    tops = exact + np.spacing(abs(highs)).astype(float) * column.scale / 2
    if column.dates:
        floors = [as_moments(tops).astype(f"datetime64[{unit}]") for unit in _DATE_UNITS]
        ladder = np.array([days(floor.astype("datetime64[s]")) for floor in floors])
    else:
        steps = np.outer(_STEPS, 10 ** np.ceil(np.log10(np.maximum(abs(tops), 1e-300))))
        ladder = np.vstack([0 * exact, np.floor(tops / steps) * steps])
    ladder = np.vstack([ladder, exact])
    features = as_feature(ladder, column.origin, column.scale)
    cuts = ladder[((features > lows) & (features <= highs)).argmax(axis=0), np.arange(len(lows))]
    return cuts if column.dates else np.array([float(f"{cut:.15g}") for cut in cuts])
