"""The one parser of costs."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from csopt._base.errors import CsoptError, listing
from csopt._base.math.costs import zero_one
from csopt._base.math.labels import Label, find_label, plain, sorted_labels
from csopt._base.notes import Notes
from csopt._base.spec import CostsSpec
from csopt._data.costs.costs import Cell, Costs, misshapen
from csopt._data.costs.file import classes_in, parse_price, read_prices, spelled_as_classes
from csopt._data.table.formula import CostFormula
from csopt._data.table.target import Target
from csopt.protocols import Array

# Whether the row, and the decision, are positive.
_OUTCOMES = {"fn": (True, False), "fp": (False, True), "tp": (True, True), "tn": (False, False)}
_KEYS = {*_OUTCOMES, "matrix", "path"}


def parse_costs(
    given: Any, target: Target, base: Costs | None = None, notes: Notes | None = None
) -> Costs:
    """Costs from any form: the `costs` keys, a matrix in class order, a mapping or frame by
    label, a file, or one matrix for each row.

    `base` are the costs so far, by default 1 for each mistake. `fn`, `fp`, `tp` and `tn` amend
    them, and a bare matrix that is as wide keeps the names of their decisions.
    """
    costs = _parsed(given, target, base, Notes() if notes is None else notes)
    return replace(costs, positive=target.positive)


def _parsed(given: Any, target: Target, base: Costs | None, notes: Notes) -> Costs:
    classes = target.classes
    given = _one_form(given, classes)
    if given is None:
        return base or _table(*_read_lists(zero_one(len(classes)), classes), classes)
    if isinstance(given, CostsSpec):
        return _amended(parse_costs(None, target, base), given, target)
    if is_per_row(given):
        return _per_row(np.asarray(given, dtype=float), classes, base)
    if isinstance(given, Mapping):
        costs = _table(*_read_mapping(given, target), classes)
    elif isinstance(given, os.PathLike):
        costs = _from_file(os.fspath(given), target, notes)
    else:
        costs = _table(*_read_lists(given, classes), classes)
        if base and len(base.decisions) == len(costs.decisions):
            return replace(costs, decisions=base.decisions)
    undecided = [label for label in classes if label not in costs.decisions]
    if 0 < len(undecided) < len(classes):
        notes.warn(
            f"The decisions are {listing(costs.decisions)}, so no row will be called "
            f"{listing(undecided)}. If that is a slip, check the spelling in the costs."
        )
    return costs


def needs_positive(given: Any, classes: Sequence[Label] = ()) -> bool:
    """Whether the costs speak of misses and false alarms, rather than of labels."""
    return isinstance(_one_form(given, classes), CostsSpec)


def classes_named(given: Any) -> tuple[Label, ...] | None:
    """The classes, in sorted order, if the costs give them by label."""
    given = _one_form(given, ())
    if isinstance(given, os.PathLike):
        return sorted_labels(classes_in(os.fspath(given)))
    return sorted_labels(given) if isinstance(given, Mapping) else None


def count_classes(given: Any) -> int | None:
    """How many classes the costs are for; None if they fit any number."""
    if named := classes_named(given):
        return len(named)
    given = _one_form(given, ())
    if isinstance(given, CostsSpec):
        return 2
    if is_per_row(given):
        return int(np.shape(given)[1])
    return len(given) if hasattr(given, "__len__") else None


def is_per_row(costs: Any) -> bool:
    try:
        return not isinstance(costs, Mapping) and np.ndim(costs) == 3
    except ValueError:
        return False


def unnamed_decisions(classes: Sequence[Label], n_decisions: int) -> tuple[Label, ...]:
    """Names for the columns that a matrix has beyond its classes."""
    extra = range(len(classes), n_decisions)
    if tuple(classes) == tuple(range(len(classes))):
        return tuple(extra)
    return tuple(f"decision_{position}" for position in extra)


def _one_form(given: Any, classes: Sequence[Label]) -> Any:
    """`given` as a path, a mapping by label, a matrix, None, or a spec of single outcomes."""
    if hasattr(given, "to_dict") and hasattr(given, "index"):
        return given.to_dict(orient="index")
    if isinstance(given, Mapping) and given and set(given) <= _KEYS:
        by_label = any(find_label(key, classes) is not None for key in given)
        given = given if by_label else CostsSpec(**given)
    if not isinstance(given, CostsSpec):
        return Path(given) if isinstance(given, str) else given
    forms = [*list(_outcomes(given))[:1], *({"matrix", "path"} & _set_keys(given).keys())]
    if len(forms) > 1:
        twice = " and ".join(f"costs.{form}" for form in sorted(forms))
        raise CsoptError(f"The costs are given twice, as {twice}; keep one.")
    if isinstance(given.matrix, str):
        raise CsoptError(
            f"costs.matrix is {given.matrix!r}; give [[0,1],[5,0]] or "
            "{true: {decision: cost}}, or name a file with costs.path."
        )
    if _outcomes(given):
        return given
    return _one_form(given.matrix if given.path is None else Path(given.path), classes)


def _set_keys(spec: CostsSpec) -> dict[str, Any]:
    return {key: value for key, value in vars(spec).items() if value is not None}


def _outcomes(spec: CostsSpec) -> dict[str, Any]:
    return {key: price for key, price in _set_keys(spec).items() if key in _OUTCOMES}


def _amended(base: Costs, spec: CostsSpec, target: Target) -> Costs:
    outcomes = _outcomes(spec)
    if target.positive is None:
        why = "are equally common" if len(target.classes) == 2 else "are more than two"
        raise CsoptError(
            f"costs.{next(iter(outcomes))} needs a positive class, but the classes "
            f"{listing(target.classes)} {why}. Train with dataset.positive, or price every "
            "mistake with costs.matrix."
        )
    side = {True: target.classes[target.positive], False: target.classes[1 - target.positive]}
    prices = base.by_label()
    for key, price in outcomes.items():
        true, made = (side[is_positive] for is_positive in _OUTCOMES[key])
        if made not in base.decisions:
            raise CsoptError(
                f"costs.{key} prices the decision {str(made)!r}, but the decisions are "
                f"{listing(base.decisions)}. Give the whole of costs.matrix."
            )
        if isinstance(price, bool):
            raise CsoptError(f"A cost is {price}; give a number or the name of a column.")
        prices[true][made] = price
    return _table(base.decisions, [list(row.values()) for row in prices.values()], base.classes)


def _per_row(by_row: Array, classes: tuple[Label, ...], base: Costs | None) -> Costs:
    if by_row.shape[1] != len(classes) or by_row.shape[2] < 2:
        raise misshapen(by_row, len(by_row), len(classes))
    if not np.isfinite(by_row).all():
        row = int(np.argmin(np.isfinite(by_row).all(axis=(1, 2))))
        raise CsoptError(f"The costs of row {row} are missing or infinite; give finite numbers.")
    width = by_row.shape[2]
    if base is None or len(base.decisions) != width:
        decisions = (classes + unnamed_decisions(classes, width))[:width]
        base = Costs(classes, decisions, ()).with_matrix(by_row.sum(axis=0) / max(len(by_row), 1))
    return replace(base, by_row=by_row)


def _from_file(path: str, target: Target, notes: Notes) -> Costs:
    found = Notes()
    try:
        costs = _table(*_read_mapping(read_prices(path, target, found), target), target.classes)
    except CsoptError as error:
        raise CsoptError(str(error) if path in str(error) else f"In {path}: {error}") from None
    notes.include(found, "Cost table")
    return costs


def _table(decisions: tuple[Label, ...], rows: list[Any], classes: tuple[Label, ...]) -> Costs:
    if len(decisions) < 2:
        raise CsoptError("The costs offer only one decision; give a price for at least two.")
    cells = tuple(
        tuple(_cell(value, true, made) for value, made in zip(row, decisions, strict=True))
        for row, true in zip(rows, classes, strict=True)
    )
    return Costs(classes, decisions, cells)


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


def _read_mapping(costs: Mapping[Any, Any], target: Target) -> tuple[tuple[Label, ...], list[Any]]:
    classes, rows = target.classes, {}
    for label, prices in spelled_as_classes(list(costs.items()), target).items():
        if label not in classes:
            raise CsoptError(
                f"The costs name {str(label)!r}, which is not a class. The classes are "
                f"{listing(classes)}."
            )
        if not isinstance(prices, Mapping):
            raise CsoptError(f"The costs of {str(label)!r} must be a mapping {{decision: cost}}.")
        rows[label] = spelled_as_classes([(plain(made), x) for made, x in prices.items()], target)
    if absent := [label for label in classes if label not in rows]:
        raise CsoptError(f"The costs have no row for the class {listing(absent)}; add one.")
    named = dict.fromkeys(made for label in classes for made in rows[label])
    decisions = (
        *(label for label in classes if label in named),
        *(made for made in named if made not in classes),
    )
    for label in classes:
        if unpriced := [made for made in decisions if made not in rows[label] and made != label]:
            raise CsoptError(
                f"The costs give no price for deciding {listing(unpriced)} when the class is "
                f"{str(label)!r}. Add it, or check the spelling: the classes are "
                f"{listing(classes)}, and any other name counts as a further decision."
            )
    # The right decision is free unless it is given a price.
    return decisions, [[rows[label].get(made, 0) for made in decisions] for label in classes]


def _cell(value: Any, true: Label, decision: Label) -> Cell:
    if isinstance(value, CostFormula):
        return value
    if isinstance(value, str):
        value = parse_price(value, None if "," in value else ".")
    try:
        price = float(value)
    except (TypeError, ValueError):
        if isinstance(value, str) and value.strip():
            return CostFormula(value) if CostFormula.is_likely(value) else value
        price = math.nan
    if not math.isfinite(price):
        raise CsoptError(
            f"The cost of deciding {str(decision)!r} when the class is {str(true)!r} is "
            f"{value!r}; give a finite number, the name of a column or a formula."
        )
    return price
