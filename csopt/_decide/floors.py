"""Thresholds that hold recall or precision above a floor, at a stated confidence.

Each function sees scores of rows that the model did not train on, and which of them are truly
positive. A row is flagged if its score is at least the threshold. A confidence of 0 trusts the
observed rate as it stands.
"""

import math
from dataclasses import dataclass

import numpy as np
import scipy

from csopt._base.errors import CsoptError
from csopt.protocols import Array

_MOST_CANDIDATES = 400
_ENTRIES = 4
_SLACK = 1e-12


@dataclass(frozen=True)
class Scored:
    scores: Array
    hits: Array
    weights: Array | None = None
    groups: Array | None = None
    squares: Array | None = None
    """In place of the squared weights, where each entry stands for several rows."""

    def where(self, mask: Array) -> "Scored":
        parts = {name: part[mask] for name, part in vars(self).items() if part is not None}
        return Scored(**parts)


def recall_threshold(rows: Scored, floor: float, confidence: float) -> float:
    """The highest threshold whose recall on new rows is at least `floor`."""
    thresholds, _, weight, size = _descend(rows.where(rows.hits))
    if not len(thresholds):
        raise CsoptError("No validation row is positive, so recall is unknown. Bring more rows.")
    held = _lower_bound(weight / weight[-1], size[-1], confidence) >= floor - _SLACK
    if not held.any():
        best = _lower_bound(np.ones(1), size[-1], confidence)[0]
        enough = f", or bring {_fewest_rows(floor, confidence):,} of them" if floor < 1 else ""
        raise CsoptError(
            f"The data cannot support a recall of {floor:g} at {confidence * 100:g}% confidence: "
            f"{size[-1]:,.0f} independent positive rows support "
            f"{math.floor(best * 1000) / 1000:g} at most. Lower min_recall or confidence{enough}."
        )
    return float(thresholds[held.argmax()])


def precision_threshold(rows: Scored, floor: float, confidence: float, ratio: float = 1) -> float:
    """The lowest threshold whose precision on new rows is at least `floor`.

    `ratio` is the factor by which the odds of a positive have changed since `rows`.
    """
    thresholds, precision, _, size = _descend(rows)
    needed = floor / (floor + ratio * (1 - floor))
    if confidence:
        held = _certified(precision, size, needed, confidence)
    else:
        held = precision >= needed - _SLACK
    if not held.any():
        seen = precision[size >= min(20, size[-1])].max() if len(size) else 0.0
        seen = ratio * seen / (ratio * seen + 1 - seen)
        raise CsoptError(
            f"The data cannot support a precision of {floor:g} at {confidence * 100:g}% "
            f"confidence: of the validation rows worth flagging, the best-scored "
            f"reach {seen:.3g} before any allowance for chance. Lower min_precision or "
            "confidence, or bring more rows."
        )
    return -math.inf if held[-1] else float(thresholds[held][-1])


def _certified(precision: Array, size: Array, floor: float, confidence: float) -> Array:
    """Which thresholds pass a fallback test, so that trying many does not inflate the risk.

    Precision need not fall steadily, and the first few rows prove little. So testing enters at
    a few places, each with a share of the risk, and goes down until a threshold fails. An entry
    that is reached without a failure inherits the shares before it.
    """
    held = np.zeros(len(size), dtype=bool)
    risk = (1 - confidence) / _ENTRIES
    fewest = _fewest_rows(floor, 1 - risk) if floor < 1 else math.inf
    if not len(size) or size.max() < fewest:
        return held
    reach = np.maximum.accumulate(size)

    def places(count: int, first: float) -> Array:
        sizes = np.geomspace(min(first, reach[-1]), reach[-1], count)
        return np.searchsorted(reach, sizes).clip(max=len(size) - 1)

    entries = places(_ENTRIES + 1, 2 * fewest)[:-1]
    tested = np.unique([*entries, *places(_MOST_CANDIDATES, 2 * fewest), len(size) - 1])
    hits = precision[tested] * size[tested]
    chances = np.where(hits > 0, scipy.special.betainc(hits, size[tested] - hits + 1, floor), 1.0)
    level = 0.0
    for place, chance in zip(tested, chances, strict=True):
        level += risk * np.count_nonzero(entries == place)
        held[place] = 0 < level >= chance
        level *= held[place]
    return held


def _descend(rows: Scored) -> tuple[Array, Array, Array, Array]:
    """Each distinct score, highest first; the hit rate, weight and size of the rows that reach it.

    The size is Kish's effective one, with all rows of a group counted as one heavy row.
    """
    weights = np.ones(len(rows.scores)) if rows.weights is None else rows.weights
    order = np.argsort(-rows.scores, kind="stable")
    order = order[weights[order] > 0]
    scores, weights = rows.scores[order], weights[order]
    earlier = 0.0 if rows.groups is None else _earlier_in_group(weights, rows.groups[order])
    last = np.flatnonzero(np.diff(scores, append=-np.inf))
    total = np.cumsum(weights)[last]
    squares = weights * (weights + 2 * earlier) if rows.squares is None else rows.squares[order]
    return (
        scores[last],
        np.cumsum(weights * rows.hits[order])[last] / total,
        total,
        total**2 / np.cumsum(squares)[last],
    )


def _earlier_in_group(weights: Array, groups: Array) -> Array:
    order = np.argsort(groups, kind="stable")
    before = np.cumsum(weights[order]) - weights[order]
    earlier = np.empty(len(weights))
    earlier[order] = before - before[np.searchsorted(groups[order], groups[order])]
    return earlier


def _lower_bound(rate: Array, size: float, confidence: float) -> Array:
    """Clopper and Pearson's one-sided bound."""
    if not confidence:
        return rate
    return scipy.special.betaincinv(rate * size, (1 - rate) * size + 1, 1 - confidence)


def _fewest_rows(floor: float, confidence: float) -> int:
    """How many rows, all of them hits, it takes to show a rate of `floor`."""
    return math.ceil(math.log(1 - confidence) / math.log(floor))
