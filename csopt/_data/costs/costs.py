"""Costs by label: put into words, checked for slips, and bound to rows."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Self, TypeAlias

import numpy as np

from csopt._base.errors import CsoptError, choices_hint, listing
from csopt._base.math.labels import Label
from csopt._data.io.cells import find_name
from csopt._data.table.formula import CostFormula, Term, evaluate, unknowns
from csopt.protocols import Array

Cell: TypeAlias = float | str
_BARE = re.compile(r"[-+<>=\d.,\s]+|yes|no|true|false|[ynft]", re.IGNORECASE)


@dataclass(frozen=True)
class Costs:
    """`cells[true][decision]`: a price, the name of a column of prices, or a `CostFormula`.

    Decisions that bear a class's name come first, in the order of the classes.
    """

    classes: tuple[Label, ...]
    decisions: tuple[Label, ...]
    cells: tuple[tuple[Cell, ...], ...]
    by_row: Array | None = field(default=None, compare=False, repr=False)
    """A matrix for each of some rows, (n, J, K). `cells` then serve any other rows."""
    outcome: tuple[str, ...] = ()
    """Columns that are known only after the decision."""
    positive: int | None = field(default=None, compare=False)
    """The positive class's position, which tells a miss from a false alarm."""

    @property
    def named(self) -> tuple[str, ...]:
        """Every column that the costs are worked out from."""
        names = (name for *_, cell in self._varying() for name in _columns(cell))
        return tuple(dict.fromkeys(names))

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that deciding needs."""
        return tuple(name for name in self.named if name not in self.outcome)

    @property
    def varies(self) -> bool:
        """Whether some cell is worked out for each row."""
        return any(self._varying())

    def unknowns(self) -> list[tuple[int, str]]:
        """The expectations that deciding needs: a true class, and an amount as a formula."""
        found = ((true, part) for true, _, cell in self._varying() for part in self.parts(cell))
        return list(dict.fromkeys((true, str(CostFormula.of(part))) for true, part in found))

    def parts(self, cell: str) -> list[Term]:
        """What is unknown about a cell when the decision is made."""
        is_later = set(_columns(cell)) & set(self.outcome)
        return unknowns(term_of(cell), self.outcome) if is_later else []

    def bind(
        self,
        n_rows: int = 0,
        read: Callable[..., Array] | None = None,
        *,
        labels: Array | None = None,
        expected: Mapping[tuple[int, str], Array] | None = None,
    ) -> Array:
        """The costs of `n_rows` rows, (J, K) or (n, J, K). `read` is `Schema.numbers` of the rows.

        Cells of `outcome` columns are as `expected`, or else as they turned out. With `labels`,
        only the rows of a cell's own class need a value there.
        """
        if self.by_row is not None:
            if len(self.by_row) != n_rows:
                raise misshapen(self.by_row, n_rows, len(self.classes))
            return self.by_row
        if not self.named:
            return np.array([[_constant(cell) for cell in row] for row in self.cells])
        if read is None:
            raise CsoptError(
                f"The costs name {listing(self.named)}, which is neither a number nor a column "
                "of these rows. Add the column, or give a number in its place."
            )
        costs, once = np.empty((n_rows, len(self.classes), len(self.decisions))), cache(read)
        for true, made in np.ndindex(costs.shape[1:]):
            cell: Any = self.cells[true][made]
            if not isinstance(cell, str):
                costs[:, true, made] = cell
            elif not (parts := self.parts(cell)) or (labels is None and expected is None):
                costs[:, true, made] = once(cell)
            elif expected is not None:
                given = {part: expected[true, CostFormula.of(part)] for part in parts}
                costs[:, true, made] = read(CostFormula.of(term_of(cell)), given=given)
            else:
                # What a row would have cost in another class is never seen, and never paid.
                amounts = read(cell, needed=(own := labels == true))
                usual = amounts[own].mean() if own.any() else 0.0
                costs[:, true, made] = np.where(own, amounts, usual)
        return costs

    def among(self, names: Sequence[str], *, strict: bool = True) -> Self:
        """With columns spelt as in `names`. Unless `strict`, they may name others too."""

        def spelt(cell: Cell) -> Cell:
            if not isinstance(cell, str):
                return cell
            if (name := find_name(cell, names)) is not None:
                return name
            if isinstance(cell, CostFormula):
                is_known = all(find_name(name, names) for name in cell.columns)
                found = cell.among(names) if strict or is_known else cell
                return found if cell.columns else _constant(found)
            if not strict:
                return cell
            raise CsoptError(
                f"The costs name {cell!r}, which is neither a number nor a column of prices. "
                + (choices_hint(cell, names) if names else "Give a number.")
            )

        return replace(self, cells=tuple(tuple(map(spelt, row)) for row in self.cells))

    def with_outcome(self, columns: Sequence[str]) -> Self:
        if unused := [name for name in columns if name not in self.named]:
            raise CsoptError(
                f"dataset.outcome names {listing(unused)}, which no cost uses. Name it in the "
                "costs, as in costs.fn=COLUMN, or leave it out of the features with dataset.drop."
            )
        return replace(self, outcome=tuple(columns))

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
        later = [
            f"{listing(self.outcome)} is known only afterwards, so decisions use what it is "
            "expected to be"
        ]
        return self.to_json() | {"words": self.in_words() + later * bool(self.outcome)}

    def with_matrix(self, matrix: Array) -> Self:
        return replace(self, cells=tuple(map(tuple, matrix.tolist())), by_row=None, outcome=())

    def to_json(self) -> dict[str, Any]:
        formulas = [str(cell) for *_, cell in self._varying() if isinstance(cell, CostFormula)]
        return {
            "classes": list(self.classes),
            "decisions": list(self.decisions),
            "matrix": [[_plain(cell) for cell in row] for row in self.cells],
            **({"formulas": formulas} if formulas else {}),
            **({"outcome": list(self.outcome)} if self.outcome else {}),
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any], positive: int | None) -> Self:
        formulas = {text: CostFormula(text) for text in stored.get("formulas", ())}
        cells = tuple(tuple(formulas.get(cell, cell) for cell in row) for row in stored["matrix"])
        names = tuple(stored["classes"]), tuple(stored["decisions"])
        return cls(*names, cells, outcome=tuple(stored.get("outcome", ())), positive=positive)

    def _varying(self) -> Iterator[tuple[int, int, str]]:
        for true, row in enumerate(self.cells if self.by_row is None else ()):
            yield from (
                (true, made, cell) for made, cell in enumerate(row) if isinstance(cell, str)
            )

    def _act(self, true: int, made: int) -> str:
        label, decision = self.classes[true], self.decisions[made]
        if any(_BARE.fullmatch(str(one)) for one in (label, decision)):
            return self._act_on_bare_labels(true, made)
        row = f"{'an' if str(label).lower().startswith(tuple('aeiou')) else 'a'} {label} row"
        if decision in self.classes:
            return f"calling {row} {decision}"
        return f"deciding {decision} for {row}"

    def _act_on_bare_labels(self, true: int, made: int) -> str:
        """For labels such as 1 or yes, which cannot describe a row."""
        label, decision = self.classes[true], self.decisions[made]
        if decision not in self.classes:
            return f"deciding {decision} for class {label}"
        if decision == label:
            return f"rightly deciding {decision}"
        if self.positive is None or len(self.classes) > 2:
            return f"mistaking class {label} for {decision}"
        mistake = "a miss" if true == self.positive else "a false alarm"
        return f"{mistake} (class {label} taken for {decision})"


def term_of(cell: str) -> Term:
    return cell.term if isinstance(cell, CostFormula) else Term("column", (cell,))


def _columns(cell: str) -> tuple[str, ...]:
    return cell.columns if isinstance(cell, CostFormula) else (cell,)


def _plain(cell: Cell) -> Cell:
    return str(cell) if isinstance(cell, str) else cell


def _constant(cell: Cell) -> float:
    """Of a number, or of a formula without columns."""
    price = float(evaluate(term_of(cell), lambda _: None) if isinstance(cell, str) else cell)
    if not math.isfinite(price):
        raise CsoptError(f"The cost {str(cell)!r} is not finite; correct the formula.")
    return price


def _price(cell: Cell) -> str:
    if isinstance(cell, CostFormula) and cell.columns != (cell,):
        return f"costs {cell.in_words()}"
    if isinstance(cell, str):
        return f"costs the amount in column {cell}"
    return f"costs {cell:,.10g}" if cell >= 0 else f"earns {-cell:,.10g}"


def misshapen(by_row: Array, n_rows: int, n_classes: int) -> CsoptError:
    return CsoptError(
        f"Per-row costs have shape {by_row.shape}, but {n_rows} rows of {n_classes} classes "
        f"need ({n_rows}, {n_classes}, decisions)."
    )
