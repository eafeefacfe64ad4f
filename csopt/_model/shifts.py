"""How one column has changed since training.

An alert needs a difference that is beyond chance, allowing for every test that is made, and large
enough to matter. The first keeps small files quiet, and the second large ones.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import scipy

from csopt._data.table.bands import MISSING, OTHERS, moment_in_words
from csopt._data.table.columns import Column, Text
from csopt._model.profile import Histogram
from csopt.protocols import Array

LEAST_CHANGE = 0.2
_LEAST_SHIFT, _LEAST_POINTS = 0.1, 0.01
_LEAST_FACTOR, _LEAST_POINTS_OF_A_BIN = 2.0, 0.005
_MOST_COMMON, _FEWEST_OF_A_COMMON, _LEAST_COMMON_SHARE = 30, 20, 0.01
_KINDS_OF_TEST = 4
"""A column's risk is shared among its gaps, its unseen values, its single bins and its shape."""


@dataclass(frozen=True)
class ShiftTest:
    rows_per_group: float
    level: float
    """The risk of a false alert that one column may take."""

    def differs(self, was: Any, n_old: Any, now: Any, n_new: Any) -> Any:
        """For means of values from 0 to 1: whether Chernoff's bound rules chance out."""
        was, now = np.clip(was, 0, 1), np.clip(now, 0, 1)
        pooled, evidence = (was * n_old + now * n_new) / (n_old + n_new), 0.0
        pooled = np.clip(pooled, 1e-12, 1 - 1e-12)
        for share, n_rows in ((was, n_old), (now, n_new)):
            evidence += n_rows * (
                scipy.special.rel_entr(share, pooled)
                + scipy.special.rel_entr(1 - share, 1 - pooled)
            )
        n_tests = 2 * _KINDS_OF_TEST * np.size(was)
        return evidence / self.rows_per_group > np.log(n_tests / self.level)

    def bins_differ(self, old: Histogram, new: Histogram, sums: Callable[[Array], Array]) -> Array:
        """For each of some `sums` over the bins."""
        return self.differs(*_shares_and_sizes(old, sums), *_shares_and_sizes(new, sums))

    def has_shifted(self, old: Histogram, new: Histogram, *, is_ordered: bool) -> bool:
        def sums(bins: Array) -> Array:
            return np.append(bins, np.cumsum(bins)[: len(old.marks) * is_ordered])

        is_large = _stability_index(old, new) >= _LEAST_SHIFT
        return is_large and bool(self.bins_differ(old, new, sums).any())


def compared(
    column: Column, old: Histogram, new: Histogram, test: ShiftTest, *, is_time: bool
) -> dict[str, Any]:
    """The column's entry in the monitor's answer, with its alerts."""
    is_text, labels = isinstance(column, Text), np.array(_labels(column, old), dtype=object)
    jumped = test.bins_differ(old, new, np.asarray) & _is_jump(old.shares, new.shares)
    # Gaps and unlisted categories have tests of their own.
    jumped[-2 if is_text else -1 :] = False
    # Dates always move on, and `notes` say when time has moved far.
    moves_on = not isinstance(column, Text) and (column.dates or is_time)
    if moves_on:
        jumped[1 : len(old.marks) + 1] = False
        jumped[0] &= new.shares[0] > old.shares[0]
    alerts = list(_gaps_and_unseen(column, old, new, test))
    if is_text:
        shown = jumped | _is_common(old)
        old, new = _pooled(old, shown), _pooled(new, shown)
        labels, jumped = labels[shown], jumped[shown]
    was, now, shift = old.shares, new.shares, _stability_index(old, new)
    has_shifted = not moves_on and test.has_shifted(old, new, is_ordered=not is_text)
    if has_shifted or jumped.any():
        top = (abs(now - was) * (1 if has_shifted else jumped)).argmax()
        if not alerts or (labels[top] not in (MISSING, OTHERS) and jumped.any()):
            index = f" (stability index {shift:.2f})" * has_shifted
            alerts.append(
                f"{column.name} has shifted{index}: it is {labels[top]} in {now[top]:.1%} of the "
                f"rows, against {was[top]:.1%} in training."
            )
    return {
        "column": column.name,
        "shift": shift,
        "missing": {"training": float(was[-1]), "now": float(now[-1])},
        "unseen": float(new.unseen / new.counts.sum()),
        "bins": [
            {"value": label, "training": before, "now": after}
            for label, before, after in zip(labels, was.tolist(), now.tolist(), strict=True)
            if before or after
        ],
        "alerts": alerts,
    }


def matters(was: float, now: float, least: float = _LEAST_POINTS) -> bool:
    return abs(now - was) >= max(LEAST_CHANGE * min(was, 1 - was), least)


def _gaps_and_unseen(
    column: Column, old: Histogram, new: Histogram, test: ShiftTest
) -> Iterator[str]:
    was, now = old.shares[-1], new.shares[-1]
    if matters(was, now) and test.bins_differ(old, new, lambda bins: bins[-1:]).any():
        yield f"{column.name} is missing in {now:.1%} of the rows, against {was:.1%} in training."
    was, now = (one.unseen / one.counts.sum() for one in (old, new))
    if now > was and matters(was, now) and test.differs(was, old.size, now, new.size):
        yield (
            f"{column.name} has a value that training did not see, or seldom, in {now:.1%} of "
            f"the rows, against {was:.1%} to be expected."
        )


def _shares_and_sizes(rows: Histogram, sums: Callable[[Array], Array]) -> tuple[Array, Array]:
    """A share that rests on a few heavy rows is worth fewer rows than the others."""
    total, inside = rows.counts.sum(), sums(rows.squares)
    shares = sums(rows.counts) / total
    variances = ((1 - shares) ** 2 * inside + shares**2 * (rows.squares.sum() - inside)) / total**2
    spreads = shares * (1 - shares)
    sizes = np.where(spreads > 1e-9, spreads / variances.clip(1e-300), np.inf)
    return shares, np.minimum(sizes, rows.size)


def _is_jump(was: Array, now: Array) -> Array:
    """A rare value that doubles or halves hardly moves the stability index, yet it matters."""
    has_doubled = np.maximum(was, now) >= _LEAST_FACTOR * np.minimum(was, now)
    return has_doubled & (abs(now - was) >= _LEAST_POINTS_OF_A_BIN)


def _stability_index(old: Histogram, new: Histogram) -> float:
    """Half a row in each bin keeps it finite."""
    used = old.counts + new.counts > 0
    padded = [one.shares[used] * one.size + 0.5 for one in (old, new)]
    was, now = (counts / counts.sum() for counts in padded)
    return float((now - was) @ np.log(now / was))


def _is_common(old: Histogram) -> Array:
    """The categories that are worth a line each, then the others and the gaps."""
    is_common = old.shares >= max(_FEWEST_OF_A_COMMON / old.size, _LEAST_COMMON_SHARE)
    is_common[_MOST_COMMON:], is_common[-2:] = False, True
    return is_common


def _pooled(rows: Histogram, shown: Array) -> Histogram:
    """With the categories that are not `shown` among the others."""
    places = np.where(shown, np.cumsum(shown) - 1, shown.sum() - 2)
    counts, squares = (np.bincount(places, each) for each in (rows.counts, rows.squares))
    return replace(rows, marks=rows.marks[shown[:-2]], counts=counts, squares=squares)


def _labels(column: Column, histogram: Histogram) -> list[str]:
    if isinstance(column, Text):
        names = column.spellings or column.categories
        return [*(names[code] for code in histogram.marks), OTHERS, MISSING]
    marks = column.origin + column.scale * histogram.marks.astype(float)
    ends = [moment_in_words(x, True) if column.dates else f"{x:,.7g}" for x in marks]
    inner = [f"from {low} to below {high}" for low, high in pairwise(ends)]
    bands = [f"below {ends[0]}", *inner, f"{ends[-1]} or more"] if ends else ["given"]
    words = dict(enumerate(column.tag_names, 1))
    return [*bands, *(repr(words.get(tag, "another word")) for tag in histogram.tags), MISSING]
