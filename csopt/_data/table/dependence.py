"""Whether rows that are close in time, or share a key, are alike beyond what the features say.

A quick additive model is fitted to the labels. With independent rows its errors are unrelated, so
errors that go together within a period or a key show what a random split would give away.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from csopt._base.math.costs import best_constant, cheapest, costs_of_rows, of_true_class, paid
from csopt.protocols import Array

MOST_ROWS = 50_000
_MOST_CELLS, _MOST_CLASSES, _MOST_COLUMNS = 6_000_000, 4, 100
_KNOTS, _COMMON_SHARE, _PENALTY = (0.25, 0.5, 0.75), 0.02, 10.0
_PERIODS, _RARE_ROWS_A_PERIOD = (3, 12, 48, 192), 5
_RISK, _ERRORS = 1e-3, 3.0
# What goes together must be this share of all that can be explained, to matter.
_MATERIAL_DRIFT, _MATERIAL_KEY = 0.03, 0.1
_LOST_GAIN = 0.25


@dataclass(frozen=True)
class QuickModel:
    design: Array
    slopes: Array
    """The columns of `design` whose effect is watched for a change: one or a few for a feature."""
    truth: Array
    """A centred indicator of each of the commonest classes."""
    errors: Array
    n_rare: int
    """The rows outside the commonest class, which limit what can be told."""

    @classmethod
    def fit(cls, features: pd.DataFrame, labels: Array, without: Collection[str]) -> Self:
        counts = np.bincount(labels)
        classes = np.argsort(-counts)[: 1 if np.count_nonzero(counts) < 3 else _MOST_CLASSES]
        truth = (labels[:, None] == classes) - counts[classes] / len(labels)
        room = min(_MOST_COLUMNS, _MOST_CELLS // (4 * len(labels)))
        names = [name for name in features if name not in without][:room]
        design, slopes = _design([features[name] for name in names], len(labels))
        errors = truth - design @ _ridge(design, truth)
        return cls(design, slopes, truth, errors, int(len(labels) - counts.max()))

    def drifts_along(self, times: Array) -> bool:
        """Whether the classes' rates, or the features' effects, differ from period to period."""
        if not self.errors.any():
            return False
        order = np.argsort(times, kind="stable")
        errors, times = self.errors[order], times[order]
        watched = self.design[np.ix_(order, self.slopes)]
        for n_periods in _PERIODS:
            if self.n_rare < n_periods * _RARE_ROWS_A_PERIOD:
                break
            cuts = times[np.arange(n_periods) * len(times) // n_periods]
            starts = np.unique(np.searchsorted(times, cuts))
            moved = _between_periods(errors, starts, _RISK / errors.shape[1]).sum()
            # A change of effect takes more rows to tell than a change of rate.
            if self.n_rare >= 6 * n_periods * _RARE_ROWS_A_PERIOD and watched.size:
                risk = _RISK / 10 / (watched.shape[1] * errors.shape[1])
                for error in errors.T.astype(np.float32):
                    moved += _between_periods(watched * error[:, None], starts, risk).sum()
            if self._share(moved) > _MATERIAL_DRIFT:
                return True
        return False

    def fades_along(self, times: Array) -> bool:
        """Whether a model of the earlier rows gains clearly less on the latest third than a model
        of all rows does on rows at random.
        """
        late = times > np.quantile(times, 2 / 3)
        if not late.any():
            return False
        at_random = np.random.default_rng(0).permutation(late)
        forward, mixed = self._gain_on(late), self._gain_on(at_random)
        error = np.sqrt((forward.var() + mixed.var()) / len(mixed))
        lost = mixed.mean() - forward.mean()
        return bool(mixed.mean() > 0 and lost > max(_LOST_GAIN * mixed.mean(), _ERRORS * error))

    def grows_along(self, times: Array, labels: Array, costs: Array) -> bool:
        """Whether the class rates move steadily, and so that a model that knows the time saves
        clearly more on the latest third than on rows at random. A random split then understates.
        """
        quarters = np.array_split(self.errors[np.argsort(times, kind="stable"), 0], 4)
        is_steady = abs(np.sign(np.diff([each.mean() for each in quarters])).sum()) == 3
        if not is_steady or not (late := times > np.quantile(times, 2 / 3)).any():
            return False
        at_random = np.random.default_rng(0).permutation(late)
        forward, mixed = (self._saving_on(x, times, labels, costs) for x in (late, at_random))
        error = np.sqrt((forward.var() + mixed.var()) / len(mixed))
        return bool(forward.mean() - mixed.mean() > 2 * error)

    def likeness(self, keys: Array, *, ordered: bool) -> float:
        """The share of what can be explained that only the key explains; 0 if it may be chance.

        `keys` count from 0, with -1 for none. If they are `ordered` they may be a quantity, so
        what a value shares with the next does not count.
        """
        errors, keys = self.errors[keys >= 0], keys[keys >= 0]
        sizes = np.bincount(keys)
        sums = np.column_stack([np.bincount(keys, error) for error in errors.T])
        squares = np.bincount(keys, (errors**2).sum(axis=1))
        # Each row's error times the mean error of the key's other rows, summed by key.
        shared = ((sums**2).sum(axis=1) - squares) / (sizes - 1).clip(1)
        if ordered:
            next_means = np.roll(sums / sizes.clip(1)[:, None], 1, axis=0)
            shared -= (sums * next_means).sum(axis=1) * (sizes > 1)
        if shared.sum() <= _ERRORS * np.sqrt(shared @ shared):
            return 0.0
        share = self._share(shared.sum() / sizes[sizes > 1].sum())
        return share if share > _MATERIAL_KEY else 0.0

    def _share(self, variance: float) -> float:
        explained = self.truth.var(axis=0).sum() - self.errors.var(axis=0).sum()
        return float(variance / (variance + max(explained, 0) + 1e-12))

    def _gain_on(self, held: Array) -> Array:
        """How much less each row's squared error is than under the other rows' class rates."""
        design = self.design - self.design[~held].mean(axis=0)
        truth = self.truth - self.truth[~held].mean(axis=0)
        errors = truth[held] - design[held] @ _ridge(design[~held], truth[~held])
        return (truth[held] ** 2 - errors**2).sum(axis=1)

    def _saving_on(self, held: Array, times: Array, labels: Array, costs: Array) -> Array:
        """What each row saves against the other rows' best constant decision."""
        starts = np.quantile(times[~held], np.linspace(0, 1, _PERIODS[1], endpoint=False)[1:])
        design = np.column_stack([self.design, 2.0 * (times[:, None] > starts)])
        design -= design[~held].mean(axis=0)
        truth = np.eye(costs.shape[-2])[labels[~held]]
        proba = truth.mean(axis=0) + design[held] @ _ridge(design[~held], truth)
        constant = best_constant(labels[~held], costs_of_rows(costs, ~held))
        prices = costs_of_rows(costs, held)
        unaided = of_true_class(prices, labels[held])[:, constant]
        return unaided - paid(labels[held], cheapest(proba, prices), prices)


def _design(columns: list[pd.Series], n_rows: int) -> tuple[Array, Array]:
    """Standardised: a number's rank with a few bends, and a mark for each common category."""
    straight: list[Array] = []
    bends: list[Array] = []
    for cells in columns:
        if isinstance(cells.dtype, pd.CategoricalDtype):
            codes = cells.array.codes + 1
            shares = np.bincount(codes) / n_rows
            for code in np.flatnonzero(shares >= _COMMON_SHARE)[:12]:
                (straight if 0.1 < shares[code] < 0.9 else bends).append(codes == code)
        else:
            ranks = cells.rank(pct=True).fillna(0.5).to_numpy(np.float32)
            is_varied = np.mean(ranks == np.median(ranks)) < 0.9
            (straight if is_varied else bends).append(ranks)
            bends += [np.maximum(ranks, knot) for knot in _KNOTS]
            bends += [cells.isna().to_numpy()] if cells.hasnans else []
    design = np.array([*straight, *bends], np.float32).reshape(-1, n_rows).T
    design -= design.mean(axis=0, dtype=float)
    design /= design.std(axis=0) + 1e-4
    return design, np.arange(len(straight))


def _ridge(design: Array, truth: Array) -> Array:
    penalty = (_PENALTY + design.shape[1] + len(design) / 1_000) * np.eye(design.shape[1])
    moments = design.T @ truth.astype(np.float32)
    return np.linalg.solve(design.T @ design + penalty, moments).astype(np.float32)


def _between_periods(values: Array, starts: Array, risk: float) -> Array:
    """For each column, the variance of the periods' true means; 0 unless an F test is sure."""
    n_rows, freedom = len(values), len(starts) - 1
    if not freedom:
        return np.zeros(1)
    values = values - values.mean(axis=0)
    sizes = np.diff(starts, append=n_rows)[:, None]
    between = (np.add.reduceat(values, starts) ** 2 / sizes).sum(axis=0)
    noise = ((values**2).sum(axis=0) - between).clip(1e-9) / (n_rows - freedom - 1)
    is_sure = fdtrc(freedom, n_rows - freedom - 1, between / freedom / noise) < risk
    return is_sure * (between - freedom * noise) / n_rows
