"""Writing a table, chunk by chunk, so that no text in it can become a formula."""

import gzip
import io
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from csopt._base.errors import CsoptError
from csopt._base.files import cannot_write, replacing
from csopt._data.io.cells import TEXT

_FORMULA = re.compile(r"[\t\r]|\s*[-+=@＝＋－＠]")  # noqa: RUF001 - spreadsheets take these too
_HARMLESS = re.compile(r"[+-]+|[+-](\d[\d,]*\.?\d*|\.\d+)(e[+-]?\d+)?%?", re.I | re.ASCII)
_ROWS_OF_A_SHEET = 1_048_576


def write_table(chunks: Iterable[pd.DataFrame], path: Path | str | None) -> None:
    """Write in the format of the path's extension, CSV by default, or to standard output."""
    if path is None or str(path) == "-":
        for text in _delimited(chunks, ","):
            _print(text)
        return
    path = Path(path).expanduser()
    suffixes = [suffix.lower() for suffix in path.suffixes[-2:]] or [""]
    if path.is_dir():
        raise CsoptError(f"{path} is a folder; name a file to write, such as decisions.csv.")
    if suffixes[-1] in (".xls", ".ods", ".json", ".zip", ".bz2", ".xz", ".zst"):
        raise CsoptError(f"Cannot write {path}: use .csv, .tsv, .csv.gz, .parquet or .xlsx.")
    opener: Any = gzip.open if suffixes[-1] == ".gz" else open
    with replacing(path) as scratch, opener(scratch, "wb") as file:
        if suffixes[-1] in (".parquet", ".pq"):
            _write_parquet(chunks, file)
        elif suffixes[-1] == ".xlsx":
            _write_workbook(chunks, file)
        else:
            file.writelines(
                map(str.encode, _delimited(chunks, "\t" if ".tsv" in suffixes else ","))
            )


def _print(text: str) -> None:
    try:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", newline="\n")
        print(text, end="", flush=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise cannot_write("the standard output", error) from error


def _delimited(chunks: Iterable[pd.DataFrame], separator: str) -> Iterator[str]:
    for number, chunk in enumerate(chunks):
        safe = chunk.set_axis([_defused(name) for name in chunk.columns], axis=1)
        for at, dtype in enumerate(chunk.dtypes):
            if dtype.kind == "O":
                cells = [_defused(cell) for cell in chunk.iloc[:, at].tolist()]
                safe.isetitem(at, pd.array(cells, dtype=object))
        yield safe.to_csv(sep=separator, index=False, header=not number, lineterminator="\n")


def _defused(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run; -1 stays as it is."""
    if not isinstance(cell, str):
        return cell
    runs = _FORMULA.match(cell) and not _HARMLESS.fullmatch(cell)
    # The csv module leaves a carriage return unquoted, and it would start a new row.
    return (f"'{cell}" if runs else cell).replace("\r", "\n")


def _write_parquet(chunks: Iterable[pd.DataFrame], file: IO[bytes]) -> None:
    tables = map(_as_arrow, chunks)
    first = next(tables, pa.table({}))
    with pq.ParquetWriter(file, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table.cast(first.schema))


def _as_arrow(chunk: pd.DataFrame) -> pa.Table:
    # Decisions such as 0, 1 and "review" have no one type but text.
    kinds = {
        name: pd.api.types.infer_dtype(chunk[name]) for name in chunk if chunk[name].dtype == "O"
    }
    mixed = {name: TEXT for name, kind in kinds.items() if kind not in ("decimal", "bytes")}
    return pa.Table.from_pandas(chunk.astype(mixed), preserve_index=False)


def _write_workbook(chunks: Iterable[pd.DataFrame], file: IO[bytes]) -> None:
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
        book.save(content := io.BytesIO())
    file.write(content.getbuffer())
