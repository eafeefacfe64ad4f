"""Knowing rows again: those with a twin among the training rows, and a whole table."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, Self
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from csopt._data.io.cells import name_key, value_key
from csopt._data.table.audit import identifiers
from csopt._data.table.dataset import Dataset
from csopt._data.table.schema import Schema
from csopt._data.table.target import Target
from csopt.protocols import Array

_SAMPLE_ROWS = 20_000
_NO_CHANCE, _ERRORS, _FEWEST_IN_PLACE = 1e-3, 4, 30
_LOG_OF_NEVER = -100
_FILE = "rows.npz"


@dataclass(frozen=True)
class Repeats:
    """Copies of one row that a split has put on both sides."""

    twinned: Array
    """For each test row, whether a training row has the same features."""
    by_chance: float
    """The share that would, were the columns independent. It is large with few columns."""

    @classmethod
    def between(cls, train: Dataset, test: Dataset, schema: Schema) -> Self:
        own, theirs = train.features, test.features
        # A copy of a row often has an id of its own.
        if isinstance(own, pd.DataFrame) and len(ids := identifiers(train, schema)) < own.shape[1]:
            own, theirs = own.drop(columns=ids), theirs.drop(columns=ids)
        return cls(np.isin(_digests(theirs), _digests(own)), _chance_of_a_twin(own))

    @property
    def is_natural(self) -> bool:
        """Whether the columns are so few that new rows will repeat old ones too."""
        return bool(self.twinned.mean() <= 2 * self.by_chance)


@dataclass(frozen=True)
class TrainedRows:
    """Enough to know a run's training rows again. It stays in the run's folder."""

    digests: Array
    places: Array
    """Where each stood among the labelled rows of its file."""
    times: Array
    """Empty unless the rows have times."""
    by_chance: float

    @classmethod
    def of(cls, rows: Dataset, places: Array) -> Self:
        times = np.empty(0) if rows.times is None else rows.times
        return cls(_digests(rows.own_features), places, times, _chance_of_a_twin(rows.own_features))

    def save(self, folder: Path) -> None:
        np.savez(folder / _FILE, **vars(self))

    @classmethod
    def beside(cls, model: Path) -> Self | None:
        """Those of the run that `model` names: its folder, its model's folder or that file."""
        path = model.expanduser().absolute()
        path = path.parent if path.is_file() and path.parent.name == "model" else path
        for folder in (path, path.parent) if path.name == "model" else (path,):
            try:
                with np.load(folder / _FILE) as stored:
                    return cls(**stored)
            except (OSError, ValueError, TypeError, EOFError, BadZipFile):
                continue
        return None

    def among(self, rows: Dataset) -> Array:
        """For each of `rows`, whether the model was trained on it."""
        own, theirs = self.digests, _digests(rows.own_features)
        # With few columns new rows repeat old ones by chance, and those are fair evidence.
        is_unique = self.by_chance < _NO_CHANCE
        if not is_unique and len(self.times) and rows.times is not None:
            own = own * np.uint64(3) + pd.util.hash_array(self.times)
            theirs = theirs * np.uint64(3) + pd.util.hash_array(rows.times)
        twinned, places = np.isin(theirs, own), self.places[self.places < len(theirs)]
        is_in_place = (theirs[places] == own[: len(places)]).all()
        if is_in_place and np.count_nonzero(np.diff(theirs[places])) >= _FEWEST_IN_PLACE:
            # The file begins as the training file did, so its test rows are known as such.
            at = np.arange(len(theirs))
            return np.isin(at, places) | (twinned & is_unique & (at > places[-1]))
        if is_unique:
            return twinned
        usual = pd.Series(own).duplicated(keep=False).mean()
        error = np.sqrt(usual * (1 - usual) * (1 / len(theirs) + 2 / len(own)))
        return twinned & (twinned.mean() > usual + _ERRORS * error)


def _chance_of_a_twin(features: Any) -> float:
    n_rows = features.shape[0]
    if isinstance(features, pd.DataFrame):
        sample = features.iloc[:: n_rows // _SAMPLE_ROWS + 1]
        log_alike = 0.0
        for _, cells in sample.items():
            log_alike += np.log(np.square(cells.value_counts(normalize=True, dropna=False)).sum())
            if log_alike < _LOG_OF_NEVER:
                break
    else:
        filled = features.getnnz(axis=0) / n_rows
        log_alike = np.log(filled**2 + (1 - filled) ** 2).sum()
    return float(-np.expm1(-n_rows * np.exp(log_alike)))


def _digests(features: Any) -> Array:
    if not isinstance(features, pd.DataFrame):
        return pd.util.hash_array(features @ np.cos(np.arange(1, features.shape[1] + 1) ** 1.5))
    combined = np.zeros(len(features), dtype=np.uint64)
    for _, cells in features.items():
        if cells.dtype.kind == "f":
            # Filling the gaps and adding 0 leaves each value one bit pattern.
            values = cells.to_numpy()
            digests = pd.util.hash_array(np.where(np.isnan(values), np.inf, values + 0))
        else:
            digests = pd.util.hash_pandas_object(cells, index=False).to_numpy()
        combined = combined * np.uint64(1_000_003) + digests
    return combined


def fingerprint(target: Target, *parts: Dataset | None) -> str:
    digest = hashlib.sha256(json.dumps([value_key(str(c)) for c in target.classes]).encode())
    given = [part for part in parts if part is not None]
    for data in given:
        per_row = data.costs if data.costs.ndim == 3 else None
        beside = (data.labels, per_row, data.weights, data.groups, data.times)
        for values in chain(_content(data.features, given[0].features), beside):
            if not isinstance(values, np.ndarray):
                digest.update(json.dumps(values).encode())
            elif values.dtype.kind == "f":
                # Adding 0 and rewriting NaN leaves each value one bit pattern.
                digest.update(np.where(np.isnan(values), np.nan, values + 0).tobytes())
            else:
                digest.update(values.astype("<i8").tobytes())
    return digest.hexdigest()[:32]


def _content(features: Any, first: Any) -> Iterator[object]:
    if not isinstance(features, pd.DataFrame):
        yield from (features.shape, features.indptr, features.indices, features.data)
        return
    for name, cells in features.items():
        yield name_key(name)
        if isinstance(cells.dtype, pd.CategoricalDtype):
            # A later part's new prose counts as missing, as its new categories do.
            known = first[name].cat.categories
            yield from (
                known.tolist(),
                np.where(cells.array.codes < len(known), cells.array.codes, -1),
            )
        else:
            yield cells.to_numpy()
