"""Opening a file by its content, and streaming later rows to a model."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from csopt._data.cells import as_text, unique_names
from csopt._data.columns import Text
from csopt._data.delimited import Delimited, find_separator, head_lines, numbered_rows
from csopt._data.formats import Arff, Parquet, Workbook, sheet_rows, to_pandas
from csopt._data.layout import Row
from csopt._data.libsvm import Libsvm, aligned, looks_like_libsvm
from csopt._data.notes import Notes, counted
from csopt._data.packed import existing_file, find_encoding, first_bytes
from csopt._data.schema import DECIMAL, Schema
from csopt._data.source import Hints, Source, no_rows
from csopt._errors import CsoptError, CsoptWarning, listing
from csopt._spec import DatasetSpec

_FEW = 5
_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_ARFF = re.compile(r"(?:\s|%.*\n)*+@(?:relation|attribute)\b", re.I)
_PARQUET = b"PAR1\x15"
_NOT_TABLES = {
    "JSON": r'\s*(\[\s*)?(\{\s*"[^"]*"\s*:|\[\s*[\d"])',
    "HTML or XML": r"(?i)\s*<(!doctype|html|\?xml|table)",
    "a Git LFS pointer": r"version https://git-lfs",
}


def open_source(path: Path | str, hints: Hints, notes: Notes) -> Source | Libsvm:
    path = existing_file(path)
    start = first_bytes(path)
    if start.startswith(_PARQUET):
        return Parquet(path, notes)
    if start.startswith(_WORKBOOK):
        return Workbook(path, hints, notes)
    encoding = find_encoding(path, hints.options.encoding, hints.encoding, notes)
    head = head_lines(path, encoding)
    if _ARFF.match("".join(head)) or (start.startswith(b"%") and b"@attribute" in start.lower()):
        return Arff(path, encoding, notes)
    if looks_like_libsvm(head):
        return Libsvm(path, encoding)
    for kind, opening in _NOT_TABLES.items():
        if re.match(opening, "".join(head[:5])):
            raise CsoptError(f"{path} is {kind}, not a table. Save the rows as CSV or Parquet.")
    return Delimited(path, encoding, hints, notes)


def open_later(
    path: Path | str, schema: Schema, notes: Notes, options: DatasetSpec | None = None
) -> Source | Libsvm:
    """Open a file that should have the columns of training, naming them if it has no header."""
    options = options or DatasetSpec()
    if not schema.named and all(isinstance(column, Text) for column in schema.features):
        # Among words alone, a first row of data cannot be told from a header.
        options = replace(options, header=bool(options.header))
    expected = schema.columns if schema.named else ()
    source = open_source(path, Hints(options, expected, schema.encoding), notes)
    if isinstance(source, Source) and not (source.named and schema.named):
        _name_by_position(source, schema, notes)
    if isinstance(source, Source) and schema.style.decimal is None:
        source.decimal = source.decimal or source.usual_decimal
    return source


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


def read_chunks(path: Path | str, schema: Schema, notes: Notes | None = None) -> Iterator[Any]:
    """A file's rows, a few megabytes at a time: frames of all its columns, or sparse matrices.

    Without `notes` to take them, doubts are raised as warnings.
    """
    found = Notes() if notes is None else notes
    source = open_later(path, schema, found)
    chunks: Iterator[Any]
    if isinstance(source, Libsvm):
        chunks = (aligned(matrix, schema, found) for matrix, _ in source.chunks())
    else:
        chunks = _frames(source, found)
    n_rows = 0
    for chunk in chunks:
        if chunk.shape[0]:
            n_rows += chunk.shape[0]
            yield chunk
    if not n_rows:
        raise no_rows(source.path)
    for note in found if notes is None else ():
        if note.kind == "warning":
            warnings.warn(note.text, CsoptWarning, stacklevel=2)


def read_rows(path: Path | str, hints: Hints, notes: Notes) -> tuple[list[Row], str | None]:
    """Every row of a small file as text, header and junk included, and its separator."""
    path = existing_file(path)
    start = first_bytes(path)
    if start.startswith(_WORKBOOK):
        return sheet_rows(path, hints, notes), None
    if start.startswith(_PARQUET):
        source = Parquet(path, notes)
        frame = pd.concat([pd.DataFrame(columns=source.names), *_frames(source, notes)])
        return [source.names, *frame.map(as_text).to_numpy().tolist()], None
    encoding = find_encoding(path, None, hints.encoding, notes)
    lines = head_lines(path, encoding, most_lines=2_000, most_characters=2**24)
    separator = find_separator(lines[:100], hints)
    return [row for _, row in numbered_rows(lines, separator)], separator


def _frames(source: Source, notes: Notes) -> Iterator[pd.DataFrame]:
    n_rows = 0
    for chunk in source.chunks(notes):
        frame = to_pandas(chunk)
        frame.index = pd.RangeIndex(n_rows, n_rows := n_rows + len(frame))
        if source.decimal:
            frame.attrs[DECIMAL] = source.decimal
        yield frame
