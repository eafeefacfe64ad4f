"""A table's keys, times and values, read a chunk at a time."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from csopt._base.errors import CsoptError, choices_hint
from csopt._base.notes import Notes
from csopt._base.spec import DatasetSpec
from csopt._data.io import dates
from csopt._data.io.cells import distinct, find_name, first_row, is_missing_number, value_keys
from csopt._data.io.read import read_frames
from csopt._data.io.source import READINGS, Source
from csopt._data.table.frames import as_frame, names_of
from csopt._data.table.later import open_later
from csopt._data.table.readings import Readings
from csopt._data.table.schema import Schema
from csopt._data.table.summaries import History, Timing, Value
from csopt.protocols import Array

_CHUNK_ROWS, _CELLS_FOR_ZONES = 2**19, 100


class Keys(NamedTuple):
    """A column as positions among its distinct keys; -1 for a gap."""

    codes: Array
    names: pd.Index

    @classmethod
    def of(cls, cells: pd.Series, case_sensitive: bool) -> Self:
        codes, texts = distinct(cells)
        keys = pd.Series(
            [key or None for key in value_keys(texts, case_sensitive, ())], dtype=object
        )
        merged, names = pd.factorize(keys)
        return cls(merged.astype(np.int32)[codes], names)

    def among(self, other: "Keys") -> Array:
        """The codes that `other` has for these keys."""
        return np.append(other.names.get_indexer(self.names), -1).astype(np.int32)[self.codes]


@dataclass(frozen=True)
class Timeline:
    keys: dict[str, Keys]
    """By the names of the rows' columns."""
    moments: dict[Timing, Array]
    values: dict[Value, Array]
    zoned: set[bool]
    """Whether its times of day have a zone; both if only some do."""

    @classmethod
    def read(
        cls,
        given: Any,
        table: str,
        schema: Schema,
        timings: Collection[Timing],
        values: Collection[Value],
        title: str,
    ) -> Self:
        """`given` is a frame, a path, a source or a list of them, with the columns of `table`."""
        history = schema.history
        assert history is not None
        own, reading = history.tables[table], schema_of(schema, table)
        timings = dict.fromkeys([history.timing(table), *timings])
        parts: dict[Any, list[Any]] = {each: [] for each in (*own.keys, *timings, *values)}
        zoned: set[bool] = set()
        for frame in frames_of(given, reading):
            cells = _Cells(frame, reading, title)
            cells.check_times(own.time)
            zoned |= _zones(cells.column(own.time))
            for name, column in own.keys.items():
                parts[name].append(cells.column(column))
            for timing in timings:
                parts[timing].append(history.moments(table, timing, cells))
            for value in values:
                parts[value].append(value.of(cells))
        is_cased = schema.style.case_sensitive
        return cls(
            {name: Keys.of(pd.concat(parts.pop(name)), is_cased) for name in own.keys},
            {timing: np.concatenate(parts.pop(timing)) for timing in timings},
            {value: np.concatenate(parts.pop(value)) for value in values},
            zoned,
        )

    @property
    def times(self) -> Array:
        return next(iter(self.moments.values()))

    def take(self, rows: Array) -> "Timeline":
        return Timeline(
            {name: Keys(keys.codes[rows], keys.names) for name, keys in self.keys.items()},
            {timing: moments[rows] for timing, moments in self.moments.items()},
            {value: values[rows] for value, values in self.values.items()},
            self.zoned,
        )


def schema_of(schema: Schema, table: str) -> Schema:
    """How a past table is read."""
    numbers = (schema.history or History()).tables[table].numbers
    return Schema(numbers, style=schema.style, encoding=schema.encoding)


def frames_of(given: Any, schema: Schema) -> Iterator[pd.DataFrame]:
    """At least one, with the rows numbered through."""
    if isinstance(given, list):
        yield from (frame for part in given for frame in frames_of(part, schema))
        return
    if hasattr(given, "columns") and not isinstance(given, Source):
        whole = as_frame(given)[0]
        whole = whole.set_axis(names_of(whole), axis=1).reset_index(drop=True)
        starts = range(0, max(len(whole), 1), _CHUNK_ROWS)
        yield from (whole.iloc[start : start + _CHUNK_ROWS] for start in starts)
        return
    source = (
        given if isinstance(given, Source) else open_later(given, schema, Notes(), DatasetSpec())
    )
    if not isinstance(source, Source):
        raise CsoptError(f"{source.path} is LIBSVM, which has no keys or times. Give a table.")
    for frame in read_frames(source, Notes()):
        frame.attrs[READINGS] = source.readings or Readings(schema.style)
        yield frame


class _Cells:
    def __init__(self, frame: pd.DataFrame, schema: Schema, title: str) -> None:
        self._frame, self._schema, self._title = frame, schema, title
        self.amount, self._texts = cache(self._amount), cache(lambda x: distinct(self.column(x)))

    def column(self, name: str) -> pd.Series:
        if (found := find_name(name, names := list(self._frame))) is None:
            raise CsoptError(
                f"The column {name!r} is missing from {self._title}. {choices_hint(name, names)}"
            )
        return self._frame[found]

    def check_times(self, name: str) -> None:
        if (faulty := ~np.isfinite(self.amount(name))).any():
            raise CsoptError(
                f"In {self._title}, every row needs a time, but in {name!r} "
                f"{first_row(self.column(name), faulty)}. Fill it in, or remove such rows."
            )

    def marks(self, name: str, text: str, classes: tuple[str, ...]) -> Array:
        codes, texts = self._texts(name)
        is_cased = self._schema.style.case_sensitive
        wanted, *known = value_keys([text, *classes], is_cased, ())
        marks = [
            key == wanted if key in (wanted, *known) or not is_missing_number(each) else np.nan
            for each, key in zip(texts, value_keys(texts, is_cased, ()), strict=True)
        ]
        return np.array(marks, dtype=np.float32)[codes]

    def _amount(self, name: str) -> Array:
        self.column(name)
        values = self._schema.numbers(self._frame, name, needed=False)
        return np.where(np.isinf(values), np.nan, values)


def _zones(cells: pd.Series) -> set[bool]:
    if cells.dtype.kind == "M":
        return {cells.dt.tz is not None} if len(cells) else set()
    sample: Iterable[str] = distinct(cells.iloc[:: len(cells) // _CELLS_FOR_ZONES + 1])[1]
    moments = dates.parse_dates(list(sample), None)
    return set((~np.isnan(moments.offsets[~np.isnat(moments.clocks)])).tolist())
