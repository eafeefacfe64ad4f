"""The data of a run, with its test rows set aside."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from csopt._base import CsoptError, DatasetSpec, Notes, RunSpec, listing
from csopt._loading.files import load_data
from csopt._loading.labelled import read_labelled
from csopt._loading.training import TrainingData
from csopt._table import Dataset, fingerprint, set_aside

USUAL_FOLDS = 5


@dataclass(frozen=True)
class RunData:
    train: TrainingData
    test: Dataset | None
    notes: Notes
    doubts: list[str]
    """What the verdict must share with the notes."""
    description: dict[str, Any]
    """The `data` section of the result."""
    identity: dict[str, Any]
    """What a resumed run must share with the one that began the study."""

    @classmethod
    def of(cls, spec: RunSpec, frame: Any = None) -> Self:
        """Read and check everything that a run learns from, before any search starts."""
        options, notes = spec.dataset, Notes()
        data = load_data(spec, frame, notes)
        rows, target = data.rows, data.target
        test = _test_file(data, options, notes)
        digest, split, doubts = fingerprint(target, rows, test), "no test rows", []
        if test is not None:
            split = f"{len(test):,} rows from {Path(str(options.test_path)).name}"
            doubts = _shared_groups(rows, test, notes)
        elif options.test_size:
            kept, held, split = set_aside(rows, options.test_size, spec.seed)
            data, test = replace(data, rows=rows.take(kept)), rows.take(held)
        doubts += data.audit(spec.search.folds or USUAL_FOLDS, notes)
        description = {
            "name": options.name or Path(options.path or "data").name.split(".")[0],
            "n_rows": len(rows),
            "n_features": len(data.schema.columns),
            "classes": list(target.classes),
            "class_counts": np.bincount(rows.labels, minlength=rows.n_classes).tolist(),
            "positive": None if target.positive is None else target.classes[target.positive],
            "n_train": len(data.rows),
            "n_test": 0 if test is None else len(test),
            "fingerprint": digest,
            "split": split,
        }
        prices = data.rows.costs if data.costs.columns else np.empty(0)
        identity = {
            "data": digest,
            "test rows": None if options.test_path else options.test_size,
            "costs": data.costs.to_json()["matrix"],
            "decisions": list(data.costs.decisions),
            "per-row costs": hashlib.sha256(np.ascontiguousarray(prices).data).hexdigest()[:16],
        }
        return cls(data, test, notes, doubts, description, identity)


def _test_file(data: TrainingData, options: DatasetSpec, notes: Notes) -> Dataset | None:
    if options.test_path is None:
        return None
    found = Notes()
    try:
        test = read_labelled(
            options.test_path, data.schema, data.target, data.costs, found, options
        )
    except CsoptError as error:
        raise CsoptError(f"dataset.test_path: {error}") from None
    notes.include(found, "Test file")
    if fingerprint(data.target, test) == fingerprint(data.target, data.rows):
        notes.warn("The test file has the same rows as the training file; its scores flatter.")
    return test


def _shared_groups(train: Dataset, test: Dataset, notes: Notes) -> list[str]:
    if train.group_names is None or test.group_names is None:
        return []
    shared = pd.Series(test.group_names).isin(set(train.group_names) - {""}).to_numpy()
    if not shared.any():
        return []
    doubt = (
        f"{shared.mean():.0%} of the test rows belong to groups that are in the training file "
        f"too, such as {listing(dict.fromkeys(test.group_names[shared]), 3)}, so the test may "
        "flatter the model on new groups. Keep each group in one file."
    )
    notes.warn(doubt)
    return [doubt]
