"""A study's trials in the layout of scikit-learn's `cv_results_`."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from csopt._base.records import Scale, TrialRecord


def cv_results(
    records: Sequence[TrialRecord], params: list[dict[str, Any]], n_splits: int, scale: Scale
) -> dict[str, Any]:
    """Only a complete trial has a mean score. The rank follows the study's smoothed value."""
    by_split = np.full((len(records), n_splits), np.nan)
    means, values = np.full(len(records), np.nan), np.full(len(records), math.inf)
    for at, record in enumerate(records):
        if record.scores:
            sign, mean = scale.sign, record.scores.metrics[scale.cv_key]
            folds = record.scores.fold_scores
            by_split[at, : len(folds)] = sign * np.array(folds)
            if record.state == "complete":
                means[at], values[at] = sign * mean, record.scores.value
    names = dict.fromkeys(name for setting in params for name in setting)
    return {
        "params": params,
        **{f"param_{name}": _column(params, name) for name in names},
        **{f"split{split}_test_score": by_split[:, split] for split in range(n_splits)},
        "mean_test_score": means,
        "std_test_score": by_split.std(axis=1),
        "rank_test_score": np.searchsorted(np.sort(values), values) + 1,
        "state": [record.state for record in records],
        "reason": [record.reason for record in records],
        "seconds": np.array([record.seconds for record in records]),
    }


def _column(params: list[dict[str, Any]], name: str) -> np.ma.MaskedArray:
    column: Any = np.ma.masked_all(len(params), dtype=object)
    for at, setting in enumerate(params):
        if name in setting:
            column.data[at], column.mask[at] = setting[name], False
    return column
