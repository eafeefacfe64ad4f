"""Ten raw business tables, what their mistakes cost, and their seeded splits."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import cohen_kappa_score, f1_score
from tasks import Split, split_rows

TEST_SHARE = 0.4
MAX_ROWS = 10_000
MEASURES = {
    "macro_f1": partial(f1_score, average="macro"),
    "quadratic_kappa": partial(cohen_kappa_score, weights="quadratic"),
}


@dataclass(frozen=True)
class Table:
    """A table's classes, the positive or worst last, and with two classes its costs.

    A cost is a number or a formula of the columns. With more classes, each step by
    which a row is rated too well costs 3, and each step too badly 1.
    """

    classes: tuple[object, ...]
    fn: float | str = 0
    fp: float | str = 0
    tp: float | str = 0

    def costs(self, frame: pd.DataFrame) -> np.ndarray:
        """The `[true][decision]` costs: one matrix, or one for each row."""
        if len(self.classes) > 2:
            ranks = np.arange(len(self.classes), dtype=float)
            steps = np.subtract.outer(ranks, ranks)
            return np.maximum(3 * steps, 0) + np.maximum(-steps, 0)
        cells = [frame.eval(c) if isinstance(c, str) else c for c in (0, self.fp, self.fn, self.tp)]
        costs = np.stack(np.broadcast_arrays(*cells), axis=-1, dtype=float)
        return costs.reshape(*costs.shape[:-1], 2, 2)


TABLES = {
    "taiwan_credit": Table((0, 1), fn="0.45 * LIMIT_BAL", fp="0.12 * LIMIT_BAL"),
    "lending_club": Table((0, 1), fn="0.45 * funded_amnt_inv", fp="0.16 * funded_amnt_inv"),
    "telco_churn": Table(("No", "Yes"), fn="8 * MonthlyCharges", fp=100, tp=100),
    "card_fraud": Table((0, 1), fn="Amount", fp=5, tp=5),
    "sales_fraud": Table(("ok", "fraud"), fn="0.1 * Val", fp=300, tp=300),
    "polish_bankruptcy": Table((0, 1), fn=10, fp=1),
    "sms_spam": Table(("ham", "spam"), fn=1, fp=5),
    "readmission": Table(("NO", ">30", "<30")),
    "loan_grade": Table(("A", "B", "C", "D", "E-G")),
    "hpc_jobs": Table(("VF", "F", "M", "L")),
}


def load(name: str, data_dir: Path, seed: int, goal: str = "cost") -> Split:
    """Read a table as it is and split it 60/40. Labels number the classes in their order."""
    table = TABLES[name]
    frame = pd.read_csv(
        data_dir / f"{name}.csv.gz", keep_default_na=False, na_values=[""], low_memory=False
    )
    labels = np.array([table.classes.index(label) for label in frame.pop(frame.columns[-1])])
    costs = table.costs(frame) if goal == "cost" else None
    return split_rows(frame, labels, costs, seed, TEST_SHARE, MAX_ROWS, MAX_ROWS)
