"""Which way round a cost table stands: its true classes down the side, or across the top."""

import re
from collections.abc import Iterable
from itertools import zip_longest

from csopt._data.io.layout import Row
from csopt._data.io.numerals import parse_number
from csopt._data.table.target import Target

_AXIS = re.compile(
    r"(?<![a-z])(?:(?P<decided>pred|deci|action|forecast|classified|prédi|décision|vorhers|entsch)"
    r"|actual|true|truth|real|réel|observ|outcome|reference|tatsäch|wahr)",
    re.I,
)
_ACROSS = re.compile(r"→|->|\b(?:columns?|cols?|across)\b", re.I)
_TOTAL = re.compile(r"totals?|all|sum", re.I)


def with_classes_down(rows: list[Row], target: Target) -> list[Row]:
    """The rows themselves, or else the table without its titles, turned over its diagonal."""
    top = next((at for at, row in enumerate(rows) if _has_classes(row, target)), None)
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


def _has_classes(cells: Iterable[str], target: Target) -> bool:
    return {target.find(cell) for cell in cells if cell} >= set(range(len(target.classes)))
