"""Finding the table among the first rows of a file: its header, and the junk around it."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, TypeAlias

from csopt._base.errors import CsoptError
from csopt._base.notes import Notes, shortened
from csopt._base.spec import DatasetSpec
from csopt._data.io.cells import is_missing_number, name_key, tidy
from csopt._data.io.dates import looks_like_date
from csopt._data.io.numerals import parse_number

Row: TypeAlias = list[str]

_MOST_JUNK_ROWS = 100
_MOST_COLUMNS_TO_JUDGE = 60
_UNIT = re.compile(
    r"[(\[].*[)\]]|\W{1,2}|°[cf]|[kmcµμ]?(g|m[23²³]?|l|s|w|wh|pa|hz)|\w{1,4}/\w{1,4}"
    r"|h|min|mmhg|bpm|pcs|usd|eur|gbp|chf|lbs?|ft|yrs?|(year|month|week|day|hour|unit)s|"
)
_RULE = re.compile(r"[-=_~+|:\s─-╬]*")
STROKES = ("---", "===", "___", "~~~", "───", "━━━", "═══")
# How database shells end their output.
_ROW_COUNT = re.compile(r"\(\d+ rows?( affected)?\)|\d+ rows? (selected\.|in set.*)")
# A line without a separator that is drawn, a comment or the foot of a page.
_ASIDE = re.compile(r"\W{3,}|(//|-- ).*|page \d+( of \d+)?", re.I)
# What SurveyMonkey and Qualtrics put under the header.
_SURVEY = re.compile(r"(Open-Ended )?Response|\{.ImportId.*")


@dataclass(frozen=True)
class Hints:
    """What is known about a file before it is opened."""

    options: DatasetSpec = field(default_factory=DatasetSpec)
    names: Collection[str] = ()
    """Names that the header should have."""
    encoding: str | None = None
    """Of the training file, like its columns of dates and its categories."""
    dates: Collection[str] | None = None
    categories: Collection[Collection[str]] = ()
    every_row: bool = False
    """Whether to keep whatever could be a row, as when each is owed a decision."""


def is_quantity(cell: str) -> bool:
    return parse_number(cell) is not None or looks_like_date(cell)


def is_rule(row: Row) -> bool:
    """Whether a row is a ruled line. A dash or two in a cell is a missing value."""
    drawn = all(map(_RULE.fullmatch, row))
    return drawn and any(stroke in cell for cell in row for stroke in STROKES)


def usual_width(rows: Sequence[Row]) -> int:
    """The commonest number of fields; titles and notes, which have one, count for little."""
    widths = Counter(len(row) for row in rows)
    return max(widths, key=lambda n: (widths[n] * (1 if n > 1 else 0.1), n), default=0)


def find_layout(
    path: Path, rows: Sequence[Row], hints: Hints, notes: Notes
) -> tuple[Row | None, int, int]:
    """From a file's first rows: its header, the number of rows above its data, and its width."""
    has_header = hints.options.header
    filled = {
        at: [tidy(cell) for cell in row]
        for at, row in enumerate(rows)
        if any(map(tidy, row)) and not is_rule(row)
    }
    if not filled:
        raise CsoptError(f"{path} has no rows. Export it again.")
    body = _Body(list(filled.values()))
    top = dict(list(filled.items())[:_MOST_JUNK_ROWS])
    header = None if has_header is False else _header_row(top, hints, body)
    if header is None:
        start = next((at for at in top if body.opens(top[at], hints.every_row)), 0)
        if has_header is None:
            notes.repair(
                "The first row looks like data, so columns are named by position from 0. "
                "If it is a header, set dataset.header=true."
            )
    else:
        below = [at for at in top if at > header][:2]
        under = [at for at in below if body.is_of_survey(top[at])]
        under = under or [at for at in below[:1] if body.is_subheading(top[at], hints.every_row)]
        if not body.is_full(top[header]):  # Questions, each over the columns of its answers.
            under = under or [at for at in below[:1] if body.is_answers(top[at])]
        start = max([header, *under]) + 1
        for at in under:
            notes.repair(f"Skipped the units or descriptions under the header: {_quote(top[at])}.")
    above = [row for at, row in top.items() if at < (start if header is None else header)]
    examples = (", ".join(filter(None, row)) for row in above)
    notes.tally("repair", "Skipped above the table", len(above), unit="line", examples=examples)
    if header is None:
        return None, start, body.width
    data = [row for at, row in filled.items() if at >= start]
    names = _fit_header(path, top[header], data)
    return names, start, len(names)


class Comments:
    """Tells a comment among the data rows from a row whose first cell starts with #."""

    def __init__(self, data: Sequence[Row], width: int) -> None:
        self._width = width
        self._rows = [row for row in data if len(row) == width and not row[0].startswith("# ")]
        self._hash_is_usual = any(row[0].startswith("#") for row in self._rows)

    def holds(self, row: Row) -> bool:
        first = row[0] if row else ""
        if len(row) == 1 and _ROW_COUNT.fullmatch(first):
            return True
        if len(row) == 1 < self._width and _ASIDE.fullmatch(first.strip()):
            return True
        if not first.startswith(("#", "```")) or is_missing_number(first):
            return False
        votes = self._body.votes([tidy(cell) for cell in row])
        is_set_off = bool(re.match(r"#+(\s|$)|```", first))
        if len(row) > self._width or (is_set_off and len(row) == 1 < self._width):
            return True
        if votes.numbers + votes.usual:
            return False
        if len(row) == self._width:
            return is_set_off and votes.words > 0
        return is_set_off or not (self._hash_is_usual or first[1].isdigit())

    @cached_property
    def _body(self) -> "_Body":
        return _Body(self._rows)


class _HeaderSigns(NamedTuple):
    """How one row's cells compare with the columns that they stand in."""

    numbers: int
    """Numbers among numbers."""
    words: int
    """Words seen nowhere else, among numbers."""
    usual: int
    """Words that other rows have too."""
    novel: int
    """Words seen nowhere else, where other rows repeat theirs."""


class _Body:
    """What the data rows look like, judged by the later ones among the first rows."""

    def __init__(self, rows: list[Row]) -> None:
        self.width = usual_width(rows)
        wide = [row for row in rows if len(row) == self.width]
        late = wide[len(wide) // 2 :]
        self.n_used = sum(any(cells) for cells in zip(*late, strict=True))
        half = _MOST_COLUMNS_TO_JUDGE // 2
        judged = [at for at in range(self.width) if at < half or at >= self.width - half]
        self._numeric = {at for at in judged if _mostly_quantities([row[at] for row in late])}
        # Counting distinct rows keeps a repeated header from passing for data.
        distinct = set(map(tuple, wide))
        self._counts = {at: Counter(row[at].casefold() for row in distinct) for at in judged}
        self._most_values_to_repeat = len(distinct) / 2 + 1

    def is_full(self, row: Row) -> bool:
        return 2 * sum(map(bool, row)) > self.n_used

    def is_data(self, row: Row) -> bool:
        votes = self.votes(row)
        return self.is_full(row) and votes.numbers + votes.usual > 0 and not self._is_header(row)

    def is_names(self, row: Row) -> bool:
        return self.is_full(row) and not self.is_data(row) and not self._has_units(row)

    def opens(self, row: Row, every_row: bool) -> bool:
        """Whether a row can be the first of a table without a header."""
        sparse = len(row) > 1 and all(is_quantity(cell) for cell in row if cell)
        return self.is_full(row) or sparse or (every_row and len(row) == self.width)

    def is_subheading(self, row: Row, every_row: bool) -> bool:
        """Whether a row under the header gives units or descriptions, and no data."""
        votes = self.votes(row)
        if votes.numbers + votes.usual or (every_row and not votes.words):
            return False
        return votes.words == len(self._numeric) > 1 or self._has_units(row)

    def is_answers(self, row: Row) -> bool:
        return self.is_full(row) and bool(self._numeric) and not self.votes(row).numbers

    def is_of_survey(self, row: Row) -> bool:
        marks = [at for at, cell in enumerate(row) if _SURVEY.fullmatch(cell)]
        n_new = sum(not self.recurs(row, at) for at in marks)
        # One alone may be the name of a column, unless the respondent's number has none.
        return n_new > bool(row[0]) and not self.votes(row).numbers

    def recurs(self, row: Row, at: int) -> bool:
        return at in self._counts and self._counts[at][row[at].casefold()] > 1

    def votes(self, row: Row) -> _HeaderSigns:
        numbers = words = usual = novel = 0
        for at, counts in self._counts.items():
            if at >= len(row) or is_missing_number(row[at]):
                continue
            if at in self._numeric and is_quantity(row[at]):
                numbers += 1
            elif self.recurs(row, at):
                usual += 1
            elif at in self._numeric:
                words += 1
            elif len(counts) <= self._most_values_to_repeat:
                novel += 1
        return _HeaderSigns(numbers, words, usual, novel)

    def _is_header(self, row: Row) -> bool:
        numbers, words, usual, novel = self.votes(row)
        names = list(filter(None, row))
        if words > numbers + usual or (not numbers and words + novel > usual):
            return True
        # Some of the names are numbers, as in 0, 1, 2 or id, 2019, 2020, class.
        if usual or len(set(names)) < len(names):
            return False
        values = [number.value(".") for name in names if (number := parse_number(name))]
        counted = len(names) > 2 and names == [str(at) for at in range(len(names))]
        steps = {round(later - earlier, 6) for earlier, later in pairwise(values)}
        rising = min(steps, default=0) > 0 and len(values) > (2 if len(steps) == 1 else 5)
        return words > 0 or counted or (novel > 0 and rising)

    def _has_units(self, row: Row) -> bool:
        marks = {cell for at, cell in enumerate(row) if at in self._numeric} - {"", "?"}
        letters = all(cell.isalpha() for cell in row) and len(set(row)) == len(row)
        return bool(marks) and not letters and all(_UNIT.fullmatch(cell.lower()) for cell in row)


def _mostly_quantities(cells: list[str]) -> bool:
    present = [cell for cell in cells if not is_missing_number(cell)][-20:]
    return sum(map(is_quantity, present)) > 0.6 * len(present)


def _named_row(top: dict[int, Row], expected: Collection[str], body: _Body) -> int | None:
    """The row that has most of the expected names."""
    if not (wanted := {name_key(name) for name in expected}):
        return None

    def merit(at: int) -> tuple[bool, bool, int, int]:
        row = top[at]
        named = {n: key for n, cell in enumerate(row) if (key := name_key(cell)) in wanted}
        count, full = len(set(named.values())), body.is_full(row)
        # In a file without a header, the label "spam" is not the name of the column.
        is_value = all(body.recurs(row, column) for column in named)
        spans = full or (len(row) == body.width and _n_names(row) > 1)
        return spans and not is_value and 2 * count > len(wanted), full, count, _n_names(row)

    best = max(top, key=merit)
    return best if merit(best)[0] else None


def _header_row(top: dict[int, Row], hints: Hints, body: _Body) -> int | None:
    if any(map(body.is_of_survey, list(top.values())[1:2])):
        return min(top)
    if (named := _named_row(top, hints.names, body)) is not None:
        return named
    first = next((at for at, row in top.items() if body.is_data(row)), None)
    above = [at for at in top if (first is None or at < first) and body.is_names(top[at])]
    if not above:
        full = next((at for at in top if body.is_full(top[at])), next(iter(top)))
        return full if hints.options.header or first is None else None
    words = {at: body.votes(top[at]).words for at in above}
    if any(words.values()):
        # Of two rows alike, one is names and the other descriptions, which are longer.
        return max(above, key=lambda at: (words[at], _n_names(top[at]), -len("".join(top[at]))))
    return next((at for at in above if _n_names(top[at]) >= body.n_used - 1), above[0])


def _n_names(row: Row) -> int:
    return len(set(row) - {""})


def _fit_header(path: Path, header: Row, data: list[Row]) -> Row:
    """The header with one name for each field of the data."""
    header = [re.sub(r"^#\s+", "", header[0]), *header[1:]]
    width = usual_width(data) or len(header)
    if header[0] == "#" and len(header) == width + 1:
        return header[1:]
    if len(header) >= width:
        return header if any(header[width:]) else header[:width]
    regular = [row for row in data if len(row) == width]
    if not any(any(row[len(header) :]) for row in regular):
        return header + [""] * (width - len(header))
    if len(header) == width - 1 and _are_row_names(regular):
        return ["", *header]
    raise CsoptError(
        f"In {path}, the header {_quote(header)} has {len(header)} names, but rows such as "
        f"{_quote(regular[0])} have {width} fields. Quote the values that hold the separator, "
        "such as decimal commas; if that line is no header, pass it with dataset.skip_rows."
    )


def _are_row_names(rows: list[Row]) -> bool:
    """R writes row names under no heading. A number split at its decimal comma can look alike."""
    split = any(
        all(row[at].lstrip("-").isdigit() and row[at + 1].isdigit() for row in rows)
        for at in range(1, len(rows[0]) - 1)
    )
    numbered = [row[0] for row in rows[:20]] == [str(at + 1) for at in range(len(rows[:20]))]
    return numbered and not split


def _quote(row: Row) -> str:
    return repr(shortened(", ".join(row)))
