"""Delimited text. Arrow parses each regular block, and the csv module any other."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from csopt._base import limits
from csopt._base.errors import CsoptError
from csopt._base.notes import Notes, shortened
from csopt._data.io.cells import name_key, tidy
from csopt._data.io.layout import STROKES, Comments, Hints, Row, is_quantity, is_rule, usual_width
from csopt._data.io.packed import open_text, read_line
from csopt._data.io.source import Source, table_of_rows

SPACES = " "
_SEPARATORS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": SPACES}
_NO_SEPARATOR = "\x1f"
_FEWEST_HEAD_LINES = 12
_BLOCK_CHARACTERS = 2**21
_ROWS_OF_A_WIDE_BLOCK = 500
_LONGEST_QUOTED_LINES = 2_000
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")


class Delimited(Source):
    encoding: str

    def __init__(self, path: Path, encoding: str, hints: Hints, notes: Notes) -> None:
        self.encoding = encoding
        skipped = hints.options.skip_rows or 0
        head = head_lines(path, encoding, skipped)
        fields = (max(map(line.count, ",;|\t")) for line in head)
        limits.check_shape(path, 0, min(fields, default=0) + 1)
        self.separator = find_separator(head, hints)
        numbered = list(numbered_rows(head, self.separator))
        rows = [row for _, row in numbered]
        self.usual_decimal = "." if self.separator == "," else None
        start = self.lay_out(path, rows, hints, notes)
        self._comments = Comments(rows[start:], len(self.names))
        self._lines_above = skipped + (numbered[start - 1][0] if start else 0)
        above = csv.reader(head[: self._lines_above - skipped], delimiter=self.separator)
        self.spell(list(above))  # With the spaces after each separator, which pandas keeps.

    def raw_chunks(self, notes: Notes) -> Iterator[pa.Table]:
        size = max(_BLOCK_CHARACTERS, 8 * len(self.names) * _ROWS_OF_A_WIDE_BLOCK)
        with open_text(self.path, self.encoding) as text:
            for _ in range(self._lines_above):
                text.readline()
            line = self._lines_above
            for block in self._without_empty_end(blocks_of_lines(text, self.path, size), notes):
                chunk = None if self._may_hold_junk(block) else self._parse_regular(block)
                n_lines = block.count("\n")
                if chunk is None or len(chunk) < n_lines:
                    self._check_quotes(block, line)
                yield self._parse_any(block, line, notes) if chunk is None else chunk
                line += n_lines

    def _without_empty_end(self, blocks: Iterable[str], notes: Notes) -> Iterator[str]:
        """Spreadsheets save the formatted rows under a table as lines of bare separators."""
        empty = ""
        for block in blocks:
            block, empty = empty + block, ""
            if len(self.names) > 1:
                last = len(block.rstrip(f"{self.separator} \n"))
                end = last and (block.find("\n", last) + 1 or len(block))
                block, empty = block[:end], block[end:]
            if block:
                yield block
        n_rows = sum(self.separator in line for line in empty.split("\n"))
        if n_rows == 1:  # One alone is as likely a row whose values are all missing.
            yield empty
        else:
            notes.tally("repair", "Skipped empty rows", n_rows, unit="row")

    def _may_hold_junk(self, block: str) -> bool:
        """Whether a line may be ruled or a comment, which only `_parse_any` skips."""
        if "#" in block and re.search(r"^#+\s", block, re.M):
            return True
        drawn = (line for line in block.split("\n") if any(map(line.__contains__, STROKES)))
        return any(map(block.__contains__, STROKES)) and any(
            is_rule(line.replace('"', "").split(self.separator)) for line in drawn
        )

    def _parse_regular(self, block: str) -> pa.Table | None:
        separator = self.separator
        if separator == SPACES and '"' not in block:
            block = "\n".join(" ".join(line.split()) for line in block.split("\n"))
        spaced = f"{separator} " in block
        if '"' in block and (separator == SPACES or (spaced and ' "' in block)):
            return None
        # A missing value in a table of one column is an empty line.
        data, skips = block.encode(), len(self.names) > 1 or not self.hints.every_row
        try:
            chunk = arrow_csv.read_csv(
                pa.BufferReader(data),
                arrow_csv.ReadOptions(
                    column_names=self.names, use_threads=False, block_size=len(data) + 1
                ),
                arrow_csv.ParseOptions(
                    delimiter=separator, newlines_in_values=True, ignore_empty_lines=skips
                ),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(self.names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid:
            return None
        if spaced:
            return pa.table([pc.utf8_ltrim(cells, " ") for cells in chunk.columns], self.names)
        return chunk

    def _parse_any(self, block: str, lines_above: int, notes: Notes) -> pa.Table:
        width, rows = len(self.names), []
        for line, row in numbered_rows(io.StringIO(block), self.separator):
            where = f"line {lines_above + line:,}"
            if is_rule(row) or self._comments.holds(row):
                what, text = "Skipped comments and ruled lines", self.separator.join(row)
                notes.tally("repair", what, 1, unit="line", examples=[text])
                continue
            if any(map(tidy, row[width:])):
                raise CsoptError(
                    f"In {self.path}, {where} has {len(row)} fields where the table has {width}: "
                    f"{shortened(self.separator.join(row))!r}. Put quotes around a value that "
                    "holds the separator, or name the right one with dataset.separator."
                )
            if 1 < len(row) < width and not set(self.names[len(row) :]) <= self.unnamed:
                notes.tally(
                    "warning",
                    f"Rows with fewer than {width} fields had their last ones read as missing",
                    1,
                    unit="row",
                    examples=[where],
                    remedy="Check that no field was lost from the middle.",
                )
            if len(row) > 1 or width == 1 or any(map(tidy, row)):
                limits.check_spread(self.path, (lines_above + line) * (width - len(row)))
                rows.append(row[:width] + [""] * (width - len(row)))
        return table_of_rows(rows, self.names)

    def _check_quotes(self, block: str, lines_above: int) -> None:
        """Refuse a stray quote, which would swallow the rows after it."""
        if '"' not in block:
            return
        start, n_separators = 0, len(self.names) - 1
        for line, row in numbered_rows(io.StringIO(block), self.separator):
            for cell in row if line > start + 1 else ():
                lines = cell.split("\n")
                whole = [text.count(self.separator) == n_separators for text in lines[1:-1]]
                if n_separators and whole and sum(whole) > 0.8 * len(whole):
                    raise CsoptError(
                        f"In {self.path}, a quote opens on line {lines_above + start + 1:,} and "
                        f"swallows the rows after it: {shortened(lines[0])!r}. Close or remove it."
                    )
            start = line


def head_lines(
    path: Path, encoding: str, skipped: int = 0, most: tuple[int, int] = (400, 2**18)
) -> list[str]:
    """The first lines, up to the `most` lines or characters."""
    if skipped < 0:
        raise CsoptError(f"dataset.skip_rows is a number of lines from 0; got {skipped}.")
    lines: list[str] = []
    size = 0
    with open_text(path, encoding) as text:
        while skipped and read_line(text, path):
            skipped -= 1
        while len(lines) < most[0] and (line := read_line(text, path)):
            lines.append(_without_colour(line))
            if (size := size + len(line)) > most[1] and len(lines) >= _FEWEST_HEAD_LINES:
                break
    return lines


def blocks_of_lines(text: TextIO, path: Path, size: int = _BLOCK_CHARACTERS) -> Iterator[str]:
    """Whole lines, about `size` characters at a time, not parted inside quotes."""
    while block := text.read(size):
        parts = [block, read_line(text, path)]
        quotes = sum(part.count('"') for part in parts)
        # An inch mark is never closed, so the search for the closing quote has an end.
        while quotes % 2 and parts[-1] and len(parts) < _LONGEST_QUOTED_LINES:
            parts.append(read_line(text, path))
            quotes += parts[-1].count('"')
        yield _without_colour("".join(parts))


def _without_colour(text: str) -> str:
    """Output saved from a terminal has codes for its colours."""
    return _COLOUR.sub("", text) if "\x1b" in text else text


def numbered_rows(
    lines: Iterable[str], separator: str, **dialect: Any
) -> Iterator[tuple[int, Row]]:
    """Each row, with the number of the line on which it ends."""
    csv.field_size_limit(max(csv.field_size_limit(), 4 * limits.LONGEST_LINE))
    if separator == SPACES:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, **dialect)
    for row in reader:
        yield reader.line_num, row


def find_separator(head: list[str], hints: Hints) -> str:
    if (given := hints.options.separator) is not None:
        separator = _SEPARATORS.get(given, "\t" if given == "\\t" else given)
        if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
            raise CsoptError(
                f"dataset.separator is one character or one of {', '.join(_SEPARATORS)}; "
                f"got {given!r}."
            )
        return separator
    if head and (declared := re.fullmatch(r'"?sep=([,;|\t])"?\s*', head[0], re.I)):
        return declared[1]
    if head and [name_key(head[0].strip('"\n'))] == [name_key(name) for name in hints.names]:
        return _NO_SEPARATOR
    merits = {separator: _merit(head, separator) for separator in _SEPARATORS.values()}
    best = max(merits, key=merits.__getitem__)
    return best if merits[best] else _NO_SEPARATOR


def _merit(head: list[str], separator: str) -> float:
    """High if the separator gives rows of one width, whose cells are numbers or plain words."""
    if not any(separator in line for line in head) and separator != SPACES:
        return 0.0
    rows = [row for _, row in numbered_rows(head, separator) if row and not is_rule(row)]
    if (width := usual_width(rows)) < 2:
        return 0.0
    regular = [row for row in rows if len(row) == width]
    cells = [cell for row in regular[-10:] for cell in row[:50] if cell] or [""]
    others = re.compile("[{}]".format("\t;|,".replace(separator, "")))
    tidiness = sum(2 if is_quantity(cell) else not others.search(cell) for cell in cells)
    return len(regular) / len(rows) * (0.5 + tidiness / len(cells))
