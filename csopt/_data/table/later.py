"""Later files, opened with the columns of training in mind."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from csopt._base.errors import CsoptError, listing
from csopt._base.notes import Notes
from csopt._base.spec import DatasetSpec, LaterRows
from csopt._base.wording import counted
from csopt._data.io.cells import unique_names
from csopt._data.io.layout import Hints
from csopt._data.io.libsvm import Libsvm
from csopt._data.io.numerals import plain_numbers
from csopt._data.io.parquet import to_pandas
from csopt._data.io.read import open_source, read_frames
from csopt._data.io.source import READINGS, Source, no_rows
from csopt._data.table.columns import Text
from csopt._data.table.frames import match_names
from csopt._data.table.numeric import Number
from csopt._data.table.readings import Found, Readings, show_their_style
from csopt._data.table.schema import Schema

_FEW = 5
_FIRST_ROWS = 2_000


def aligned(matrix: Any, schema: Schema, notes: Notes) -> Any:
    """The columns that the schema has, out of rows read from a LIBSVM file."""
    first = schema.first_index
    end = first + (schema.sparse_width or len(schema.features))
    matrix.resize(matrix.shape[0], max(matrix.shape[1], end))
    kept = matrix[:, first:end]
    notes.tally(
        "warning",
        f"Ignored indices outside {first} to {end - 1:,}, which training did not see",
        matrix.nnz - kept.nnz,
        unit="value",
    )
    return kept


def open_later(
    path: Path | str,
    schema: Schema,
    notes: Notes,
    options: DatasetSpec | None = None,
    every_row: bool = False,
) -> Source | Libsvm:
    """Open a file that should have the columns of training, naming them if it has no header."""
    options = options or DatasetSpec()
    if not schema.named and all(isinstance(column, Text) for column in schema.features):
        # Among words alone, a first row of data cannot be told from a header.
        options = replace(options, header=bool(options.header))
    made = schema.history.names if schema.history else ()
    expected = [name for name in schema.columns if schema.named and name not in made]
    numbers = [column for column in schema.features if isinstance(column, Number)]
    dates = {column.name for column in numbers if column.dates}
    categories = [column.categories for column in schema.features if isinstance(column, Text)]
    hints = Hints(
        options, expected, schema.encoding, dates=dates, categories=categories, every_row=every_row
    )
    source = open_source(path, hints, notes)
    if isinstance(source, Source) and not (source.named and schema.named):
        _name_by_position(source, schema, notes)
    if isinstance(source, Source):
        _settle(source, schema, options)
    if isinstance(source, Source) and isinstance(options, LaterRows) and options.past:
        return options.past.joined(source, schema, notes)
    return source


def _settle(source: Source, schema: Schema, options: DatasetSpec) -> None:
    """Tell how the file writes the columns that the model uses."""
    style = replace(
        schema.style,
        decimal=source.decimal or schema.style.decimal,
        day_first=options.day_first,
        stated=source.decimal is not None,
        semicolons=source.separator == ";",
    )
    found = match_names(schema.number_columns, source.names)
    columns = [schema.number_columns[name] for name in found]
    numbers = [one for one in columns if one.takes_numbers]
    is_usual = source.separator == "," and not style.stated
    if is_usual and all(_is_bare(one, source.head.column(found[one.name])) for one in numbers):
        columns = [one for one in columns if not one.takes_numbers]

    def cells_of(chunk: pa.Table) -> Found:
        return [(one, to_pandas(chunk.column(found[one.name]))) for one in columns]

    # In a file sorted by date, a day above 12 may be far down.
    chunks = map(cells_of, chain([source.head], islice(source.chunks(Notes()), 1, None)))
    readings = Readings.of(next(filter(show_their_style, chunks), cells_of(source.head)), style)
    source.readings = readings
    source.marks = {
        source.names[at]: readings.reading(schema.number_columns[name]).plain_mark
        for name, at in found.items()
    }


def _is_bare(column: Number, cells: pa.ChunkedArray) -> bool:
    """Whether these are numbers with points and nothing else, as they were in training."""
    return column.decimal == "." and plain_numbers(cells[:_FIRST_ROWS], ".") is not None


def _name_by_position(source: Source, schema: Schema, notes: Notes) -> None:
    if source.named and set(schema.columns) <= set(source.names):
        return
    width = len(source.names)
    whole, trimmed = schema.names_by_position(width), schema.names_by_position(width - 1)
    # A few rows may all lack their last value, so only many show a trailing separator.
    if trimmed and source.is_blank(source.names[-1]) and (not whole or len(source.head) > _FEW):
        whole = unique_names([*trimmed, "trailing"])
    if whole is None:
        raise CsoptError(
            f"{source.path} has {counted(width, 'column')}, but the model was trained on "
            f"{len(schema.columns):,}, and one of the files has no header to match them by. "
            f"Give the columns {listing(schema.columns)} in that order."
        )
    source.names = list(whole)
    if schema.named:
        notes.warn(f"The file has no header; its columns are taken to be {listing(whole)}.")
    elif source.named:
        notes.warn("The training data had no column names, so columns are matched by position.")


def read_chunks(
    path: Path | str,
    schema: Schema,
    notes: Notes,
    options: DatasetSpec | None = None,
    every_row: bool = True,
) -> Iterator[Any]:
    """A file's rows, a few megabytes at a time: frames of all its columns, or sparse matrices."""
    source = open_later(path, schema, notes, options, every_row)
    chunks: Iterator[Any]
    if isinstance(source, Libsvm):
        chunks = (aligned(matrix, schema, notes) for matrix, _ in source.chunks())
    else:
        chunks = read_frames(source, notes)
    n_rows = 0
    for chunk in chunks:
        if chunk.shape[0]:
            n_rows += chunk.shape[0]
            if isinstance(source, Source):
                chunk.attrs[READINGS] = source.readings
            yield chunk
    if not n_rows:
        raise no_rows(source.path)
