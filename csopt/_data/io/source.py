"""An opened table: its column names, and its cells in chunks or a column at a time."""

import re
from array import array
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from csopt._base import limits
from csopt._base.errors import CsoptError
from csopt._base.notes import Notes, shortened
from csopt._data.io.cells import MISSING_NUMBER, TEXT, as_text, note_missing, tidy, unique_names
from csopt._data.io.layout import Hints, Row, find_layout, is_quantity
from csopt._data.io.numerals import plain_numbers
from csopt.protocols import Array

CHUNK_CELLS = 500_000
READINGS = "csopt.readings"
_MARKS = pa.array(sorted(MISSING_NUMBER))
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt):?", re.I)
_SUBTOTAL = r"(?i)^\s*(sub-? ?total|zwischensumme):?\s*$"
_REMARK = re.compile(r"[#`*(=-].*|\S+ \S+ .*|.*:.*", re.S)
_MOST_FOOTER_ROWS = 10
_CELLS_TO_JUDGE = 5_000
_DECIMAL_MARKS = {"point": ".", "dot": ".", ".": ".", "comma": ",", ",": ","}
_HEAD_ROWS = 400


class Source:
    """A table whose cells arrive as text. Formats with types of their own override `columns`."""

    decimal: str | None = None
    """The decimal mark, if the user names it."""
    usual_decimal: str | None = "."
    """The decimal mark if no cell tells it; None if either is likely."""
    separator = ""
    marks: Mapping[str, str] = {}
    """The decimal mark of each column's bare numbers. Without one, they must be whole."""
    readings: Any = None
    """How a later file writes the columns of training. Its frames carry this in their attrs."""
    encoding: str | None = None
    target: str | None = None
    weight: str | None = None
    categorical: Collection[str] = ()
    hints = Hints()

    def __init__(self, path: Path, header: Row | None, width: int, notes: Notes) -> None:
        limits.check_shape(path, 0, width)
        self.path = path
        self.named = header is not None
        self._header = header
        self.spellings: Sequence[Any] = header or ()
        """The names as pandas would have them, before they were tidied."""
        written = [tidy(name) for name in header or map(str, range(width))]
        given = [name or f"column_{at}" for at, name in enumerate(written)]
        self.names = unique_names(given)
        self.unnamed = {name for name, was in zip(self.names, written, strict=True) if not was}
        renamed = [name for name, was in zip(self.names, given, strict=True) if name != was]
        notes.tally(
            "repair", "Numbered repeated column names", len(renamed), unit="name", examples=renamed
        )

    def lay_out(self, path: Path, rows: list[Row], hints: Hints, notes: Notes) -> int:
        """Set the source up from its first rows, and return how many stand above the data."""
        header, start, width = find_layout(path, rows, hints, notes)
        Source.__init__(self, path, header, width, notes)
        self.hints = hints
        self.spell(rows[:start])
        if (given := hints.options.decimal) is not None and given not in _DECIMAL_MARKS:
            raise CsoptError(f"dataset.decimal is point or comma; got {given!r}.")
        self.decimal = _DECIMAL_MARKS.get(given or "")
        return start

    def spell(self, above: list[Row]) -> None:
        """Take the header's spellings from the rows above the data."""
        written = {tidy(cell): cell for row in reversed(above) for cell in row}
        self.spellings = [written.get(name, name) for name in self._header or ()]

    def raw_chunks(self, notes: Notes) -> Iterator[pa.Table]:
        raise NotImplementedError

    def chunks(self, notes: Notes) -> Iterator[pa.Table]:
        """The data rows, without empty rows, repeats of the header, subtotals and a footer."""
        # The last chunk may be too short to show what a footer differs from, so two are held.
        held: list[pa.Table] = []
        for chunk in self.raw_chunks(notes):
            held += filter(len, [self._without_blanks(chunk, notes)])
            if len(held) > 2:
                yield held.pop(0)
        if held:
            yield _without_footer(pa.concat_tables(held), self.hints, notes)

    def columns(
        self, verbatim: Collection[str], notes: Notes, only: Collection[str] | None = None
    ) -> Callable[[str], pd.Series]:
        """A function that hands over each whole column once, and lets go of it.

        Columns of bare numbers are converted while they are read, unless they are `verbatim`,
        so that a large file is never held as text. With `only`, other columns need not be held.
        """
        names = [name for name in self.names if only is None or name in only]
        gathered = {name: _Gatherer(name in verbatim, self.marks.get(name, "")) for name in names}
        self._gather(gathered, notes)
        if late := {name: _Gatherer(True, None) for name in gathered if gathered[name].gave_up}:
            self._gather(late, Notes())
        gathered |= late
        return lambda name: gathered.pop(name).column(name, notes)

    def is_blank(self, name: str) -> bool:
        """Whether a column is empty in the first rows, as after a trailing separator."""
        cells = self.head[self.names.index(name)].unique().to_pylist()
        return not any(as_text(cell).strip() for cell in cells)

    @cached_property
    def head(self) -> pa.Table:
        """The first chunk."""
        head = next(self.chunks(Notes()), None)
        if head is None or not len(head):
            raise no_rows(self.path)
        return head

    def _gather(self, gathered: dict[str, "_Gatherer"], notes: Notes) -> None:
        n_rows = 0
        for chunk in self.chunks(notes):
            limits.check_shape(self.path, n_rows := n_rows + len(chunk), len(gathered))
            for name, gatherer in gathered.items():
                gatherer.add(chunk[name])

    def _without_blanks(self, chunk: pa.Table, notes: Notes) -> pa.Table:
        blank = _rows_equal_to(chunk, [""] * len(self.names))
        header = _rows_equal_to(chunk, self._header or []) & ~blank
        # A header such as 0, 1, 2 can also be a row of data.
        header &= not all(is_quantity(name) for name in self._header or () if name)
        if self.hints.every_row:
            notes.tally("warning", "Kept rows without any value", blank.sum(), unit="row")
            blank[:] = False
        notes.tally("repair", "Skipped empty rows", int(blank.sum()), unit="row")
        notes.tally("repair", "Skipped repeats of the header", int(header.sum()), unit="row")
        sums = pc.match_substring_regex(chunk[0], _SUBTOTAL).fill_null(False).to_numpy()
        notes.tally("repair", "Skipped subtotals", int(sums.sum()), unit="row")
        return chunk.filter(~junk) if (junk := blank | header | sums).any() else chunk


def no_rows(path: Path) -> CsoptError:
    return CsoptError(f"{path} has a header but no data rows. Export it again.")


def table_of_rows(rows: Sequence[Row], names: Sequence[str]) -> pa.Table:
    """Rows of equal length as a chunk, with null for an empty cell."""
    columns = zip(*rows, strict=True) if rows else [() for _ in names]
    arrays = [pa.array([cell or None for cell in cells], pa.string()) for cells in columns]
    return pa.table(arrays, names=list(names))


class _Gatherer:
    """One column as it is read: numbers while every cell is one, and otherwise text."""

    def __init__(self, verbatim: bool, decimal: str | None) -> None:
        self._decimal = decimal
        self._is_text = verbatim
        # One growing buffer goes back to the system when freed; many small ones would not.
        self._numbers = array("d")
        self._texts: list[pa.Array] = []
        self._marks: list[pa.Array] = []
        self.gave_up = False
        """Whether text turned up after the earlier cells were converted."""

    def add(self, cells: pa.ChunkedArray) -> None:
        if self.gave_up:
            return
        if not self._is_text:
            values = self._as_numbers(cells)
            if values is not None and (self._numbers or not _has_twins(cells, values)):
                self._numbers.frombytes(values.tobytes())
                return
            self.gave_up, self._is_text = len(self._numbers) > 0, True
            self._numbers, self._marks = array("d"), []
        self._texts += cells.dictionary_encode().chunks

    def column(self, name: str, notes: Notes) -> pd.Series:
        if not self._is_text:
            marks = pa.chunked_array(self._marks, pa.string()).value_counts()
            texts, counts = (marks.field(part).to_pylist() for part in ("values", "counts"))
            note_missing(name, texts, counts, notes)
            return pd.Series(np.asarray(self._numbers), name=name, copy=False)
        texts = pa.chunked_array(self._texts, pa.dictionary(pa.int32(), pa.string()))
        return pd.Series(pd.array(texts.cast(pa.large_string()), TEXT), name=name)

    def _as_numbers(self, cells: pa.ChunkedArray) -> Array | None:
        if (values := plain_numbers(cells, self._decimal)) is not None:
            return values
        cells = pc.utf8_trim_whitespace(cells)
        marked = pc.is_in(pc.utf8_lower(cells), _MARKS)
        values = plain_numbers(pc.if_else(marked, None, cells), self._decimal)
        if values is None or (not self._numbers and np.isnan(values).all()):
            return None
        self._marks += cells.filter(marked).chunks
        return values


def _has_twins(cells: pa.ChunkedArray, values: Array) -> bool:
    """Whether one number has two spellings among the first cells, as the codes 7 and 07 have."""
    filled = ~np.isnan(values[:_CELLS_TO_JUDGE])
    n_values = len(set(values[:_CELLS_TO_JUDGE][filled].view(np.int64).tolist()))
    return n_values < filled.sum() and n_values < len(cells[: len(filled)].filter(filled).unique())


def _rows_equal_to(chunk: pa.Table, row: Row) -> Array:
    same = np.full(len(chunk), bool(row))
    for cells, cell in zip(chunk.itercolumns(), row, strict=False):
        if not same.any():
            break
        equal = pc.equal(pc.utf8_trim(cells.fill_null(""), " \t\f\ufeff\xa0\x1a"), cell)
        same &= equal.to_numpy(zero_copy_only=False)
    return same


def _without_footer(chunk: pa.Table, hints: Hints, notes: Notes) -> pa.Table:
    end = len(chunk)
    while end > max(1, len(chunk) - _MOST_FOOTER_ROWS) and chunk.num_columns > 1:
        row = [tidy(cells[end - 1].as_py() or "") for cells in chunk.itercolumns()]
        quoted = ", ".join(filter(None, row))
        at = next((at for at, cell in enumerate(row) if cell), 0)
        above = [cell or "" for cell in chunk[at][: end - 1].to_pylist()] if quoted else []
        if not quoted or not _is_footer(row, at, above):
            break
        known = any(row[at].casefold() in categories for categories in hints.categories)
        # A few words may be a new category, but "Source: CRM" under a row with numbers is none.
        previous = [cells[end - 2].as_py() or "" for cells in chunk.itercolumns() if ": " in quoted]
        has_numbers = any(map(is_quantity, [*row, *previous, *above[:50]]))
        if hints.every_row and (known or not has_numbers):
            notes.warn(f"The row {shortened(quoted)!r} looks like a total or remark, but is kept.")
            break
        notes.tally("repair", "Skipped below the table", 1, unit="line", examples=[quoted])
        end -= 1
    return chunk[:end]


def _is_footer(row: Row, at: int, above: list[str]) -> bool:
    """Whether a row is a total or a remark, and unlike the cells above its first."""
    first, *rest = filter(None, row)
    if _TOTAL.fullmatch(first):
        return all(map(is_quantity, rest)) and first.lower() not in map(str.lower, above)
    usual = above[: max(1, min(len(above) - _MOST_FOOTER_ROWS, 50))]
    return not (rest or at) and _is_remark(first) and not any(map(_is_remark, usual))


def _is_remark(cell: str) -> bool:
    return bool(_REMARK.fullmatch(cell)) and not is_quantity(cell)


class InMemory(Source):
    def __init__(self, frame: pd.DataFrame, named: bool, notes: Notes) -> None:
        self._frame = frame
        header = [str(name) for name in frame.columns] if named else None
        super().__init__(Path("data"), header, frame.shape[1], notes)
        self.spellings = list(frame.columns)

    def chunks(self, notes: Notes) -> Iterator[pa.Table]:
        for start in range(0, len(self._frame), _HEAD_ROWS):
            rows = self._frame.iloc[start : start + _HEAD_ROWS].astype(object)
            yield pa.table([list(map(as_text, cells)) for _, cells in rows.items()], self.names)

    def columns(
        self, verbatim: Collection[str], notes: Notes, only: Collection[str] | None = None
    ) -> Callable[[str], pd.Series]:
        limits.check_shape(self.path, *self._frame.shape)
        frame = self._frame.set_axis(self.names, axis=1).reset_index(drop=True)
        return frame.__getitem__
