"""The classification tasks that the benchmarks share, and their seeded splits."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

TEST_SHARE = 0.3
MAX_TRAIN_ROWS = 20_000
MAX_TEST_ROWS = 30_000
# Flattened [true][decision] order, with the negative class first.
COST_COLUMNS = ["cost_tn", "cost_fp", "cost_fn", "cost_tp"]


@dataclass(frozen=True)
class Task:
    """A data file, the labels merged into its positive class, and its costs.

    Without `positive` every label is its own class. With neither `matrix` nor
    `per_row` the task is scored by F1.
    """

    file: str
    positive: Collection[object] | None = None
    matrix: np.ndarray | None = None
    per_row: bool = False


@dataclass(frozen=True)
class Split:
    """Features, labels from 0, and `[true][decision]` costs, for training and test.

    The frames hold features only. Costs are (J, K) when shared, (n, J, K) when per
    row, and None under F1. A positive class is 1; other labels are in sorted order.
    """

    train: pd.DataFrame
    test: pd.DataFrame
    train_labels: np.ndarray
    test_labels: np.ndarray
    train_costs: np.ndarray | None
    test_costs: np.ndarray | None

    @property
    def n_classes(self) -> int:
        return int(self.train_labels.max()) + 1


def _miss_costs(price: float) -> np.ndarray:
    return np.array([[0.0, 1.0], [price, 0.0]])


def _random_costs(n_classes: int) -> np.ndarray:
    # RandomState's stream is frozen, so the matrix is the same under every NumPy.
    prices = np.random.RandomState(0).randint(1, 11, (n_classes, n_classes))
    return prices * (1.0 - np.eye(n_classes))


COST_TASKS = {
    "german": Task("german", [2], _miss_costs(5)),
    "heart": Task("heart", [1], _miss_costs(3)),
    "adult": Task("adult", [">50K"], _miss_costs(3)),
    "pageblocks": Task("pageblocks", [2, 3, 4, 5], _miss_costs(9)),
    "satimage": Task("satimage", [4], _miss_costs(9)),
    "ijcnn1": Task("ijcnn1", [1], _miss_costs(9)),
    "wine_white": Task("wine_quality_white", [7, 8, 9], _miss_costs(4)),
    "contraceptive": Task("contraceptive", matrix=np.array([[0.0, 1, 2], [6, 0, 1], [3, 2, 0]])),
    "vehicle": Task("vehicle", matrix=_random_costs(4)),
    "car": Task("car", matrix=_random_costs(4)),
    "segment": Task("segment", matrix=_random_costs(7)),
    "bank_marketing": Task("bank_marketing", ["yes"], per_row=True),
    "churn_tv": Task("churn_tv", [1], per_row=True),
    "credit_pakdd": Task("credit_pakdd", [1], per_row=True),
}
FMEASURE_TASKS = {
    "abalone10": Task("abalone", [10]),
    "abalone12": Task("abalone", [12]),
    "satimage4": Task("satimage", [4]),
    "pageblocks345": Task("pageblocks", [3, 4, 5]),
    "yeast_me2": Task("yeast", ["ME2"]),
    "wine_red4": Task("wine_quality_red", [4]),
    "adult_f1": Task("adult", [">50K"]),
}
TASKS = COST_TASKS | FMEASURE_TASKS


def load(name: str, data_dir: str | Path, seed: int) -> Split:
    """Read a task and split it 70/30 by class, capping the size of each side."""
    task = TASKS[name]
    frame = pd.read_csv(
        Path(data_dir) / f"{task.file}.csv.gz", keep_default_na=False, na_values=[""]
    )
    target = frame.pop("target")
    if task.positive is None:
        labels = np.unique(target, return_inverse=True)[1]
    else:
        labels = target.isin(task.positive).to_numpy(dtype=int)

    costs = task.matrix
    if task.per_row:
        costs = frame[COST_COLUMNS].to_numpy(dtype=float).reshape(-1, 2, 2)
        frame = frame.drop(columns=COST_COLUMNS)
    return split_rows(frame, labels, costs, seed)


def split_rows(
    frame: pd.DataFrame,
    labels: np.ndarray,
    costs: np.ndarray | None,
    seed: int,
    test_share: float = TEST_SHARE,
    max_train_rows: int = MAX_TRAIN_ROWS,
    max_test_rows: int = MAX_TEST_ROWS,
) -> Split:
    """Shuffle the rows and split them by class, capping the size of each side."""
    n_test = round(test_share * len(frame))
    train, test = train_test_split(
        np.arange(len(frame)),
        train_size=min(len(frame) - n_test, max_train_rows),
        test_size=min(n_test, max_test_rows),
        stratify=labels,
        random_state=seed,
    )
    per_row = costs is not None and costs.ndim == 3
    return Split(
        frame.iloc[train].reset_index(drop=True),
        frame.iloc[test].reset_index(drop=True),
        labels[train],
        labels[test],
        costs[train] if per_row else costs,
        costs[test] if per_row else costs,
    )


def costs_by_row(costs: np.ndarray, n_rows: int) -> np.ndarray:
    """View shared or per-row costs as (n, J, K)."""
    return np.broadcast_to(costs, (n_rows, *costs.shape[-2:]))


def paid(labels: np.ndarray, decisions: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """What each row's decision costs."""
    return costs_by_row(costs, len(labels))[np.arange(len(labels)), labels, decisions]


def cheapest(proba: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """The decision of least expected cost for each row."""
    return np.einsum("nj,njk->nk", proba, costs_by_row(costs, len(proba))).argmin(axis=1)
