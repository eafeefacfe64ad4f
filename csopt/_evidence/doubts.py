"""Reasons why a saving that is more than noise may still not hold on new rows."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from csopt._base.errors import listing
from csopt._base.math.labels import Label
from csopt._base.wording import amount
from csopt._data.table.dataset import Dataset
from csopt._data.table.repeats import Repeats
from csopt._evidence.paired import PairedComparison
from csopt.protocols import Array

_FEWEST_FRESH_ROWS = 20
_FEWEST_REPEATS = 0.02


def absent_classes(data: Dataset, classes: Sequence[Label], rows: str) -> list[str]:
    totals = np.bincount(data.labels, data.weights, len(classes))
    if np.count_nonzero(totals) > 1:
        return []
    return [
        f"None of the {rows} is {listing(compress(classes, totals == 0))}, so they say nothing "
        "of how the model treats that class. Test it on rows of every class."
    ]


def without_repeats(
    paired: PairedComparison, constant: Array, repeats: Repeats
) -> tuple[dict[str, Any], list[str]]:
    """The score of the test rows that have no twin in training, and a doubt if it is worse."""
    fresh, scale = ~repeats.twinned, paired.goal.scale
    figures: dict[str, Any] = {"n_rows": int(fresh.sum())}
    finding, matters = "too few others are left to judge the model by", True
    if fresh.sum() >= _FEWEST_FRESH_ROWS:
        rest = replace(paired, among=fresh)
        own, baseline = rest.own(), rest.against(constant)
        figures |= own | {key: baseline[key] for key in ("saving", "saving_interval")}
        overall = paired.against(constant)
        interval = baseline["saving_interval"] or (-math.inf, math.inf)
        # The rest clearly save less, or they save less and the repeats alone make it clear.
        matters = interval[1] < overall["saving"] or (
            overall["significant"]
            and interval[0] <= 0
            and baseline["saving"] < overall["saving"] / 2
        )
        finding = (
            f"on the {fresh.sum():,} others the model "
            f"{paired.goal.in_words(amount(own[scale.key]))}, against "
            f"{amount(baseline[scale.key])} for the constant decision"
        )
    if repeats.is_natural or repeats.twinned.mean() < _FEWEST_REPEATS or not matters:
        return figures, []
    return figures, [
        f"{repeats.twinned.mean():.0%} of the test rows repeat a training row, and {finding}. "
        "Remove the duplicates, or name a dataset.group that keeps them on one side."
    ]
