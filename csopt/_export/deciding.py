"""From probabilities to the decision, as `Policy` and `FittedLimits` do it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from csopt._base.math.labels import Label
from csopt._data.costs.costs import term_of
from csopt._data.table.formula import Formula
from csopt._decide.policy import Policy
from csopt._decide.terms import FORBIDDEN
from csopt._export.columns import Columns
from csopt._export.formulas import amount_of
from csopt._export.graph import Node, Value, call, total, where

# A floor's threshold is some row's very probability, which rounding must not bring below it.
_SLACK_IN_LOG_ODDS = 1e-5
_HALF_STEP = 2.0**-53 * (1 + 2.0**-52)


@dataclass(frozen=True)
class Program:
    decision: Node
    """Its position among `decisions`."""
    decisions: Sequence[Label]
    expected_cost: Node
    proba: dict[Label, Value]
    position: Node | None
    """The row's number, where a capacity takes the rows out of their order."""


def program_of(
    proba: list[Value],
    policy: Policy,
    columns: Columns,
    per: Any,
    expectations: Mapping[tuple[int, str], Value],
) -> Program:
    @cache
    def cost(true: int, cell: Any) -> Value:
        if not isinstance(cell, str):
            return float(cell)
        given = {part: expectations[true, Formula.of(part)] for part in table.parts(cell)}
        return amount_of(term_of(cell), columns, given)

    table, terms, settings = policy.table, policy.terms, policy.settings
    shown = proba
    if terms.ratios is not None:
        scaled = [each * ratio for each, ratio in zip(proba, terms.ratios.tolist(), strict=True)]
        whole = total(scaled)
        shown = [each / whole for each in scaled]

    def weighed(matrix: Any) -> list[Value]:
        return [
            total(each * cost(true, matrix[true][made]) for true, each in enumerate(shown))
            for made in range(len(table.decisions))
        ]

    expected, rule = weighed(table.cells), policy.decides_by
    ranked = _ranked(expected if rule is None else weighed(rule), proba, policy)
    decision, position = call("argmin", *ranked), None
    if settings.capacity is not None:
        limited, position = settings.limited, call("position")
        others = [2 * FORBIDDEN if at == limited else each for at, each in enumerate(ranked)]
        groups = [decision] if per is None else [decision, columns.group(str(per))]
        place = call("place", call("min", *others) - ranked[limited], position, *groups)
        refused = call("=", decision, limited) & (place > settings.capacity)
        decision = where(refused, call("argmin", *others), decision)
    by_class = dict(zip(table.classes, shown, strict=True))
    return Program(
        decision, table.decisions, call("choose", decision, *expected), by_class, position
    )


def _ranked(expected: list[Value], proba: list[Value], policy: Policy) -> list[Value]:
    terms, ranked = policy.terms, list(expected)
    if floors := policy.settings.floors:
        score, flag = proba[floors.label], floors.decision
        if math.isfinite(terms.never_below):
            ranked[flag] = where(score < _eased(terms.never_below), FORBIDDEN, ranked[flag])
        if math.isfinite(terms.always_from):
            least = call("min", *ranked)
            just_below = least - call("max", call("abs", least) * _HALF_STEP, 1e-300)
            ranked[flag] = where(score >= _eased(terms.always_from), just_below, ranked[flag])
    ranked[policy.settings.limited] += terms.price
    return ranked


def _eased(proba: float) -> float:
    return proba * (1 - _SLACK_IN_LOG_ODDS * (1 - proba) - 1e-15)
