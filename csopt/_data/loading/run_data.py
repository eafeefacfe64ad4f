"""The data of a run, with its test rows set aside."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from csopt._base.errors import CsoptError
from csopt._base.notes import Notes
from csopt._base.result import Data
from csopt._base.spec import DatasetSpec, RunSpec
from csopt._base.wording import counted
from csopt._data.loading.fair_split import arrange, open_again
from csopt._data.loading.files import GoalNeeds, load_data
from csopt._data.loading.labelled import read_labelled
from csopt._data.loading.recurring import note_recurring
from csopt._data.loading.training import TrainingData
from csopt._data.table.bands import moment_in_words
from csopt._data.table.dataset import Dataset
from csopt._data.table.repeats import Repeats, TrainedRows, fingerprint
from csopt._data.table.special import note_guesses
from csopt._data.table.split import set_aside
from csopt._data.table.vocabulary import narrowed, recoded, withhold_examples
from csopt.protocols import Array

USUAL_FOLDS = 5


@dataclass(frozen=True)
class Keys:
    """A column whose equal values mark rows that are alike. Its values are numbered."""

    column: str
    train: Array
    test: Array


@dataclass(frozen=True)
class RunData:
    train: TrainingData
    test: Dataset | None
    notes: Notes
    doubts: list[str]
    """What the verdict must share with the notes."""
    description: Data
    """The `data` section of the result."""
    identity: dict[str, Any]
    """What a resumed run must share with the one that began the study."""
    trained: TrainedRows
    repeats: Repeats | None = None
    keys: Keys | None = None
    unlabelled: Dataset | None = None
    """Rows without a label that are like the test rows. Shares of decisions count them."""

    @classmethod
    def of(cls, spec: RunSpec, needs: GoalNeeds, frame: Any = None, released: bool = False) -> Self:
        """Read and check everything that a run learns from, before any search starts."""
        options, notes = spec.dataset, Notes()
        loaded = load_data(spec, frame, needs, notes, released)
        arranged = arrange(loaded, spec, frame, notes, may_change=not released)
        data, doubts, key = arranged.data, arranged.doubts, arranged.key
        note_recurring(data, notes, None if key is None else (key, arranged.keys))
        rows, target = data.rows, data.target
        test = _test_file(data, options, Notes())[0]
        digest, split = fingerprint(target, rows, test), "no test rows"
        start = _test_start(data, options)
        kept, held, repeats = np.arange(len(rows)), np.empty(0, int), None
        if test is None and (options.test_size or start is not None):
            kept, held, split = set_aside(rows, options.test_size, spec.seed, start)
            data, test = replace(data, rows=rows.take(kept)), rows.take(held)
            repeats = Repeats.between(data.rows, test, data.schema)
        doubts += data.audit(spec.search.folds or USUAL_FOLDS, notes)

        wide, schema = data.schema, narrowed(data.schema, data.rows, options.min_text_rows)
        data = replace(data, schema=schema, rows=recoded(data.rows, wide, schema))
        note_guesses([*schema.features, *schema.beside], notes)
        trained, unlabelled = TrainedRows.of(data.rows, kept), None
        if options.test_path is not None:
            given, unlabelled = _test_file(data, options, notes, key)
            if given and (test := unseen(given, trained, notes, "the test file")):
                split = f"{len(test):,} rows from {Path(options.test_path).name}"
                doubts += (
                    _shared_groups(rows, test) + _overlap(rows, test) * arranged.is_time_chosen
                )
        elif test is not None:
            test = recoded(test, wide, schema)
            unlabelled = _unlabelled_like(test, data, spec, frame)
        withhold_examples(notes, wide, schema)

        keys = None
        if key is not None and test is not None:
            later = arranged.keys[held] if len(held) else _keys_in(test, data, key)
            keys = _numbered(key, arranged.keys[kept], later)
        elif key is not None:
            doubts.append(
                f"Rows of one {key!r} are alike, so the validation score holds only for known "
                "ones. Set test rows aside to see what new ones give."
            )
        for doubt in doubts:
            notes.warn(doubt)
        description: Data = {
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
            "time": data.schema.roles.get("time"),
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
        return cls(
            data, test, notes, doubts, description, identity, trained, repeats, keys, unlabelled
        )


def unseen(rows: Dataset, trained: TrainedRows, notes: Notes, where: str) -> Dataset | None:
    """The rows that the model was not trained on; None if there are none."""
    seen = trained.among(rows)
    if seen.any():
        notes.warn(
            f"Left out {counted(int(seen.sum()), 'row')} of the {len(rows):,} in {where}: the "
            "model was trained on them, so they are no evidence."
        )
    return None if seen.all() else rows.take(np.flatnonzero(~seen)) if seen.any() else rows


def _asked(data: TrainingData) -> dict[str, bool]:
    names = () if data.rows.beside is None else data.rows.beside
    return {name: True for name in names if name != data.schema.roles.get("time")}


def _test_file(
    data: TrainingData, options: DatasetSpec, notes: Notes, key: str | None = None
) -> tuple[Dataset | None, Dataset | None]:
    """Its labelled rows and its others."""
    if options.test_path is None:
        return None, None
    found, asked = Notes(), ({key: False} if key else {}) | _asked(data)
    try:
        parts = read_labelled(
            options.test_path, data.schema, data.target, data.costs, found, options, asked
        )
    except CsoptError as error:
        raise CsoptError(f"dataset.test_path: {error}") from None
    notes.include(found, "Test file")
    return parts


def _unlabelled_like(
    test: Dataset, data: TrainingData, spec: RunSpec, frame: Any
) -> Dataset | None:
    """The unlabelled rows of the test's period, or as large a sample of them as the test is."""
    if not test.n_unlabelled or (test.beside is None and spec.decide.share is None):
        return None
    source = open_again(spec.dataset, frame)
    labelled, rows = read_labelled(
        source, data.schema, data.target, data.costs, Notes(), asked=_asked(data)
    )
    if rows is None:
        return None
    if rows.times is not None and test.times is not None:
        chosen = rows.times >= test.times.min()
    else:
        places = np.random.default_rng([spec.seed, 4]).permutation(len(rows))
        chosen = places < len(rows) * len(test) / len(labelled)
    return rows.take(np.flatnonzero(chosen)) if chosen.any() else None


def _keys_in(test: Dataset, data: TrainingData, key: str) -> Array:
    """A test file without the column has gaps in it."""
    if key not in test.beside:
        return np.full(len(test), "", dtype=object)
    return data.schema.groups(test.beside, key)


def _numbered(column: str, train: Array, test: Array) -> Keys:
    """A row without a key has one of its own."""
    names = np.concatenate([train, test])
    numbers = np.where(names == "", len(names) + np.arange(len(names)), pd.factorize(names)[0])
    return Keys(column, numbers[: len(train)], numbers[len(train) :])


def _shared_groups(train: Dataset, test: Dataset) -> list[str]:
    if train.group_names is None or test.group_names is None:
        return []
    shared = pd.Series(test.group_names).isin(set(train.group_names) - {""}).to_numpy()
    if not shared.any():
        return []
    return [
        f"{shared.mean():.0%} of the test rows belong to groups that are in the training file "
        "too, so the test may flatter the model on new groups. Keep each group in one file."
    ]


def _overlap(train: Dataset, test: Dataset) -> list[str]:
    if train.times is None or test.times is None or np.median(test.times) >= train.times.max():
        return []
    return [
        "Most test rows are no later than the training rows, so the test may flatter the model. "
        "Give later rows, or leave out dataset.test_path."
    ]


def _digest(*arrays: Array) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:16]


def _test_start(data: TrainingData, options: DatasetSpec) -> float | None:
    if options.test_from is None:
        return None
    if "time" not in data.schema.roles or options.test_path is not None:
        raise CsoptError("dataset.test_from needs dataset.time, and no dataset.test_path.")
    return data.time_of(options.test_from)


def _periods(data: TrainingData, test: Dataset | None) -> str:
    if (
        "time" not in data.schema.roles
        or data.rows.times is None
        or test is None
        or test.times is None
    ):
        return ""
    is_date = data.has_dates
    train, held = (
        " to ".join(moment_in_words(end, is_date) for end in (times.min(), times.max()))
        for times in (data.rows.times, test.times)
    )
    return f"; {data.schema.roles['time']} runs from {train} in training, and {held} in the test"
