"""From typed columns to the float32 matrix a backend trains on. Fitted inside each fold."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from csopt._table import take_rows
from csopt.protocols import Array

_MOST_INDICATORS = 40
_MOST_RATE_CLASSES = 8
_RATE_PRIOR_ROWS = 20.0
_RATE_FOLDS = 5
_ROWS_FOR_STATISTICS = 50_000
# Keeps a wild value in later data from overflowing a learner.
_LARGEST_SCORE = 1e4


class _Known(NamedTuple):
    labels: Array
    weights: Array


@dataclass(frozen=True)
class Encoder:
    """Numbers first, then marks for their gaps, then each text column's indicators and rates.

    A text column gets an indicator for each of its most frequent values. If it has more values
    than that, it also gets each value's smoothed class rates.
    """

    style: str
    numbers: Array
    """Positions of the numeric columns."""
    scaling: Array
    """For each numeric column: its median, width, and mean and deviation after squashing."""
    gappy: Array
    """Which numeric columns had gaps."""
    texts: list[dict[str, Any]]

    @property
    def sources(self) -> list[tuple[int, ...]] | None:
        """For each encoded column, the positions of the input columns that it is made from.

        None if the columns are passed on one for one, as raw or sparse ones are.
        """
        made = [*self.numbers, *self.numbers[self.gappy]]
        for text in self.texts:
            made += [text["column"]] * (len(text["frequent"]) + text["rates"].shape[1])
        return [(int(at),) for at in made] or None

    @classmethod
    def fit_transform(
        cls, style: str, features: Any, rows: Array, labels: Array, weights: Array | None = None
    ) -> tuple[Encoder, Any]:
        """Fit to `rows` of `features`, whose labels are `labels`, and encode them."""
        nothing = np.empty(0, dtype=np.int64)
        if style == "raw" or sparse.issparse(features):
            part = take_rows(features, rows)
            scaled = style in ("scaled", "squashed")
            encoder = cls(style, nothing, _largest_values(part) if scaled else nothing, nothing, [])
            return encoder, encoder.transform(part)
        is_text = [isinstance(dtype, pd.CategoricalDtype) for dtype in features.dtypes]
        numbers = np.flatnonzero(np.logical_not(is_text))
        scaling, gappy = np.empty((0, 4)), nothing
        if style != "trees":
            sample = rows[:: len(rows) // _ROWS_FOR_STATISTICS + 1]
            columns = [_values(features, at, sample) for at in numbers]
            scaling = np.array([_scaling(column, style) for column in columns]).reshape(-1, 4)
            gappy = np.flatnonzero([np.isnan(column).any() for column in columns])
        known = _Known(labels, _as_counts(weights, len(labels)))
        texts = [
            _fit_text(int(at), _codes(features, at, rows), known) for at in np.flatnonzero(is_text)
        ]
        encoder = cls(style, numbers, scaling, gappy, texts)
        return encoder, encoder._matrix(features, rows, known)

    def transform(self, features: Any, rows: Array | None = None) -> Any:
        if self.style == "raw" or sparse.issparse(features):
            part = features if rows is None else take_rows(features, rows)
            if self.style == "raw":
                return part
            part = sparse.csr_matrix(part, dtype=np.float32, copy=True)
            if len(self.scaling):
                part.data /= self.scaling[part.indices]
            return part
        return self._matrix(features, rows)

    def to_state(self) -> dict[str, Any]:
        return {
            "style": self.style,
            "numbers": self.numbers,
            "scaling": self.scaling,
            "gappy": self.gappy,
            "texts": self.texts,
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Encoder:
        return cls(*(state[key] for key in ("style", "numbers", "scaling", "gappy", "texts")))

    def _matrix(self, features: Any, rows: Array | None, known: _Known | None = None) -> Array:
        width = len(self.numbers) + len(self.gappy)
        width += sum(len(text["frequent"]) + text["rates"].shape[1] for text in self.texts)
        n_rows = len(features) if rows is None else len(rows)
        # Learners need one column at least, even if every value of the fold is missing.
        matrix = np.zeros((n_rows, max(width, 1)), dtype=np.float32)
        start = 0
        for block in self._blocks(features, rows, known):
            matrix[:, start : start + block.shape[1]] = block
            start += block.shape[1]
        return matrix

    def _blocks(self, features: Any, rows: Array | None, known: _Known | None) -> Iterator[Array]:
        for index, at in enumerate(self.numbers):
            values = _values(features, at, rows)
            if self.style != "trees":
                values = _standardised(values, self.scaling[index], self.style)
            yield values[:, None]
        for at in self.numbers[self.gappy]:
            yield np.isnan(_values(features, at, rows))[:, None]
        for text in self.texts:
            codes = _codes(features, text["column"], rows)
            yield codes[:, None] == text["frequent"]
            if not text["rates"].shape[1]:
                continue
            if known is None:
                yield text["rates"][np.minimum(codes, len(text["rates"]) - 1)]
            else:
                yield _rates_from_other_rows(codes, known)


def _values(features: pd.DataFrame, at: int | np.integer, rows: Array | None) -> Array:
    values = features.iloc[:, at].to_numpy()
    return values if rows is None else values[rows]


def _codes(features: pd.DataFrame, at: int | np.integer, rows: Array | None) -> Array:
    """Category numbers from 1, with 0 for a gap."""
    codes = features.iloc[:, at].array.codes
    return (codes if rows is None else codes[rows]).astype(np.int64) + 1


def _largest_values(features: Any) -> Array:
    # Centring would make a sparse matrix dense.
    largest = abs(features).max(axis=0).toarray().ravel()
    return np.where(largest > 0, largest, 1.0).astype(np.float32)


def _scaling(values: Array, style: str) -> tuple[float, float, float, float]:
    present = values[~np.isnan(values)].astype(float)
    if not len(present) or present.min() == present.max():
        # An infinite width silences a column that taught the model nothing.
        return 0.0, np.inf, 0.0, 1.0
    low, median, high = np.quantile(present, [0.1, 0.5, 0.9])
    width = (high - low) / 2 or present.std()
    shaped = _shaped(values, median, width, style)
    return median, width, shaped.mean(), shaped.std() or 1.0


def _shaped(values: Array, median: float, width: float, style: str) -> Array:
    centred = (values.astype(float) - median) / width
    centred[np.isnan(centred)] = 0.0
    return np.arcsinh(centred) if style == "squashed" else centred


def _standardised(values: Array, scaling: Array, style: str) -> Array:
    median, width, mean, deviation = scaling
    scores = (_shaped(values, median, width, style) - mean) / deviation
    return scores.clip(-_LARGEST_SCORE, _LARGEST_SCORE)


def _as_counts(weights: Array | None, n_rows: int) -> Array:
    """Whole numbers count rows, as in a table of counts. Other weights have no unit."""
    if weights is None:
        return np.ones(n_rows)
    return weights if (weights % 1 == 0).all() and weights.min() < 10 else weights / weights.mean()


def _fit_text(column: int, codes: Array, known: _Known) -> dict[str, Any]:
    counts = np.bincount(codes, known.weights)
    seen = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    rates = np.empty((0, 0), dtype=np.float32)
    if len(seen) > _MOST_INDICATORS:
        # The last row of the table serves the values that this fold never saw.
        rates = _rates(codes, known, _rate_classes(known.labels), len(counts) + 1)
        seen = seen[counts[seen] >= counts.sum() / 200][:_MOST_INDICATORS]
    return {"column": column, "frequent": seen, "rates": rates}


def _rate_classes(labels: Array) -> Array:
    counts = np.bincount(labels)
    return np.argsort(-counts, kind="stable")[1 : _MOST_RATE_CLASSES + 1]


def _rates(codes: Array, known: _Known, classes: Array, n_codes: int) -> Array:
    """How far each value's class rates lie from the overall ones, in standard deviations."""
    labels, weights = known
    totals = np.bincount(codes, weights, n_codes) + _RATE_PRIOR_ROWS
    rates = np.empty((n_codes, len(classes)), dtype=np.float32)
    for index, label in enumerate(classes):
        hits = labels == label
        share = hits @ weights / (weights.sum() or 1.0)
        excess = np.bincount(codes, (hits - share) * weights, n_codes)
        rates[:, index] = excess / totals / (np.sqrt(max(share * (1 - share), 0)) or 1.0)
    return rates


def _rates_from_other_rows(codes: Array, known: _Known) -> Array:
    """Rates that leave out each row's own label, which a learner would read back."""
    classes = _rate_classes(known.labels)
    parts = np.random.default_rng(0).integers(_RATE_FOLDS, size=len(codes))
    encoded = np.empty((len(codes), len(classes)), dtype=np.float32)
    for part in range(_RATE_FOLDS):
        own = parts == part
        others = _Known(known.labels[~own], known.weights[~own])
        encoded[own] = _rates(codes[~own], others, classes, codes.max() + 1)[codes[own]]
    return encoded
