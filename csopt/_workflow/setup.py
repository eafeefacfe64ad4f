"""The data of a run, with its test rows set aside."""

from __future__ import annotations

import hashlib
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from csopt._base import RunSpec
from csopt._costs import CostTable
from csopt._decide import check_for_run
from csopt._loading import load_data
from csopt._table import Dataset, Schema, Target, set_aside


@dataclass(frozen=True)
class Setup:
    spec: RunSpec
    train: Dataset
    test: Dataset | None
    schema: Schema
    target: Target
    table: CostTable
    notes: list[dict[str, str]]
    description: dict[str, Any]
    """The `data` section of the result."""

    @classmethod
    def of(cls, spec: RunSpec) -> Setup:
        loaded = load_data(spec)
        data, target = loaded.data, loaded.target
        check_for_run(spec, loaded.table, target, data)
        train, test, split = data, loaded.test, "no test rows"
        if test is not None:
            split = f"{len(test):,} rows from {Path(str(spec.dataset.test_path)).name}"
        elif spec.dataset.test_size:
            train_rows, test_rows, split = set_aside(data, spec.dataset.test_size, spec.seed)
            train, test = data.take(train_rows), data.take(test_rows)
        description = {
            "name": spec.dataset.name or Path(str(spec.dataset.path)).name.split(".")[0],
            "n_rows": len(data),
            "n_features": len(loaded.schema.columns),
            "classes": list(target.classes),
            "class_counts": np.bincount(data.labels, minlength=data.n_classes).tolist(),
            "positive": None if target.positive is None else target.classes[target.positive],
            "n_train": len(train),
            "n_test": 0 if test is None else len(test),
            "fingerprint": loaded.fingerprint,
            "split": split,
        }
        notes = [asdict(note) for note in loaded.notes]
        return cls(spec, train, test, loaded.schema, target, loaded.table, notes, description)

    def identity(self) -> dict[str, Any]:
        """What a resumed run must share with the one that began the study."""
        prices = self.train.costs if self.table.columns else np.empty(0)
        return {
            "data": self.description["fingerprint"],
            "test rows": None if self.spec.dataset.test_path else self.spec.dataset.test_size,
            "costs": self.table.to_json()["matrix"],
            "decisions": list(self.table.decisions),
            "per-row costs": hashlib.sha256(np.ascontiguousarray(prices).data).hexdigest()[:16],
        }
