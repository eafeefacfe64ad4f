"""A cost table as people lay it out in a file."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from csopt._base.errors import CsoptError, listing
from csopt._base.math.labels import Label, find_label
from csopt._base.notes import Notes
from csopt._data.costs.axes import names_decisions, with_classes_down
from csopt._data.io.cells import is_missing_number, tidy
from csopt._data.io.layout import Hints, Row
from csopt._data.io.numerals import mark_votes, parse_number
from csopt._data.io.read import read_rows
from csopt._data.table.target import Target

_REMARKS = re.compile(r"(note|remark|comment|description|total)s?", re.I)
_FORM = (
    "A cost table has the true classes down its first column and the decisions across its header"
)


def read_prices(path: str, target: Target, notes: Notes) -> dict[Label, dict[Label, Any]]:
    rows, separator = _rows(path, target.classes, notes)
    return _prices(rows, target, "." if separator == "," else None, notes)


def classes_in(path: str) -> list[Label]:
    """The labels down a plain table's first column, or across its header."""
    rows = _rows(path, (), Notes())[0]
    across = bool(rows) and names_decisions(rows[0][0])
    names = rows[0][1:] if across else [row[0] for row in rows[1:]]
    return [int(name) if name.isdecimal() else name for name in names]


def _rows(path: str, classes: Sequence[Label], notes: Notes) -> tuple[list[Row], str | None]:
    rows, separator = read_rows(path, Hints(names=[str(label) for label in classes]), notes)
    return [[tidy(cell) for cell in row] for row in rows if any(map(tidy, row))], separator


def _prices(
    rows: list[Row], target: Target, usual_decimal: str | None, notes: Notes
) -> dict[Label, dict[Label, Any]]:
    if (turned := with_classes_down(rows, target)) is not rows:
        notes.repair("Read the cost table's rows as decisions, and its columns as true classes.")
    column, header, body = _parts(turned, target, notes)
    decimal = mark_votes(Counter(cell for row in body for cell in row)).leader() or usual_decimal
    priced = [at for at in range(len(header)) if at != column and any(row[at] for row in body)]
    if remarks := [at for at in priced if _is_remark(header[at], target)]:
        notes.repair(f"Ignored the column {listing(header[at] for at in remarks)}.")
        priced = [at for at in priced if at not in remarks]
    if nameless := [at for at in priced if not header[at]]:
        raise CsoptError(f"Column {nameless[0] + 1} has prices but no decision above them.")
    decisions = spelled_as_classes([(header[at], at) for at in priced], target)
    return {
        true: {
            made: parse_price(row[at], decimal)
            for made, at in decisions.items()
            if not is_missing_number(row[at])
        }
        for true, row in spelled_as_classes([(row[column], row) for row in body], target).items()
    }


def _parts(rows: list[Row], target: Target, notes: Notes) -> tuple[int, Row, list[Row]]:
    """The column of true classes, the header, and the rows of prices."""
    width = max(map(len, rows), default=0)
    padded = [row + [""] * (width - len(row)) for row in rows]
    # The classes stand at the left, or failing that at the right.
    used = [at for at in range(width) if any(row[at] for row in padded)]
    for column in (*used[:2], *used[-1:]):
        classes = [target.find(row[column]) if row[column] else None for row in padded]
        if set(classes) >= set(range(len(target.classes))):
            break
    else:
        named = [row[used[0]] for row in padded[1:] if row[used[0]]]
        raise CsoptError(
            f"{_FORM}. The classes are {listing(target.classes)}, but the first column has "
            f"{listing(named) or 'nothing'}."
        )
    # From the end, since a header without a corner cell also starts with a class.
    first = min(len(classes) - 1 - classes[::-1].index(at) for at in range(len(target.classes)))
    while first > 1 and _is_prices(padded[first - 1], column, target):
        first -= 1
    if not first:
        raise CsoptError(f"{_FORM}; this one has no header. Add it.")
    top = max(range(first), key=lambda at: _header_merit(padded[at], target))
    cornerless = column == 0 and len(rows[top]) == len(rows[first]) - 1 and rows[first][-1]
    header = ["", *padded[top][:-1]] if cornerless else padded[top]
    body = [row for row in padded[first:] if _is_prices(row, column, target)]
    junk = [row for at, row in enumerate(padded) if at != top and row not in body]
    examples = (", ".join(filter(None, row)) for row in junk)
    notes.tally("repair", "Skipped around the table", len(junk), unit="line", examples=examples)
    return column, header, body


def _is_remark(name: str, target: Target) -> bool:
    return bool(_REMARKS.fullmatch(name)) and target.find(name) is None


def _is_prices(row: Row, column: int, target: Target) -> bool:
    cells = [cell for at, cell in enumerate(row) if cell and at != column]
    if target.find(row[column]) is not None:
        return True
    numbers = sum(parse_number(cell) is not None for cell in cells) > 1
    return (
        bool(row[column])
        and numbers
        and not _is_remark(row[column], target)
        and not _names_classes(cells, target)
    )


def _names_classes(cells: list[str], target: Target) -> bool:
    return {target.find(cell) for cell in cells} >= set(range(len(target.classes)))


def _header_merit(row: Row, target: Target) -> tuple[int, int]:
    cells = [cell for cell in row if cell]
    words = [cell for cell in cells if re.search(r"\w", cell)]
    return sum(target.find(cell) is not None for cell in cells), len(words)


def spelled_as_classes(pairs: list[tuple[Any, Any]], target: Target) -> dict[Label, Any]:
    spelled: dict[Label, Any] = {}
    for label, value in pairs:
        position = find_label(label, target.classes)
        position = target.find(label) if position is None else position
        known = label if position is None else target.classes[position]
        if known in spelled:
            raise CsoptError(f"The costs name {str(known)!r} twice; keep one.")
        spelled[known] = value
    return spelled


def parse_price(text: str, decimal: str | None) -> float | str:
    if (number := parse_number(text)) is None:
        return text
    if number.ambiguous and decimal is None:
        raise CsoptError(
            f"The cost {text!r} could mean {number.value('.'):g} or {number.value(','):g}. Write "
            "it without a thousands separator, or with another number of decimals."
        )
    return number.value(decimal)
