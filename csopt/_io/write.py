"""Writing a table, chunk by chunk, so that no text in it can become a formula."""

import gzip
import re
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from csopt._base import CsoptError, replacing

_FORMULA = re.compile(r"[\t\r]|\s*[-+=@＝＋－＠]")  # noqa: RUF001 - spreadsheets take these too
_HARMLESS = re.compile(r"[+-]+|[+-](\d[\d,]*\.?\d*|\.\d+)(e[+-]?\d+)?%?", re.I | re.ASCII)
_ROWS_OF_A_SHEET = 1_048_576


def defuse(text: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run; -1 stays as it is."""
    if isinstance(text, str) and _FORMULA.match(text) and not _HARMLESS.fullmatch(text):
        return f"'{text}"
    return text


def write_table(chunks: Iterable[pd.DataFrame], path: Path | str | None) -> None:
    """Write in the format of the path's extension, CSV by default, or to standard output."""
    if path is None or str(path) == "-":
        _write_delimited(chunks, _print, ",")
        return
    path = Path(path).expanduser()
    suffixes = [suffix.lower() for suffix in path.suffixes[-2:]] or [""]
    separator = "\t" if ".tsv" in suffixes else ","
    if path.is_dir():
        raise CsoptError(f"{path} is a folder; name a file to write, such as decisions.csv.")
    if suffixes[-1] in (".xls", ".ods", ".json", ".zip", ".bz2", ".xz", ".zst"):
        raise CsoptError(f"Cannot write {path}: use .csv, .tsv, .csv.gz, .parquet or .xlsx.")
    if path.exists() and not path.is_file():
        # A pipe or /dev/null must be written to, not replaced.
        with path.open("wb") as device:
            _write_delimited(chunks, device.write, separator)
        return
    with replacing(path) as scratch:
        if suffixes[-1] in (".parquet", ".pq"):
            _write_parquet(chunks, scratch)
        elif suffixes[-1] == ".xlsx":
            _write_workbook(chunks, scratch)
        else:
            with gzip.open(scratch, "wb") if suffixes[-1] == ".gz" else scratch.open("wb") as file:
                _write_delimited(chunks, file.write, separator)


def _print(data: bytes) -> None:
    if hasattr(sys.stdout, "buffer"):
        # The table is UTF-8 whatever the terminal's locale.
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
    else:
        sys.stdout.write(data.decode())
    sys.stdout.flush()


def _write_delimited(
    chunks: Iterable[pd.DataFrame], write: Callable[[bytes], object], separator: str
) -> None:
    for number, chunk in enumerate(chunks):
        safe = chunk.set_axis([_field(name) for name in chunk.columns], axis=1)
        for at, dtype in enumerate(chunk.dtypes):
            if dtype.kind == "O":
                cells = [_field(cell) for cell in chunk.iloc[:, at].tolist()]
                safe.isetitem(at, pd.array(cells, dtype=object))
        text = safe.to_csv(sep=separator, index=False, header=not number, lineterminator="\n")
        write(text.encode())


def _field(cell: Any) -> Any:
    # The csv module leaves a carriage return unquoted, and it would start a new row.
    return defuse(cell).replace("\r", "\n") if isinstance(cell, str) else cell


def _write_parquet(chunks: Iterable[pd.DataFrame], path: Path) -> None:
    tables = map(_as_arrow, chunks)
    first = next(tables, pa.table({}))
    with path.open("wb") as file, pq.ParquetWriter(file, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table.cast(first.schema))


def _as_arrow(chunk: pd.DataFrame) -> pa.Table:
    # Decisions such as 0, 1 and "review" have no one type but text.
    mixed = [name for name, cells in chunk.items() if _is_mixed(cells)]
    return pa.Table.from_pandas(chunk.astype(dict.fromkeys(mixed, "str")), preserve_index=False)


def _is_mixed(cells: pd.Series) -> bool:
    return cells.dtype == object and pd.api.types.infer_dtype(cells) not in ("decimal", "bytes")


def _write_workbook(chunks: Iterable[pd.DataFrame], path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, Cell

    def cell(value: Any) -> Any:
        if not isinstance(value, str):
            return None if pd.isna(value) else value
        text = Cell(sheet, row=1, column=1, value=ILLEGAL_CHARACTERS_RE.sub("", value))
        text.data_type = "s"
        return text

    book = Workbook(write_only=True)
    sheet = book.create_sheet()
    n_rows = 1
    try:
        for number, chunk in enumerate(chunks):
            if (n_rows := n_rows + len(chunk)) > _ROWS_OF_A_SHEET:
                raise CsoptError("The rows do not fit an Excel sheet; write .csv or .parquet.")
            if not number:
                sheet.append([cell(name) for name in chunk.columns])
            for row in chunk.itertuples(index=False):
                sheet.append([cell(value) for value in row])
    finally:
        # Saving is what releases the sheet's temporary file.
        book.save(path)
