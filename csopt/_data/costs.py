"""From the costs.* keys, or a file of costs, to a table by label."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from csopt._core.cost_table import CostTable
from csopt._core.labels import Label
from csopt._data.cells import is_missing_number, tidy
from csopt._data.layout import Row
from csopt._data.notes import Notes
from csopt._data.numerals import parse_number
from csopt._data.read import read_rows
from csopt._data.source import Hints, find_decimal
from csopt._data.target import Target
from csopt._errors import CsoptError, listing
from csopt._spec import CostsSpec

# Whether the row, and the decision, are positive.
_CELLS = {"fn": (True, False), "fp": (False, True), "tp": (True, True), "tn": (False, False)}
_DECISIONS_DOWN = re.compile(r"(predict|decision|decide)", re.I)
_FORM = (
    "A cost table has the true classes down its first column and the decisions across its header"
)


def cost_table(
    spec: CostsSpec, target: Target, base: CostTable | None = None, notes: Notes | None = None
) -> CostTable:
    """The costs that `spec` gives. Single keys change `base`, or else a price of 1 a mistake."""
    single = single_costs(spec)
    forms = [f"costs.{key}" for key in list(single)[:1]]
    forms += [f"costs.{key}" for key in ("matrix", "path") if getattr(spec, key) is not None]
    if len(forms) > 1:
        raise CsoptError(f"The costs are given twice, as {' and '.join(forms)}; keep one.")
    if spec.path is not None:
        return _from_file(spec.path, target, Notes() if notes is None else notes)
    if spec.matrix is not None:
        return CostTable.parse(_by_class(spec.matrix, target), target.classes)
    base = base or CostTable.parse(None, target.classes)
    return _changed(base, single, target) if single else base


def single_costs(spec: CostsSpec) -> dict[str, Any]:
    return {key: getattr(spec, key) for key in _CELLS if getattr(spec, key) is not None}


def _changed(base: CostTable, single: Mapping[str, Any], target: Target) -> CostTable:
    if target.positive is None:
        why = "are equally common" if len(target.classes) == 2 else "are more than two"
        raise CsoptError(
            f"costs.{next(iter(single))} needs a positive class, but the classes "
            f"{listing(target.classes)} {why}. Train with dataset.positive, or price every "
            "mistake with costs.matrix."
        )
    side = {True: target.classes[target.positive], False: target.classes[1 - target.positive]}
    prices = {
        true: dict(zip(base.decisions, row, strict=True))
        for true, row in zip(base.classes, base.cells, strict=True)
    }
    for key, price in single.items():
        true, made = (side[is_positive] for is_positive in _CELLS[key])
        if made not in base.decisions:
            raise CsoptError(
                f"costs.{key} prices the decision {str(made)!r}, but the decisions are "
                f"{listing(base.decisions)}. Give the whole of costs.matrix."
            )
        prices[true][made] = _typed_price(price)
    return CostTable.parse(prices, target.classes)


def _by_class(matrix: Any, target: Target) -> Any:
    """The matrix with its labels as the target spells them."""
    if isinstance(matrix, str):
        raise CsoptError(
            f"costs.matrix is {matrix!r}; give [[0,1],[5,0]] or {{true: {{decision: cost}}}}, "
            "or name a file with costs.path."
        )
    if isinstance(matrix, list | tuple):
        return [
            [_typed_price(price) for price in row] if isinstance(row, list | tuple) else row
            for row in matrix
        ]
    if not isinstance(matrix, Mapping):
        return matrix
    rows = _spelled(list(matrix.items()), target)
    return {
        true: {made: _typed_price(cell) for made, cell in _spelled([*row.items()], target).items()}
        if isinstance(row, Mapping)
        else row
        for true, row in rows.items()
    }


def _spelled(pairs: list[tuple[Any, Any]], target: Target) -> dict[Label, Any]:
    spelled: dict[Label, Any] = {}
    for label, value in pairs:
        position = target.find(label)
        known = label if position is None else target.classes[position]
        if known in spelled:
            raise CsoptError(f"The costs name {str(known)!r} twice; keep one.")
        spelled[known] = value
    return spelled


def _typed_price(price: Any) -> Any:
    if isinstance(price, bool):
        raise CsoptError(f"A cost is {price}; give a number or the name of a column.")
    return _price(price, "." if "," not in price else None) if isinstance(price, str) else price


def _price(text: str, decimal: str | None) -> float | str:
    if (number := parse_number(text)) is None:
        return text
    if number.ambiguous and decimal is None:
        raise CsoptError(
            f"The cost {text!r} could mean {number.value('.'):g} or {number.value(','):g}. Write "
            "it without a thousands separator, or with another number of decimals."
        )
    return number.value(decimal)


def _from_file(path: str, target: Target, notes: Notes) -> CostTable:
    found = Notes()
    hints = Hints(names=[str(label) for label in target.classes])
    rows, separator = read_rows(path, hints, found)
    rows = [[tidy(cell) for cell in row] for row in rows if any(map(tidy, row))]
    try:
        prices = _prices(rows, target, "." if separator == "," else None, found)
        table = CostTable.parse(prices, target.classes)
    except CsoptError as error:
        raise CsoptError(f"In {path}: {error}") from None
    notes.include(found, "Cost table")
    return table


def _prices(
    rows: list[Row], target: Target, usual_decimal: str | None, notes: Notes
) -> dict[Label, dict[Label, Any]]:
    column, header, body = _parts(rows, target, notes)
    decimal = find_decimal(body) or usual_decimal
    if _DECISIONS_DOWN.match(header[column]):
        notes.warn(f"The corner says {header[column]!r}, but its rows are read as true classes.")
    priced = [at for at in range(len(header)) if at != column and any(row[at] for row in body)]
    if nameless := [at for at in priced if not header[at]]:
        raise CsoptError(f"Column {nameless[0] + 1} has prices but no decision above them.")
    decisions = _spelled([(header[at], at) for at in priced], target)
    return {
        true: {
            made: _price(row[at], decimal)
            for made, at in decisions.items()
            if not is_missing_number(row[at])
        }
        for true, row in _spelled([(row[column], row) for row in body], target).items()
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


def _is_prices(row: Row, column: int, target: Target) -> bool:
    cells = [cell for at, cell in enumerate(row) if cell and at != column]
    if target.find(row[column]) is not None:
        return True
    is_total = re.fullmatch(r"(grand )?(totals?|sum):?", row[column], re.I)
    numbers = len(cells) > 1 and all(map(parse_number, cells))
    return bool(row[column]) and numbers and not is_total and not _names_classes(cells, target)


def _names_classes(cells: list[str], target: Target) -> bool:
    return {target.find(cell) for cell in cells} >= set(range(len(target.classes)))


def _header_merit(row: Row, target: Target) -> tuple[int, int]:
    cells = [cell for cell in row if cell]
    words = [cell for cell in cells if re.search(r"\w", cell)]
    return sum(target.find(cell) is not None for cell in cells), len(words)


def renamed_columns(table: CostTable, names: Mapping[str, str]) -> CostTable:
    """The table with the columns that it names spelled as the file has them."""
    cells = tuple(
        tuple(names[cell] if isinstance(cell, str) else cell for cell in row) for row in table.cells
    )
    return replace(table, cells=cells)
