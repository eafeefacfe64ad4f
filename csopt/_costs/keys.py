"""From the costs.* keys, or a file of costs, to a table by label."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from csopt._base import CostsSpec, CsoptError, Notes, listing
from csopt._costs.costs import CostTable
from csopt._costs.file import parse_price, read_cost_table, spelled_as_classes
from csopt._table import Target

# Whether the row, and the decision, are positive.
_CELLS = {"fn": (True, False), "fp": (False, True), "tp": (True, True), "tn": (False, False)}


def cost_table(
    spec: CostsSpec, target: Target, base: CostTable | None = None, notes: Notes | None = None
) -> CostTable:
    """The costs that `spec` gives. Single keys change `base`, or else a price of 1 a mistake."""
    single = single_costs(spec)
    forms = [f"costs.{key}" for key in list(single)[:1]]
    forms += [f"costs.{key}" for key in ("matrix", "path") if getattr(spec, key) is not None]
    if len(forms) > 1:
        raise CsoptError(f"The costs are given twice, as {' and '.join(forms)}; keep one.")
    notes = Notes() if notes is None else notes
    if spec.path is not None:
        table = read_cost_table(spec.path, target, notes)
    elif spec.matrix is not None:
        table = CostTable.parse(_by_class(spec.matrix, target), target.classes)
    else:
        base = base or CostTable.parse(None, target.classes)
        return _changed(base, single, target) if single else base
    undecided = [label for label in table.classes if label not in table.decisions]
    if 0 < len(undecided) < len(table.classes):
        notes.warn(
            f"The decisions are {listing(table.decisions)}, so no row will be called "
            f"{listing(undecided)}. If that is a slip, check the spelling in the costs."
        )
    return table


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
    rows = spelled_as_classes(list(matrix.items()), target)
    return {
        true: {
            made: _typed_price(cell)
            for made, cell in spelled_as_classes([*row.items()], target).items()
        }
        if isinstance(row, Mapping)
        else row
        for true, row in rows.items()
    }


def _typed_price(price: Any) -> Any:
    if isinstance(price, bool):
        raise CsoptError(f"A cost is {price}; give a number or the name of a column.")
    return (
        parse_price(price, "." if "," not in price else None) if isinstance(price, str) else price
    )


def renamed_columns(table: CostTable, names: Mapping[str, str]) -> CostTable:
    """The table with the columns that it names spelled as the file has them."""
    cells = tuple(
        tuple(names[cell] if isinstance(cell, str) else cell for cell in row) for row in table.cells
    )
    return replace(table, cells=cells)
