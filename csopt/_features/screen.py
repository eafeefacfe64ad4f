"""A quick measure of what a feature tells beyond the columns themselves."""

from typing import Any

import numpy as np
import pandas as pd

from csopt._base.math.link import softmax
from csopt.protocols import Array

_CUTS = np.array([0.04, 0.15, 0.32, 0.5, 0.68, 0.85, 0.96])
_ROWS = 4_000
_MOST_CLASSES = 5
_MOST_COLUMNS = 100
_FEWEST_ROWS_OF_A_CATEGORY = 20
_BLOCK = 32
_DAMPING = 2.0
_BOOSTER = {"max_depth": 3, "max_bin": 32, "lambda": 5, "colsample_bynode": 0.5, "nthread": 1}


def balanced_sample(labels: Array, weights: Array, seed: int) -> Array:
    """Rows for a screen. A rare class is kept whole, and more of the others would add little."""
    labels = _merged(labels)
    counts = np.bincount(labels, weights > 0)
    most = min(_ROWS / len(counts), max(5 * counts[1:].sum(), _ROWS / 4))
    draws = np.random.default_rng(seed).random(len(labels))
    return np.flatnonzero((draws * counts[labels] < most) & (weights > 0))


def as_numbers(cells: pd.Series, labels: Array) -> Array:
    """A category stands for its mean label, unless it is so rare as to give labels away."""
    codes = cells.array.codes.astype(np.intp) + 1
    counts = np.bincount(codes)
    counts = np.where(counts < _FEWEST_ROWS_OF_A_CATEGORY, np.nan, counts)
    return (np.bincount(codes, _merged(labels)) / counts)[codes]


class Screen:
    """The errors that a small booster makes on some rows, and what would explain them."""

    def __init__(self, labels: Array, weights: Array) -> None:
        """Until `rank`, the errors are those of knowing only the class balance."""
        self._labels, self._weights = _merged(labels), weights / weights.mean()
        self._truth = np.eye(max(self._labels.max() + 1, 2))[self._labels]
        # With two classes, one's errors are the other's.
        self._first = int(self._truth.shape[1] == 2)
        self._assess(np.tile(np.log(self._weights @ self._truth + 1), (len(labels), 1)))

    def rank(self, values: Array) -> Array:
        """Fit the booster to `values`, a row a column. Returns the most useful, best first."""
        kept = np.argsort(-self.gains(values), kind="stable")[:_MOST_COLUMNS]
        gains = self._boost(np.nan_to_num(values[kept].T, nan=np.nan))
        return kept[np.argsort(-gains, kind="stable")]

    def gains(self, values: Array) -> Array:
        """For each row of `values`, a chi-squared statistic of the errors over its bins."""
        errors = np.hstack([self._residuals, self._variances]).astype(np.float32)
        gains = []
        for block in np.split(values, range(_BLOCK, len(values), _BLOCK)):
            sides = [block == block, *(block > cut[:, None] for cut in _cuts(block).T)]
            above = [side.astype(np.float32) @ errors for side in sides]
            every = np.broadcast_to(errors.sum(axis=0), above[0].shape)
            residuals, variances = np.split(-np.diff([every, *above], axis=0, append=0), 2, axis=2)
            gains.append((residuals**2 / (variances + _DAMPING)).sum(axis=0).mean(axis=1))
        return np.concatenate(gains)

    def by_chance(self, n_tried: int) -> float:
        """About the largest gain among so many features that tell nothing."""
        return float(self.exceeded_by(0.5 / (n_tried + 5)))

    def exceeded_by(self, shares: Any) -> Any:
        """The gains that these shares of the features which tell nothing exceed."""
        from scipy.special import chdtri

        free = self._truth.shape[1] - 1
        return chdtri(len(_CUTS) * free, shares) / free

    def excess(self, codes: Array) -> float:
        """By how many standard deviations the errors of one code agree more than by chance."""
        found = spread = 0.0
        for residuals, variances in zip(self._residuals.T, self._variances.T, strict=True):
            squares = residuals * residuals
            sums, own, fourths, variance = (
                np.bincount(codes, each) for each in (residuals, squares, squares**2, variances)
            )
            found += (sums**2 - own) @ (1 / (variance + _DAMPING))
            spread += 2 * (own**2 - fourths) @ (variance + _DAMPING) ** -2
        return found / np.sqrt(spread + 1)

    def absorb(self, values: Array) -> None:
        """Learn from one feature, so that others which tell the same gain less."""
        bins = np.where(np.isnan(values), 0, _cuts(values[None])[0].searchsorted(values) + 1)
        inside = np.eye(len(_CUTS) + 2)[bins]
        steps = inside.T @ self._residuals / (inside.T @ self._variances + _DAMPING)
        self._margins[:, self._first :] += steps[bins] / 2
        self._assess(self._margins)

    def _assess(self, margins: Array) -> None:
        proba, weights = softmax(margins), self._weights[:, None]
        residuals = (self._truth - proba) * weights
        # The squares keep a single confident mistake from counting as a discovery.
        variances = (proba * (1 - proba) * weights**2 + residuals**2) / 2
        self._margins = margins
        self._residuals, self._variances = residuals[:, self._first :], variances[:, self._first :]

    def _boost(self, matrix: Array) -> Array:
        """Fit the booster, and return each column's gain."""
        import xgboost as xgb

        many = {"objective": "multi:softprob", "num_class": self._truth.shape[1]}
        params = _BOOSTER | ({"objective": "binary:logistic"} if self._first else many)
        rows = xgb.QuantileDMatrix(
            matrix, self._labels, weight=self._weights, max_bin=params["max_bin"], nthread=1
        )
        n_rounds = 20 if self._first else 10
        booster = xgb.train(params | {"eta": 6 / n_rounds}, rows, n_rounds)
        margins = booster.predict(rows, output_margin=True).astype(float)
        self._assess(np.column_stack([0 * margins, margins]) if self._first else margins)
        gains = booster.get_score(importance_type="total_gain")
        return np.array([gains.get(f"f{at}", 0.0) for at in range(matrix.shape[1])])


def _merged(labels: Array) -> Array:
    """Classes numbered from the commonest, with the rarest of many as one."""
    ranks = np.argsort(-np.bincount(labels), kind="stable").argsort()
    return np.minimum(ranks, _MOST_CLASSES - 1)[labels]


def _cuts(values: Array) -> Array:
    """Rough quantiles of each row of `values`."""
    ordered = np.sort(values[:, :: values.shape[1] // 256 + 1], axis=1)
    present = (ordered == ordered).sum(axis=1, keepdims=True)
    return np.take_along_axis(ordered, (present * _CUTS).astype(int), axis=1)
