"""Excel workbooks, with their cells turned to text so that they share all the repairs of CSV."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa

from csopt._base import limits
from csopt._base.errors import CsoptError, choices_hint, listing
from csopt._base.notes import Notes
from csopt._data.io.cells import as_text, find_name, name_key
from csopt._data.io.layout import Hints, Row, is_rule
from csopt._data.io.packed import ZIP, blocks_of_bytes, seekable
from csopt._data.io.source import Source, table_of_rows

_HEAD_ROWS = 400


class Workbook(Source):
    usual_decimal = None

    def __init__(self, path: Path, hints: Hints, notes: Notes) -> None:
        rows = sheet_rows(path, hints, notes)[hints.options.skip_rows or 0 :]
        start = self.lay_out(path, rows[:_HEAD_ROWS], hints, notes)
        # An empty row of a sheet is what a blank line is in text.
        data = [row for row in rows[start:] if (any(row) or len(row) == 1) and not is_rule(row)]
        notes.tally(
            "repair", "Skipped empty and ruled rows", len(rows[start:]) - len(data), unit="row"
        )
        self._table = table_of_rows(data, self.names)

    def raw_chunks(self, notes: Notes) -> Iterator[pa.Table]:
        yield self._table


def sheet_rows(path: Path, hints: Hints, notes: Notes) -> list[Row]:
    """The sheet that was asked for, or else the one with the expected names, or the largest."""
    content, wanted = seekable(path), hints.options.sheet
    # Else an old workbook fills the gaps of all its sheets as it opens.
    lazy = {} if next(blocks_of_bytes(path)).startswith(ZIP) else {"on_demand": True}
    sheets: dict[str, list[Row]] = {}
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            pd.ExcelFile(content, engine_kwargs=lazy) as book,
        ):
            titles = [str(title) for title in book.sheet_names]
            for title in titles if wanted is None else [_sheet_title(wanted, titles, path)]:
                sheets[title] = _rows(book, title, path, sum(map(_size, sheets.values())))
    except CsoptError:
        raise
    except Exception as error:  # noqa: BLE001 - the readers raise all kinds on a damaged file
        raise CsoptError(
            f"Cannot read {path} as a workbook ({error}). Save it as .xlsx without a password, "
            "or as CSV."
        ) from None
    expected = {name_key(name) for name in hints.names}

    def merit(title: str) -> tuple[int, int]:
        top = {name_key(cell) for row in sheets[title][:20] for cell in row}
        return len(top & expected), _size(sheets[title])

    title = max(sheets, key=merit)
    if others := [other for other in sheets if other != title and sheets[other]]:
        notes.warn(f"Read the sheet {title!r}, not {listing(others)}; dataset.sheet names another.")
    return sheets[title]


def _rows(book: pd.ExcelFile, title: str, path: Path, n_before: int) -> list[Row]:
    """A sheet up to its last value. Its size is checked before any gap is filled."""
    if book.engine == "openpyxl":
        book.book[title].reset_dimensions()
        values = book.book[title].values
    else:
        if book.engine == "xlrd":
            sheet = book.book.sheet_by_name(title)
            limits.check_spread(path, n_before + sheet.nrows * sheet.ncols)
        values = book.parse(title, header=None, dtype=object, na_filter=False).to_numpy()
    rows, height, width = {}, 0, 0
    for at, row in enumerate(values):
        if cells := {n: as_text(cell) for n, cell in enumerate(row) if cell not in (None, "")}:
            rows[at], height, width = cells, at + 1, max(width, max(cells) + 1)
            limits.check_spread(path, n_before + height * width)
    return [[rows.get(at, {}).get(n, "") for n in range(width)] for at in range(height)]


def _size(rows: list[Row]) -> int:
    return sum(map(len, rows))


def _sheet_title(wanted: object, titles: list[str], path: Path) -> str:
    if (title := find_name(wanted, titles)) is not None:
        return title
    if str(wanted).isdecimal() and int(str(wanted)) < len(titles):
        return titles[int(str(wanted))]
    raise CsoptError(f"{path} has no sheet {str(wanted)!r}. {choices_hint(wanted, titles)}")
