"""A cost table as people lay it out in a file, with its classes down the side or across the top."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

from csopt._base.errors import CsoptError, listing
from csopt._base.math.labels import Label, find_label
from csopt._base.notes import Notes
from csopt._data.io.cells import is_missing_number, tidy
from csopt._data.io.layout import Hints, Row
from csopt._data.io.numerals import mark_votes, parse_number
from csopt._data.io.read import read_rows
from csopt._data.table.target import Target

_REMARKS = re.compile(r"(note|remark|comment|description|total)s?", re.I)
_FORM = (
    "A cost table has the true classes down its first column and the decisions across its header"
)
_AXIS = re.compile(
    r"(?<![a-z])(?:(?P<decided>pred|deci|action|forecast|classified|prédi|décision|vorhers|entsch)"
    r"|actual|true|truth|real|réel|observ|outcome|reference|tatsäch|wahr)",
    re.I,
)
_ACROSS = re.compile(r"→|->|\b(?:columns?|cols?|across)\b", re.I)
_TOTAL = re.compile(r"totals?|all|sum", re.I)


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
    return {target.find(cell) for cell in cells if cell} >= set(range(len(target.classes)))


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


def with_classes_down(rows: list[Row], target: Target) -> list[Row]:
    """The rows themselves, or else the table without its titles, turned over its diagonal."""
    top = next((at for at, row in enumerate(rows) if _names_classes(row, target)), None)
    if top is None or not rows[top + 1 :]:
        return rows
    header, below = rows[top], rows[top + 1 :]
    if target.find(header[0]) is not None and len(header) < len(below[-1]):
        header = ["", *header]  # R writes no corner.
    elif target.find(header[0]) is not None and _AXIS.search(header[-1]):
        header, *below = ([row[-1], *row[:-1]] for row in (header, *below))  # Names at the right.
    n_side = next(at for at, cell in enumerate(header) if target.find(cell) is not None)
    priced = [row for row in below if any(row[n_side:])]
    # A heading beside the rows has a row or a column to itself.
    side = [cell for row in below for cell in row[: n_side - 1 if row in priced else n_side]]
    above = rows[top - 1] if top else []
    if not (n_side and _headings_turn([*side, *header[:n_side]], above)):
        return rows
    table = [row[n_side - 1 :] for row in (header, *priced)]
    table = [row for row in table if not _TOTAL.fullmatch(row[0])]
    turned = [list(column) for column in zip_longest(*table, fillvalue="")]
    # Prices under a name that is no class, such as review, show that the header has decisions.
    others = [row for row in turned[1:] if target.find(row[0]) is None]
    others = [row for row in others if not _TOTAL.fullmatch(row[0])]
    return rows if any(parse_number(cell) for row in others for cell in row[1:]) else turned


def names_decisions(corner: str) -> bool | None:
    """Whether a corner such as `predicted \\ actual` gives the rows to the decisions."""
    first = re.split(r"[\\/|,;]", corner)[0]
    if not (axis := _AXIS.search(corner)):
        return None
    is_of_rows = axis.start() < len(first) and not _ACROSS.search(first)
    return bool(axis["decided"]) == is_of_rows


def _headings_turn(side: Row, above: Row) -> bool:
    """The nearest heading tells: one beside the rows, in the corner, or over the header."""
    for cell in side:
        if (turned := names_decisions(cell)) is not None and _is_heading(cell):
            return turned
    # A title starts at the left, and a heading over the classes does not.
    axes = [axis for cell in above[1:] if _is_heading(cell) and (axis := _AXIS.match(cell))]
    return bool(axes) and not axes[0]["decided"]


def _is_heading(cell: str) -> bool:
    return len(cell.split()) < 8 and not cell.endswith(".")
