"""Costs by label: checked, put into words, and turned into arrays."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from csopt._base import CsoptError, listing
from csopt._math import Label, find_label, plain, zero_one
from csopt.protocols import Array

Cell: TypeAlias = float | str


@dataclass(frozen=True)
class CostTable:
    """`cells[true][decision]`: a price, or the name of a column with each row's price.

    Decisions that bear a class's name come first, in the order of the classes.
    """

    classes: tuple[Label, ...]
    decisions: tuple[Label, ...]
    cells: tuple[tuple[Cell, ...], ...]

    @classmethod
    def parse(cls, costs: Any, classes: Sequence[Label]) -> CostTable:
        """Read a mapping by label, nested lists in class order, or None for unit costs."""
        classes = tuple(plain(label) for label in classes)
        if costs is None:
            costs = zero_one(len(classes))
        if hasattr(costs, "to_dict") and hasattr(costs, "index"):
            costs = costs.to_dict(orient="index")
        read = _read_mapping if isinstance(costs, Mapping) else _read_lists
        decisions, rows = read(costs, classes)
        if len(decisions) < 2:
            raise CsoptError("The costs offer only one decision; give a price for at least two.")
        cells = tuple(
            tuple(_cell(value, true, made) for value, made in zip(row, decisions, strict=True))
            for row, true in zip(rows, classes, strict=True)
        )
        return cls(classes, decisions, cells)

    @classmethod
    def binary(
        cls, classes: Sequence[Label], positive: int, *, fn: Any, fp: Any, tp: Any = 0, tn: Any = 0
    ) -> CostTable:
        return cls.parse([[tn, fp], [fn, tp]] if positive else [[tp, fn], [fp, tn]], classes)

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that hold per-row prices."""
        named = (cell for row in self.cells for cell in row if isinstance(cell, str))
        return tuple(dict.fromkeys(named))

    def array(self, columns: Mapping[str, Array] | None = None) -> Array:
        """The costs as (J, K), or as (n, J, K) if cells name `columns`."""
        if not self.columns:
            return np.array(self.cells, dtype=float)
        if columns is None or not all(name in columns for name in self.columns):
            missing = [name for name in self.columns if columns is None or name not in columns]
            raise CsoptError(
                f"The costs name {listing(missing)}, which is neither a number nor a column "
                "of these rows. Add the column, or give a number in its place."
            )
        costs = np.empty((len(columns[self.columns[0]]), len(self.classes), len(self.decisions)))
        for true, row in enumerate(self.cells):
            for made, cell in enumerate(row):
                costs[:, true, made] = columns[cell] if isinstance(cell, str) else cell
        return costs

    def in_words(self) -> list[str]:
        """One phrase for each cell that is not free, such as "calling a bad row good costs 5"."""
        return [
            f"{self._act(true, made)} {_price(cell)}"
            for true, row in enumerate(self.cells)
            for made, cell in enumerate(row)
            if cell != 0
        ]

    def doubts(self, costs: Array) -> list[str]:
        """Warnings about `costs`, this table's array, where it is legal but probably a slip."""
        by_row = costs if costs.ndim == 3 else costs[None]
        found = []
        for true, label in enumerate(self.classes):
            if label not in self.decisions:
                continue
            right = self.decisions.index(label)
            found += [
                f"A mistake is cheaper than the right call: {self._act(true, right)} "
                f"{_price(self.cells[true][right])}, but {self._act(true, made)} "
                f"{_price(self.cells[true][made])}. "
                "Costs are [true][decision]; check that cell."
                for made, decision in enumerate(self.decisions)
                if decision in self.classes
                and (by_row[:, true, made] < by_row[:, true, right]).mean() > 0.5
            ]
        never_dearer = (by_row <= by_row.min(axis=2, keepdims=True)).all(axis=(0, 1))
        if never_dearer.any():
            found.append(
                f"The decision {str(self.decisions[never_dearer.argmax()])!r} is never dearer than "
                "another, so every row will be flagged with it. Give its mistakes a price."
            )
        return found

    def to_json(self) -> dict[str, Any]:
        return {
            "classes": list(self.classes),
            "decisions": list(self.decisions),
            "matrix": [list(row) for row in self.cells],
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> CostTable:
        cells = tuple(tuple(row) for row in stored["matrix"])
        return cls(tuple(stored["classes"]), tuple(stored["decisions"]), cells)

    def _act(self, true: int, made: int) -> str:
        label, decision = self.classes[true], self.decisions[made]
        row = f"{'an' if str(label).lower().startswith(tuple('aeiou')) else 'a'} {label} row"
        if decision in self.classes:
            return f"calling {row} {decision}"
        return f"deciding {decision} for {row}"


def cost_array(costs: Any, classes: Sequence[Label], n_rows: int) -> Array:
    """Costs in any form that the library takes, as (J, K) or (n_rows, J, K)."""
    if not is_per_row(costs):
        return CostTable.parse(costs, classes).array()
    array = np.asarray(costs, dtype=float)
    if array.shape[:2] != (n_rows, len(classes)) or array.shape[2] < 2:
        raise CsoptError(
            f"Per-row costs have shape {array.shape}, but {n_rows} rows of {len(classes)} classes "
            f"need ({n_rows}, {len(classes)}, decisions)."
        )
    if not np.isfinite(array).all():
        row = int(np.argmin(np.isfinite(array).all(axis=(1, 2))))
        raise CsoptError(f"The costs of row {row} are missing or infinite; give finite numbers.")
    return array


def is_per_row(costs: Any) -> bool:
    try:
        return not isinstance(costs, Mapping) and np.ndim(costs) == 3
    except ValueError:
        return False


def _read_lists(costs: Any, classes: tuple[Label, ...]) -> tuple[tuple[Label, ...], list[Any]]:
    need = (
        f"The classes {listing(classes)} need {len(classes)} rows of at least {len(classes)} "
        "prices each, as [true][decision] in that order, or a mapping {true: {decision: cost}}."
    )
    try:
        rows = [list(row) for row in costs]
    except TypeError:
        raise CsoptError(f"The costs {costs!r} are not a matrix. {need}") from None
    widths = sorted({len(row) for row in rows})
    if len(rows) != len(classes) or len(widths) != 1 or widths[0] < len(classes):
        shape = f"{len(rows)} rows of {' or '.join(map(str, widths)) or 0} prices"
        raise CsoptError(f"The cost matrix has {shape}. {need}")
    return classes + unnamed_decisions(classes, widths[0]), rows


def unnamed_decisions(classes: Sequence[Label], n_decisions: int) -> tuple[Label, ...]:
    """Names for the columns that a matrix has beyond its classes."""
    extra = range(len(classes), n_decisions)
    if tuple(classes) == tuple(range(len(classes))):
        return tuple(extra)
    return tuple(f"decision_{position}" for position in extra)


def _read_mapping(
    costs: Mapping[Any, Any], classes: tuple[Label, ...]
) -> tuple[tuple[Label, ...], list[Any]]:
    rows: dict[int, dict[Label, Any]] = {}
    for label, prices in costs.items():
        true = find_label(label, classes)
        if true is None or true in rows:
            fault = "which is not a class" if true is None else "twice"
            raise CsoptError(
                f"The costs name {str(label)!r}, {fault}. The classes are {listing(classes)}."
            )
        if not isinstance(prices, Mapping):
            raise CsoptError(f"The costs of {str(label)!r} must be a mapping {{decision: cost}}.")
        rows[true] = {_decision(made, classes): price for made, price in prices.items()}
    if absent := [label for true, label in enumerate(classes) if true not in rows]:
        raise CsoptError(f"The costs have no row for the class {listing(absent)}; add one.")
    named = dict.fromkeys(made for true in sorted(rows) for made in rows[true])
    decisions = (
        *(label for label in classes if label in named),
        *(made for made in named if made not in classes),
    )
    for true, label in enumerate(classes):
        if unpriced := [made for made in decisions if made not in rows[true] and made != label]:
            raise CsoptError(
                f"The costs give no price for deciding {listing(unpriced)} when the class is "
                f"{str(label)!r}. Add it, or check the spelling: the classes are "
                f"{listing(classes)}, and any other name counts as a further decision."
            )
    # The right decision is free unless it is given a price.
    return decisions, [[rows[true].get(made, 0) for made in decisions] for true in sorted(rows)]


def _decision(name: Any, classes: tuple[Label, ...]) -> Label:
    position = find_label(name, classes)
    return plain(name) if position is None else classes[position]


def _cell(value: Any, true: Label, decision: Label) -> Cell:
    try:
        price = float(value)
    except (TypeError, ValueError):
        if isinstance(value, str) and value.strip():
            return value
        price = math.nan
    if not math.isfinite(price):
        raise CsoptError(
            f"The cost of deciding {str(decision)!r} when the class is {str(true)!r} is "
            f"{value!r}; give a finite number or the name of a column."
        )
    return price


def _price(cell: Cell) -> str:
    if isinstance(cell, str):
        return f"costs the amount in column {cell}"
    return f"costs {cell:,.10g}" if cell >= 0 else f"earns {-cell:,.10g}"
