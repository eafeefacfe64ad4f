"""Several files as one table, in the columns that a model was trained on."""

import copy
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from csopt._base import limits
from csopt._base.errors import CsoptError, listing
from csopt._base.notes import Notes
from csopt._base.spec import DatasetSpec
from csopt._data.io.parquet import to_pandas
from csopt._data.io.source import CHUNK_CELLS, Source, no_rows
from csopt._data.table.frames import match_names
from csopt._data.table.later import open_later
from csopt._data.table.numeric import Number
from csopt._data.table.schema import Schema
from csopt.protocols import Array


class Stacked(Source):
    """Each column of the training file keeps its name and place, and any other is left out."""

    def __init__(
        self,
        paths: Sequence[Path],
        schema: Schema,
        options: DatasetSpec,
        needed: Collection[str],
        notes: Notes,
    ) -> None:
        """Every file must have the `needed` columns, besides the features."""
        names = list(dict.fromkeys([*schema.file_columns, *needed, *schema.roles.values()]))
        sources, tables = [], []
        self.lacking: set[str] = set()
        """The columns that some file does not have."""
        for path in paths:
            found = Notes()
            sources.append(source := _opened(path, schema, options, found))
            places = match_names(names, source.names)
            # Rows from before any exploring have no propensity.
            wanted = [
                x for x in dict.fromkeys([*schema.columns, *needed]) if x != options.propensity
            ]
            if missing := [name for name in wanted if name in names and name not in places]:
                raise CsoptError(f"{path} lacks {listing(missing)}, which the run used. Add that.")
            self.lacking |= set(names) - set(places)
            tables.append(_in_order(source, names, places, found))
            notes.include(found, path.name)
        first = sources[0]
        super().__init__(first.path, names if schema.named else None, len(names), notes)
        self.table = pa.table([_joined([t[name] for t in tables]) for name in names], self.names)
        limits.check_shape(self.path, *self.table.shape)
        spelt, places = dict(enumerate(first.spellings)), match_names(names, first.names)
        self.spellings = [spelt.get(places.get(name, -1), name) for name in self.spellings]
        self.separator, self.encoding, self.decimal = first.separator, first.encoding, first.decimal
        self.usual_decimal = first.readings.style.decimal
        numbers = [one for one in schema.number_columns.values() if one.name in names]
        ways = {one.name: _one_way(one, sources, tables) for one in numbers}
        orders = {ways[one.name] for one in numbers if one.dates} - {None}
        self.day_first = bool(orders.pop()) if len(orders) == 1 else None
        """A few weeks' dates may not show their order, which the model knows."""

    def part(
        self, rows: Array | None = None, label: str | None = None, known: Array | None = None
    ) -> Self:
        """A copy with the rows that a mask keeps. Only the `known` ones keep their `label`."""
        part, table = copy.copy(self), self.table
        if label is not None:
            cells = pc.if_else(pa.array(known), table[label], None)
            table = table.set_column(self.names.index(label), label, cells)
        part.table, part.marks = table if rows is None else table.filter(rows), {}
        vars(part).pop("head", None)
        return part

    def chunks(self, notes: Notes) -> Iterator[pa.Table]:
        step = max(CHUNK_CELLS // len(self.names), 1_000)
        return (self.table.slice(start, step) for start in range(0, len(self.table), step))

    def columns(
        self, verbatim: Collection[str], notes: Notes, only: Collection[str] | None = None
    ) -> Callable[[str], pd.Series]:
        if set(self.table.schema.types) == {pa.string()}:
            return super().columns(verbatim, notes, only)
        return lambda name: to_pandas(self.table[name]).rename(name)


def _opened(path: Path, schema: Schema, options: DatasetSpec, notes: Notes) -> Source:
    if not isinstance(source := open_later(path, schema, notes, options), Source):
        raise CsoptError(f"{path} is LIBSVM, but the run was trained on a table. Give it a table.")
    return source


def _in_order(source: Source, names: list[str], places: dict[str, int], notes: Notes) -> pa.Table:
    chunks = list(source.chunks(notes))
    if not sum(map(len, chunks)):
        raise no_rows(source.path)
    table = pa.concat_tables(chunks)
    return pa.table(
        [_plain(table[places[x]]) if x in places else pa.nulls(len(table)) for x in names], names
    )


def _plain(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    kind = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
    if pa.types.is_decimal(kind):
        return cells.cast(pa.float64())
    return cells.cast(pa.string() if pa.types.is_large_string(kind) else kind)


def _joined(parts: list[pa.ChunkedArray]) -> pa.ChunkedArray:
    """One column of all the files. It is text unless some other type holds every part."""
    with suppress(pa.ArrowException):
        tables = [pa.table([part], ["cells"]) for part in parts]
        cells = pa.concat_tables(tables, promote_options="permissive")["cells"]
        if not pa.types.is_null(cells.type):
            return cells
    return pa.chunked_array([x for part in parts for x in part.cast(pa.string()).chunks])


def _one_way(column: Number, sources: list[Source], tables: list[pa.Table]) -> bool | str | None:
    """The decimal mark, or the order of day and month, that all the files have for a column."""
    paths: dict[bool | str | None, Path] = {}
    for source, table in zip(sources, tables, strict=True):
        reading, cells = source.readings.reading(column), table[column.name]
        if cells.type == pa.string():
            if column.dates or pc.any(pc.match_substring_regex(cells, "[.,]")).as_py():
                paths[reading.day_first if column.dates else reading.decimal] = source.path
        elif pa.types.is_floating(cells.type) and not column.dates:
            paths["."] = source.path
    paths.pop(None, None)
    if len(paths) > 1:
        what = "orders of day and month" if column.dates else "decimal marks"
        raise CsoptError(
            f"{listing(map(str, paths.values()))} write {column.name!r} with different {what}. "
            "Save them in the same way."
        )
    return next(iter(paths), None)
