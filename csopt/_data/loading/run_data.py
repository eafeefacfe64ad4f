"""The data of a run, with its test rows set aside."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from csopt._base.errors import CsoptError, listing
from csopt._base.notes import Notes
from csopt._base.spec import DatasetSpec, RunSpec
from csopt._data.loading.files import GoalNeeds, load_data
from csopt._data.loading.labelled import read_labelled
from csopt._data.loading.training import TrainingData
from csopt._data.table.bands import measured, moment_in_words
from csopt._data.table.dataset import Dataset
from csopt._data.table.fingerprint import fingerprint
from csopt._data.table.split import set_aside
from csopt.protocols import Array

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
    def of(cls, spec: RunSpec, needs: GoalNeeds, frame: Any = None, released: bool = False) -> Self:
        """Read and check everything that a run learns from, before any search starts."""
        options, notes = spec.dataset, Notes()
        data = load_data(spec, frame, needs, notes, released)
        rows, target = data.rows, data.target
        test = _test_file(data, options, notes)
        digest, split, doubts = fingerprint(target, rows, test), "no test rows", []
        start = _test_start(data, options)
        held = np.empty(0, int)
        if test is not None:
            split = f"{len(test):,} rows from {Path(str(options.test_path)).name}"
            doubts = _shared_groups(rows, test, notes)
        elif options.test_size or start is not None:
            kept, held, split = set_aside(rows, options.test_size, spec.seed, start)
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
            "split": split + _periods(data, test),
            "target": target.name,
            "labels_fingerprint": _digest(rows.labels),
            "test_fingerprint": None if test is None else _digest(held, test.labels, test.costs),
        }
        prices = data.rows.costs if data.costs.varies else np.empty(0)
        identity = {
            "data": digest,
            "test rows": None if options.test_path else options.test_size,
            "costs": data.costs.to_json()["matrix"],
            "decisions": list(data.costs.decisions),
            "per-row costs": _digest(prices),
        }
        if data.costs.outcome:
            identity["outcome"] = list(data.costs.outcome)
        if start is not None:
            identity["test rows"] = f"from {start}"
        return cls(data, test, notes, doubts, description, identity)


def _test_file(data: TrainingData, options: DatasetSpec, notes: Notes) -> Dataset | None:
    if options.test_path is None:
        return None
    found, asked = (
        Notes(),
        dict.fromkeys(() if data.rows.beside is None else data.rows.beside, True),
    )
    asked.pop(data.schema.roles.get("time", ""), None)
    try:
        test = read_labelled(
            options.test_path, data.schema, data.target, data.costs, found, options, asked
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


def _digest(*arrays: Array) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:16]


def _is_date(data: TrainingData) -> bool:
    cells = data.rows.beside[data.schema.roles["time"]]
    number = measured(cells.iloc[:: len(cells) // 1_000 + 1], data.schema.style)[0]
    return bool(number and number.dates)


def _test_start(data: TrainingData, options: DatasetSpec) -> float | None:
    if options.test_from is None:
        return None
    if data.rows.times is None or options.test_path is not None:
        raise CsoptError("dataset.test_from needs dataset.time, and no dataset.test_path.")
    written = pd.Series([str(options.test_from)], name="dataset.test_from")
    number, values = measured(written, data.schema.style)
    if number is None or number.dates != _is_date(data):
        kind = "date, such as 2024-10-01" if _is_date(data) else "number"
        raise CsoptError(
            f"dataset.test_from={options.test_from} must be a {kind}, as dataset.time is."
        )
    return float(values[0])


def _periods(data: TrainingData, test: Dataset | None) -> str:
    if data.rows.times is None or test is None or test.times is None:
        return ""
    is_date = _is_date(data)
    train, held = (
        " to ".join(moment_in_words(end, is_date) for end in (times.min(), times.max()))
        for times in (data.rows.times, test.times)
    )
    return f"; {data.schema.roles['time']} runs from {train} in training, and {held} in the test"
