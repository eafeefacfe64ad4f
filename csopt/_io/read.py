"""Opening a file by its content."""

import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from csopt._base import CsoptError, Notes
from csopt._io.cells import as_text
from csopt._io.delimited import Delimited, find_separator, head_lines, numbered_rows
from csopt._io.formats import Arff, Parquet, Workbook, sheet_rows, to_pandas
from csopt._io.layout import Row
from csopt._io.libsvm import Libsvm, looks_like_libsvm
from csopt._io.packed import existing_file, find_encoding, first_bytes
from csopt._io.source import Hints, Source

# A chunk of a file carries the file's decimal mark in its attrs, under this key.
DECIMAL = "csopt.decimal"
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


def read_rows(path: Path | str, hints: Hints, notes: Notes) -> tuple[list[Row], str | None]:
    """Every row of a small file as text, header and junk included, and its separator."""
    path = existing_file(path)
    start = first_bytes(path)
    if start.startswith(_WORKBOOK):
        return sheet_rows(path, hints, notes), None
    if start.startswith(_PARQUET):
        source = Parquet(path, notes)
        frame = pd.concat([pd.DataFrame(columns=source.names), *read_frames(source, notes)])
        return [source.names, *frame.map(as_text).to_numpy().tolist()], None
    encoding = find_encoding(path, None, hints.encoding, notes)
    lines = head_lines(path, encoding, most_lines=2_000, most_characters=2**24)
    separator = find_separator(lines[:100], hints)
    return [row for _, row in numbered_rows(lines, separator)], separator


def read_frames(source: Source, notes: Notes) -> Iterator[pd.DataFrame]:
    n_rows = 0
    for chunk in source.chunks(notes):
        frame = to_pandas(chunk)
        frame.index = pd.RangeIndex(n_rows, n_rows := n_rows + len(frame))
        if source.decimal:
            frame.attrs[DECIMAL] = source.decimal
        yield frame
