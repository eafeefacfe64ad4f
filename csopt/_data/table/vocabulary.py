"""The texts that a model may hold: those that enough of its training rows share."""

import re
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from csopt._base.errors import CsoptError
from csopt._base.notes import Notes
from csopt._data.io.cells import OTHERS, is_missing_number, value_key
from csopt._data.table.columns import Column, Text
from csopt._data.table.dataset import Dataset
from csopt._data.table.numeric import Number
from csopt._data.table.schema import Schema
from csopt._data.table.special import as_training_shows
from csopt._data.table.tags import tagged, tags_of
from csopt.protocols import Array

# How a number was read, such as "$1,200 as 1200".
_READING = re.compile(r".*\d.* as [-+.\de]+")


def narrowed(schema: Schema, training: Dataset, min_rows: int) -> Schema:
    """The schema with only the texts that `min_rows` of the training rows share.

    Those rows also settle its special codes.
    """
    if isinstance(min_rows, bool) or not isinstance(min_rows, Integral) or min_rows < 1:
        raise CsoptError(f"dataset.min_text_rows must be a whole number from 1; got {min_rows!r}.")
    if not schema.features:
        return schema
    features = [
        as_training_shows(one, training.features[one.name]) if isinstance(one, Number) else one
        for one in schema.features
    ]
    if any(map(_texts, features)):
        sizes = _rows_behind(training)
        features = [_narrowed(column, training, sizes, min_rows) for column in features]
    return replace(schema, features=tuple(features))


def recoded(rows: Dataset, wide: Schema, narrow: Schema) -> Dataset:
    """Rows that `wide` has typed, as `narrow` would have typed them."""
    changed: list[Any] = [
        (a, b) for a, b in zip(wide.features, narrow.features, strict=True) if a != b
    ]
    if not changed:
        return rows
    features = rows.features.copy(deep=False)
    for old, new in changed:
        cells = features[new.name]
        if isinstance(new, Text):
            # A gap has the code -1, and so the last text.
            texts = [*cells.cat.categories.tolist(), ""]
            features[new.name] = new.typed(cells.array.codes, texts)
        else:
            features[new.name] = _retagged(cells.to_numpy(), old, new)
    return replace(rows, features=features)


def withhold_examples(notes: Notes, wide: Schema, narrow: Schema) -> None:
    """Keep the texts that the model may not hold out of the notes, which are stored with it."""
    before = {column.name: column for column in wide.features}
    after = {column.name: column for column in narrow.features}

    def shown(name: str | None, example: str) -> str:
        if name not in after or is_missing_number(example):
            return example
        column = after[name]
        if isinstance(column, Text):
            # A merge is quoted as "NORTH with North".
            return example if (column.find(example.split(" with ", 1)) >= 0).all() else ""
        if (key := value_key(example)) in _texts(before[name]):
            return example if key in column.words else ""
        # The form shows how a number was read, without a row's own amount.
        return re.sub("[1-9]", "9", example) if _READING.fullmatch(example) else ""

    notes.redact(shown)


def _texts(column: Column) -> tuple[str, ...]:
    return column.categories if isinstance(column, Text) else column.words


def _rows_behind(training: Dataset) -> Array:
    """How many rows each one stands for: more than one only in a table of counts.

    There, most rows have a twin of another class, and none has a twin of its own. Other weights,
    such as amounts, must not make one person's text look common.
    """
    weights = np.ones(len(training)) if training.weights is None else training.weights
    if (weights > 1).any() and (weights % 1 == 0).all():
        cases = pd.util.hash_pandas_object(training.features, index=False)
        repeats = pd.DataFrame({"case": cases, "label": training.labels}).duplicated()
        if cases.duplicated(keep=False).mean() > 0.5 and not repeats.any():
            return weights
    return (weights > 0).astype(float)


def _narrowed(column: Column, training: Dataset, sizes: Array, min_rows: int) -> Column:
    if not (texts := _texts(column)):
        return column
    cells = training.features[column.name]
    codes = cells.array.codes if isinstance(column, Text) else tags_of(cells.to_numpy()) - 1
    counted = (codes >= 0) & (codes < len(texts)) & (sizes > 0)
    counts = np.bincount(codes[counted], sizes[counted], len(texts))
    is_shared = counts >= min_rows
    if min_rows > 1 and training.groups is not None and np.ptp(training.groups):
        # A text that one group alone has only names that group, and no new group will have it.
        pairs = pd.DataFrame({"code": codes[counted], "group": training.groups[counted]})
        is_shared &= np.bincount(pairs.drop_duplicates()["code"], minlength=len(texts)) > 1
    n_rare = counts[~is_shared].sum()
    is_pooled = n_rare >= min_rows or (isinstance(column, Text) and column.prose)

    def shared(names: tuple[str, ...]) -> tuple[str, ...]:
        kept = tuple(names[at] for at in np.flatnonzero(is_shared))
        return (*kept, OTHERS) if is_pooled else kept

    if isinstance(column, Number):
        return replace(column, words=shared(texts))
    is_known = is_shared[column.find(column.variants)]
    return replace(
        column,
        categories=shared(texts),
        spellings=column.spellings and shared(column.spellings),
        variants=tuple(column.variants[at] for at in np.flatnonzero(is_known)),
        rare_share=round(float(n_rare / max(counts.sum(), 1)), 2),
    )


def _retagged(values: Array, old: Number, new: Number) -> Array:
    tags = {word: tag for tag, word in enumerate(new.words, 1)}
    of_words = tagged(np.array([0, *(tags.get(word, tags.get(OTHERS, 0)) for word in old.words)]))
    of_codes = new.feature(new.with_codes_tagged(np.array(old.special, dtype=float)), Notes())
    values = np.where(np.isnan(values), np.append(of_words, of_codes)[tags_of(values)], values)
    for tag, code in enumerate(new.special, len(new.words) + 1):
        if code not in old.special:
            is_code = values == np.float32((code - new.origin) / new.scale)
            values = np.where(is_code, tagged(np.array([tag])), values)
    return values
