"""Opening a file by its content."""

import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from csopt._base import limits
from csopt._base.errors import CsoptError, choices_hint
from csopt._base.notes import Notes
from csopt._data.io.arff import Arff
from csopt._data.io.cells import as_text
from csopt._data.io.delimited import Delimited, find_separator, head_lines, numbered_rows
from csopt._data.io.layout import Hints, Row
from csopt._data.io.libsvm import Libsvm, looks_like_libsvm
from csopt._data.io.packed import ZIP, blocks_of_bytes, find_encoding
from csopt._data.io.parquet import Parquet, parts_of, to_pandas
from csopt._data.io.source import Source
from csopt._data.io.workbook import Workbook, sheet_rows

_WORKBOOK = (ZIP, b"\xd0\xcf\x11\xe0")
_ARFF = re.compile(r"(?:\s|%.*\n)*+@(?:relation|attribute)\b", re.I)
_PARQUET = b"PAR1\x15"
_NOT_TABLES = {
    "JSON": r'\s*(\[\s*)?(\{\s*"[^"]*"\s*:|\[\s*[\d"])',
    "HTML or XML": r"(?i)\s*<(!doctype|html|\?xml|table)",
    "a Git LFS pointer": r"version https://git-lfs",
}


def open_source(path: Path | str, hints: Hints, notes: Notes) -> Source | Libsvm:
    path, start = _opening(path)
    if start.startswith(_PARQUET):
        return Parquet(path, notes)
    if start.startswith(_WORKBOOK):
        return Workbook(path, hints, notes)
    encoding = find_encoding(path, hints.options.encoding, hints.encoding, notes)
    head = head_lines(path, encoding)
    if _ARFF.match("".join(head)) or (start.startswith(b"%") and b"@attribute" in start.lower()):
        return Arff(path, encoding, hints, notes)
    if looks_like_libsvm(head):
        return Libsvm(path, encoding)
    for kind, opening in _NOT_TABLES.items():
        if re.match(opening, "".join(head[:5])):
            raise CsoptError(f"{path} is {kind}, not a table. Save the rows as CSV or Parquet.")
    return Delimited(path, encoding, hints, notes)


def read_rows(path: Path | str, hints: Hints, notes: Notes) -> tuple[list[Row], str | None]:
    """Every row of a small file as text, header and junk included, and its separator."""
    path, start = _opening(path)
    if start.startswith(_WORKBOOK):
        return sheet_rows(path, hints, notes), None
    if start.startswith(_PARQUET):
        source = Parquet(path, notes)
        frame = to_pandas(source.head[:2_000])
        return [source.names, *frame.map(as_text).to_numpy().tolist()], None
    lines = head_lines(path, find_encoding(path, None, None, notes), most=(2_000, 2**24))
    separator = find_separator(lines[:100], hints)
    rows = [row for _, row in numbered_rows(lines, separator)]
    limits.check_spread(path, len(rows) * max(map(len, rows), default=0))
    return rows, separator


def read_frames(source: Source, notes: Notes) -> Iterator[pd.DataFrame]:
    n_rows = 0
    for chunk in source.chunks(notes):
        frame = to_pandas(chunk)
        frame.index = pd.RangeIndex(n_rows, n_rows := n_rows + len(frame))
        yield frame


def _opening(path: Path | str) -> tuple[Path, bytes]:
    """A path that holds something, and its first bytes."""
    path = Path(path).expanduser()
    try:
        files = parts_of(path) if path.is_dir() else [path] if path.is_file() else []
        others = [] if path.exists() else sorted(path.parent.glob(f"[!.]*{path.suffix}"))
    except OSError as error:
        raise CsoptError(f"Cannot read {path}: {error.strerror}.") from None
    start = next(blocks_of_bytes(files[0]), b"") if files else b""
    if start.startswith(_PARQUET) or (start and path.is_file()):
        return path, start
    if path.is_file():
        raise CsoptError(f"{path} is empty. Export it again.")
    if path.exists():
        kind = "a folder, and not one of Parquet files" if path.is_dir() else "a pipe or device"
        raise CsoptError(f"{path} is {kind}; name one file that holds the table.")
    names = [other.name for other in others]
    hint = choices_hint(path.name, names) if names else f"The working folder is {Path.cwd()}."
    raise CsoptError(f"There is no file {path}. {hint}")
