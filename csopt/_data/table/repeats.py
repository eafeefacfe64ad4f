"""Test rows that have a twin among the training rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from csopt._data.table.audit import identifiers
from csopt._data.table.dataset import Dataset
from csopt._data.table.schema import Schema
from csopt.protocols import Array

_SAMPLE_ROWS = 20_000


@dataclass(frozen=True)
class Repeats:
    twinned: Array
    """For each test row, whether a training row has the same features."""
    by_chance: float
    """The share that would, were the columns independent. It is large with few columns."""

    @classmethod
    def between(cls, train: Dataset, test: Dataset, schema: Schema) -> Self:
        if not isinstance(train.features, pd.DataFrame):
            mix = np.random.default_rng(0).normal(size=train.features.shape[1])
            filled = train.features.getnnz(axis=0) / len(train)
            log_chance = np.log(filled**2 + (1 - filled) ** 2).sum()
            return cls._of(train.features @ mix, test.features @ mix, log_chance)
        # A copy of a row often has an id of its own.
        names = train.features.columns.drop(identifiers(train, schema))
        names = names if len(names) else train.features.columns
        sample = train.features.iloc[:: len(train) // _SAMPLE_ROWS + 1]
        shares = (sample[name].value_counts(normalize=True, dropna=False) for name in names)
        log_chance = sum(np.log(np.square(each).sum()) for each in shares)
        return cls._of(_hashes(train, names), _hashes(test, names), log_chance)

    @classmethod
    def _of(cls, train: Array, test: Array, log_chance: float) -> Self:
        """`log_chance` is that of two rows being alike."""
        return cls(np.isin(test, train), float(-np.expm1(-len(train) * np.exp(log_chance))))

    @property
    def is_natural(self) -> bool:
        """Whether the columns are so few that new rows will repeat old ones too."""
        return bool(self.twinned.mean() <= 2 * self.by_chance)


def _hashes(data: Dataset, names: pd.Index) -> Array:
    combined = np.zeros(len(data), dtype=np.uint64)
    for name in names:
        cells = pd.util.hash_pandas_object(data.features[name], index=False).to_numpy()
        combined = combined * np.uint64(1_000_003) + cells
    return combined
