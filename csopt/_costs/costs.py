"""Costs by label: put into words, checked for slips, and bound to rows."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from csopt._base import CsoptError, listing
from csopt._math import Label
from csopt.protocols import Array

Cell: TypeAlias = float | str


@dataclass(frozen=True)
class Costs:
    """`cells[true][decision]`: a price, or the name of a column with each row's price.

    Decisions that bear a class's name come first, in the order of the classes.
    """

    classes: tuple[Label, ...]
    decisions: tuple[Label, ...]
    cells: tuple[tuple[Cell, ...], ...]
    by_row: Array | None = field(default=None, compare=False, repr=False)
    """A matrix for each of some rows, (n, J, K). `cells` then serve any other rows."""

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that hold per-row prices."""
        named = (cell for row in self.cells for cell in row if isinstance(cell, str))
        return tuple(dict.fromkeys(named)) if self.by_row is None else ()

    def bind(self, n_rows: int = 0, read: Callable[[str], Array] | None = None) -> Array:
        """The costs of `n_rows` rows, (J, K) or (n, J, K). `read` gives a column's numbers."""
        if self.by_row is not None:
            if len(self.by_row) != n_rows:
                raise misshapen(self.by_row, n_rows, len(self.classes))
            return self.by_row
        if not self.columns:
            return np.array(self.cells, dtype=float)
        if read is None:
            raise CsoptError(
                f"The costs name {listing(self.columns)}, which is neither a number nor a column "
                "of these rows. Add the column, or give a number in its place."
            )
        columns = {name: read(name) for name in self.columns}
        costs = np.empty((n_rows, len(self.classes), len(self.decisions)))
        for true, row in enumerate(self.cells):
            for made, cell in enumerate(row):
                costs[:, true, made] = columns[cell] if isinstance(cell, str) else cell
        return costs

    def renamed(self, columns: Mapping[str, str]) -> Costs:
        """The costs with their columns spelt as a table has them."""
        cells = tuple(
            tuple(columns[cell] if isinstance(cell, str) else cell for cell in row)
            for row in self.cells
        )
        return replace(self, cells=cells)

    def by_label(self) -> dict[Label, dict[Label, Cell]]:
        rows = zip(self.classes, self.cells, strict=True)
        return {true: dict(zip(self.decisions, row, strict=True)) for true, row in rows}

    def in_words(self) -> list[str]:
        """One phrase for each cell that is not free, such as "calling a bad row good costs 5"."""
        return [
            f"{self._act(true, made)} {_price(cell)}"
            for true, row in enumerate(self.cells)
            for made, cell in enumerate(row)
            if cell != 0
        ]

    def doubts(self, costs: Array) -> list[str]:
        """Warnings about `costs`, as `bind` gave them, where it is legal but probably a slip."""
        by_row = costs if costs.ndim == 3 else costs[None]
        if self.by_row is not None:
            return self.with_matrix(costs.mean(axis=0)).doubts(costs)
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

    def describe(self) -> dict[str, Any]:
        """The `costs` section of a result."""
        return self.to_json() | {"words": self.in_words()}

    def with_matrix(self, matrix: Array) -> Costs:
        return replace(self, cells=tuple(map(tuple, matrix.tolist())), by_row=None)

    def to_json(self) -> dict[str, Any]:
        return {
            "classes": list(self.classes),
            "decisions": list(self.decisions),
            "matrix": [list(row) for row in self.cells],
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Costs:
        cells = tuple(tuple(row) for row in stored["matrix"])
        return cls(tuple(stored["classes"]), tuple(stored["decisions"]), cells)

    def _act(self, true: int, made: int) -> str:
        label, decision = self.classes[true], self.decisions[made]
        row = f"{'an' if str(label).lower().startswith(tuple('aeiou')) else 'a'} {label} row"
        if decision in self.classes:
            return f"calling {row} {decision}"
        return f"deciding {decision} for {row}"


def _price(cell: Cell) -> str:
    if isinstance(cell, str):
        return f"costs the amount in column {cell}"
    return f"costs {cell:,.10g}" if cell >= 0 else f"earns {-cell:,.10g}"


def misshapen(by_row: Array, n_rows: int, n_classes: int) -> CsoptError:
    return CsoptError(
        f"Per-row costs have shape {by_row.shape}, but {n_rows} rows of {n_classes} classes "
        f"need ({n_rows}, {n_classes}, decisions)."
    )
