"""From typed columns to the float32 matrix a backend trains on. Fitted inside each fold."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from csopt._base.matrices import LazyMatrix, is_sparse, take_rows
from csopt._base.states import to_state
from csopt._data.table.columns import codes_of
from csopt._data.table.tags import tags_of
from csopt._data.table.typed_rows import TypedRows
from csopt._features.lookups import is_shared
from csopt._features.view import as_counts
from csopt._graph.lookups import Pick
from csopt._graph.nodes import Input, Node, Rescaled, apply, clip, concat
from csopt._graph.runner import Runner
from csopt._graph.tables import Table
from csopt.protocols import Array

_MOST_INDICATORS = 40
_MOST_RATE_CLASSES = 8
_RATE_PRIOR_ROWS = 20.0
_RATE_FOLDS = 5
_BLOCK_CELLS = 500_000
_WIDEST_SPARSE_KEPT_WHOLE = 10_000
_ROWS_FOR_STATISTICS = 50_000
# Keeps a wild value in later data from overflowing a learner.
_LARGEST_SCORE = 1e4


class _Known(NamedTuple):
    labels: Array
    weights: Array
    splits: Sequence[tuple[Array, Array]] = ()


@dataclass(frozen=True)
class Encoder:
    """Numbers first, then marks of missing ones, then each text column's indicators and rates.

    A text column gets an indicator for each of its most frequent values. If it has more values
    than that, it also gets each value's smoothed class rates. The words in a column of numbers
    count as one more text column.
    """

    style: str
    numbers: Array
    """Positions of the numeric columns. Of sparse rows, those that are kept; empty for all."""
    scaling: Array
    """For each numeric column: its median, width, and mean and deviation after squashing."""
    gappy: Array
    """Which numeric columns had missing values."""
    texts: list[dict[str, Any]]
    """Each has a `column`, the `frequent` codes and the `rates` by code. A code is a category's
    position plus 1 or, if the entry is `tagged`, a word's tag. 0 stands for neither."""
    held: Sequence[Sequence[Any]] = ()
    """A position, a least and a greatest value, for each column that is held within training's."""

    @property
    def sources(self) -> list[tuple[int, ...]] | None:
        """For each encoded column, the positions of the input columns that it is made from.

        None if the columns are passed on one for one, as raw or sparse ones are.
        """
        made = [*self.numbers, *self.numbers[self.gappy]]
        for text in self.texts:
            made += [text["column"]] * (len(text["frequent"]) + text["rates"].shape[1])
        return [(int(at),) for at in made] or None

    @cached_property
    def key(self) -> str:
        """Equal for encoders that do the same."""
        return digest(to_state(self))

    @classmethod
    def fit_transform(
        cls,
        style: str,
        features: Any,
        rows: Array,
        labels: Array,
        weights: Array | None = None,
        splits: Sequence[tuple[Array, Array]] = (),
        calendar: Sequence[int] = (),
        idle: Sequence[int] = (),
        *,
        lazy: bool = False,
    ) -> tuple[Self, Any]:
        """Fit to `rows` of `features`, whose labels are `labels`, and encode them.

        `splits` say which rows a row's class rates come from; without them, random ones.
        No trend carries on along the columns `calendar`, past the ends of these rows.
        The columns of numbers `idle` are left out. If `lazy`, a dense matrix is a `LazyMatrix`.
        """
        nothing = np.empty(0, dtype=np.int64)
        held = list(_ends(features, calendar, rows))
        if style == "raw" or is_sparse(features):
            part = take_rows(features, rows)
            kept = nothing if style == "raw" else _columns_worth_keeping(part)
            scaled = style in ("scaled", "squashed")
            sizes = _largest_values(part[:, kept] if len(kept) else part) if scaled else nothing
            encoder = cls(style, kept, sizes, nothing, [], held)
            return encoder, encoder.transform(part)
        is_text = [isinstance(dtype, pd.CategoricalDtype) for dtype in features.dtypes]
        numbers = np.setdiff1d(np.flatnonzero(np.logical_not(is_text)), np.array(idle, int))
        scaling, gappy = np.empty((0, 4)), nothing
        if style != "trees" and len(numbers):
            sample = rows[:: len(rows) // _ROWS_FOR_STATISTICS + 1]
            blocks = (values for _, values in _numbers(features, numbers, sample))
            found = [(_scaling(block, style), np.isnan(block).any(axis=1)) for block in blocks]
            scaling, gaps = map(np.concatenate, zip(*found, strict=True))
            gappy = np.flatnonzero(gaps)
        known = _Known(labels, as_counts(weights, len(labels)), splits)
        entries = [{"column": int(at)} for at in np.flatnonzero(is_text)]
        entries += [{"column": at, "tagged": True} for at in _with_words(features, numbers, rows)]
        texts: list[Any] = [
            entry | _fit_text(_codes(features, entry, rows), known) for entry in entries
        ]
        encoder = cls(style, numbers, scaling, gappy, texts, held)
        rates, end = [], len(numbers) + len(gappy)
        for text in texts:
            start = end + len(text["frequent"])
            if (end := start + text["rates"].shape[1]) > start:
                codes = _codes(features, text, rows)
                rates.append((slice(start, end), _rates_from_other_rows(codes, known)))

        def encode(which: Array | slice) -> Array:
            matrix = encoder.transform(features, rows[which])
            for columns, values in rates:
                matrix[:, columns] = values[which]
            return matrix

        return encoder, LazyMatrix(encode, len(rows)) if lazy else encode(slice(None))

    def transform(self, features: Any, rows: Array | None = None) -> Any:
        if self.style != "raw" and not is_sparse(features):
            table = TypedRows(features)
            return table.compute(Runner(self.to_graph(table)), features, rows, np.float32)
        part = features if rows is None else take_rows(features, rows)
        if self.style == "raw":
            return within_ends(part, self.held)
        source = Input(part.shape[1], is_sparse=True)
        return self._rescaled(source).run(part.tocsr().astype(np.float32, copy=False))

    def to_graph(self, table: Table) -> Node:
        """A `Table` again if the style is raw."""
        if table.is_sparse and self.style != "raw":
            return self._rescaled(table)
        table = table.once(repr(self.held), lambda: held_within(table, self.held))
        if self.style == "raw":
            return table
        numbers = table[:, self.numbers]
        if self.style != "trees":
            numbers = _standardised(numbers, self.scaling, self.style)
        parts = [numbers, apply("missing", table[:, self.numbers[self.gappy]])]
        encoded = concat([*parts, self._of_texts(table)] if self.texts else parts)
        # Learners need one column at least, even if every value of the fold is missing.
        return encoded if encoded.width else apply("missing", table[:, [0]]) * 0.0

    def _rescaled(self, rows: Node) -> Node:
        kept = self.numbers if len(self.numbers) else np.arange(rows.width)
        divisors = self.scaling if len(self.scaling) else np.ones(len(kept), np.float32)
        return Rescaled(rows, kept, divisors)

    def _of_texts(self, table: Table) -> Node:
        """All the indicators at once, and all the rates; then column by column."""
        codes = table.codes([text["column"] for text in self.texts])
        frequent = [text["frequent"] for text in self.texts]
        rates = [text["rates"].T for text in self.texts]
        marked, rated = (np.arange(codes.width).repeat([*map(len, x)]) for x in (frequent, rates))
        parts: list[Node] = [apply("=", codes[:, marked], np.concatenate(frequent))]
        if len(rated):
            parts.append(Pick(codes[:, rated], [each for own in rates for each in own]))
        return concat(parts)[:, np.argsort(np.append(marked, rated), kind="stable")]


def held_within(table: Table, ends: Sequence[Sequence[Any]]) -> Table:
    """`ends` lists a position, a least and a greatest value for some columns."""
    if not ends:
        return table
    low, high = np.full((2, table.width), [[-np.inf], [np.inf]], dtype=np.float32)
    for at, least, greatest in ends:
        low[at], high[at] = least, greatest
    return table.changed(clip(table, low, high))


def within_ends(features: Any, ends: Sequence[Sequence[Any]]) -> Any:
    """The same for a frame, in which a word keeps its tag."""
    features = features.copy(deep=False) if ends else features
    for at, least, greatest in ends:
        values = features.iloc[:, at].to_numpy()
        features.isetitem(at, np.where(np.isnan(values), values, values.clip(least, greatest)))
    return features


def digest(state: Mapping[str, Any]) -> str:
    text = json.dumps(state, default=lambda array: hashlib.sha256(array.tobytes()).hexdigest())
    return hashlib.sha256(text.encode()).hexdigest()


def _numbers(features: pd.DataFrame, at: Array, rows: Array) -> Iterator[tuple[slice, Array]]:
    """Runs of the columns `at`, each column as a row. One by one, thousands would take seconds."""
    size = _BLOCK_CELLS // (len(features) + 1) + 1
    for part in (slice(start, start + size) for start in range(0, len(at), size)):
        yield part, features.take(at[part], axis=1).to_numpy().T.take(rows, axis=1)


def _codes(features: pd.DataFrame, text: Mapping[str, Any], rows: Array) -> Array:
    cells = features.iloc[:, text["column"]]
    if text.get("tagged"):
        codes = tags_of(cells.to_numpy(dtype=np.float32))
    else:
        codes = codes_of(cells.array).astype(np.int64) + 1
    return codes[rows]


def _with_words(features: pd.DataFrame, numbers: Array, rows: Array) -> Iterator[int]:
    for part, values in _numbers(features, numbers, rows):
        gappy = np.isnan(values).any(axis=1)
        has_words = tags_of(values[gappy].astype(np.float32)).any(axis=1)
        yield from numbers[part][gappy][has_words].tolist()


def _ends(features: Any, columns: Sequence[int], rows: Array) -> Iterator[list[Any]]:
    for at in columns:
        if len(values := features.iloc[rows, at].dropna()):
            yield [at, float(values.min()), float(values.max())]


def _columns_worth_keeping(features: Any) -> Array:
    """Hashed indices leave most columns empty, and a learner would hold weights for each."""
    used = np.flatnonzero(features.getnnz(axis=0))
    return used if features.shape[1] > max(2 * len(used), _WIDEST_SPARSE_KEPT_WHOLE) else used[:0]


def _largest_values(features: Any) -> Array:
    # Centring would make a sparse matrix dense.
    largest = abs(features).max(axis=0).toarray().ravel()
    return np.where(largest > 0, largest, 1.0).astype(np.float32)


def _scaling(values: Array, style: str) -> Array:
    ordered = np.sort(values, axis=1).astype(float)
    last = ((ordered == ordered).sum(axis=1, keepdims=True) - 1).clip(0)
    places = last * np.array([0, 0.1, 0.5, 0.9, 1])
    below, above = (
        np.take_along_axis(ordered, f(places).astype(int), 1) for f in (np.floor, np.ceil)
    )
    least, low, median, high, most = (below + (above - below) * (places % 1)).T
    # An infinite width silences a column that taught the model nothing.
    median, width = np.where(least < most, [median, (high - low) / 2], [[0.0], [np.inf]])
    width[width == 0] = np.nanstd(ordered[width == 0], axis=1)
    shaped = _shaped(values, median[:, None], width[:, None], style)
    deviation = shaped.std(axis=1)
    return np.column_stack([median, width, shaped.mean(axis=1), deviation + (deviation == 0)])


def _shaped(values: Any, median: Array, width: Array, style: str) -> Any:
    centred = (apply("filled", values, median) - median) * (1 / width)
    return apply("asinh", centred) if style == "squashed" else centred


def _standardised(values: Node, scaling: Array, style: str) -> Node:
    median, width, mean, deviation = scaling.T
    scores = (_shaped(values, median, width, style) - mean) / deviation
    return clip(scores, -_LARGEST_SCORE, _LARGEST_SCORE)


def _fit_text(codes: Array, known: _Known) -> dict[str, Any]:
    counts = np.bincount(codes, known.weights)
    seen = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    rates = np.empty((0, 0), dtype=np.float32)
    if len(seen) > _MOST_INDICATORS:
        # The last row of the table serves the values that this fold never saw.
        rates = _rates(codes, known, _rate_classes(known.labels), len(counts) + 1)
        rates[~is_shared(codes, known.weights > 0, len(rates))] = 0
        seen = seen[counts[seen] >= counts.sum() / 200][:_MOST_INDICATORS]
    return {"frequent": seen, "rates": rates}


def _rate_classes(labels: Array) -> Array:
    counts = np.bincount(labels)
    return np.argsort(-counts, kind="stable")[1 : _MOST_RATE_CLASSES + 1]


def _rates(codes: Array, known: _Known, classes: Array, n_codes: int) -> Array:
    """How far each value's class rates lie from the overall ones, in standard deviations."""
    labels, weights, _ = known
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
    for rest, own in known.splits or ((parts != at, parts == at) for at in range(_RATE_FOLDS)):
        others = _Known(known.labels[rest], known.weights[rest])
        encoded[own] = _rates(codes[rest], others, classes, codes.max() + 1)[codes[own]]
    return encoded
