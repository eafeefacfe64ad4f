"""One column of a scorecard, as bins that do not overlap, and the words for them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np

from csopt._data.io.cells import OTHERS
from csopt._data.table.columns import Column
from csopt._data.table.numeric import Number
from csopt._data.table.tags import tagged
from csopt._graph.lookups import Pick
from csopt._graph.nodes import Node, apply, row_sums
from csopt._graph.tables import Table
from csopt._learners.scorecard.model import Condition, Interval, OneOf, as_feature
from csopt.protocols import Array

_MOST_NAMED = 8


@dataclass(frozen=True)
class ColumnBins:
    """A cell first gets a slot: 0 for a gap, its category's or word's code, or then its range."""

    position: int
    column: Column
    edges: Array
    """Between the ranges, as features."""
    of_slot: Array
    """Each slot's bin."""
    bins: list[dict[str, Any]]
    """Each has its `condition` in words, the terms of that for programs, and its `points`."""

    @classmethod
    def of(
        cls, position: int, column: Column, points: Mapping[Condition, int], cuts: Sequence[float]
    ) -> Self:
        """`cuts` are the user's own, which part the bins even where the points are equal."""
        n_codes, ranges, edges = len(_names(column)), [], np.empty(0, np.float32)
        samples: Array = np.arange(-1, n_codes)
        if isinstance(column, Number):
            spans = [one for one in points if isinstance(one, Interval) and one.low < one.high]
            ends = {end for one in spans for end in (one.low, one.high)}
            limits = sorted({-math.inf, math.inf, *cuts, *ends})
            ranges = [Interval(position, False, low, high) for low, high in pairwise(limits)]
            lows = as_feature(np.array(limits[:-1]), column.origin, column.scale)
            samples, edges = np.append(tagged(samples + 1), lows), lows[1:]
        of_slots = sum(one.holds(samples) * worth for one, worth in points.items())
        worth = np.asarray(of_slots).tolist()
        groups = [[n_codes + 1 + at] for at in range(len(ranges))]
        bins = [described(one, column) for one in ranges]
        alike = _alike(column, worth[: n_codes + 1])
        rest = max(alike, key=len)
        for slots in sorted(alike, key=lambda slots: slots is rest):
            one = OneOf(position, 0 in slots, tuple(slot - 1 for slot in slots if slot))
            groups.append(slots)
            bins.append(described(one, column, is_rest=slots is rest))
        of_slot = np.empty(len(worth), int)
        for at, slots in enumerate(groups):
            of_slot[slots] = at
            bins[at]["points"] = worth[slots[0]]
        return cls(position, column, edges, of_slot, bins)

    @property
    def points(self) -> Array:
        return np.array([each["points"] for each in self.bins])

    def picked(self, table: Table, by_bin: Array) -> Node:
        """For each row, the entry of its bin."""
        n_codes = len(_names(self.column))
        slots: Any = table.codes([self.position]) if n_codes else 0.0
        if isinstance(self.column, Number):
            values = table[:, [self.position]]
            passed = row_sums(values >= self.edges) if len(self.edges) else 0.0
            slots = apply("where", apply("missing", values), slots, passed + (n_codes + 1.0))
        return Pick(slots, [by_bin[self.of_slot].astype(float)])


def _names(column: Column) -> Sequence[str]:
    if isinstance(column, Number):
        return column.tag_names
    return column.spellings or column.categories


def _alike(column: Column, points: Sequence[int]) -> list[list[int]]:
    """The slots of the gap and the codes, by their points. A special code stands alone."""
    first_special = 1 + len(column.words if isinstance(column, Number) else column.categories)
    groups: dict[Any, list[int]] = {}
    for slot, worth in enumerate(points):
        groups.setdefault((worth, slot * (slot >= first_special)), []).append(slot)
    return list(groups.values())


def described(condition: Condition, column: Column, *, is_rest: bool = False) -> dict[str, Any]:
    """`is_rest` says that it holds for whatever the column's other bins leave."""
    terms: dict[str, Any]
    if isinstance(condition, OneOf):
        terms = {"values": [_names(column)[code] for code in condition.codes]}
        text = _of_values(terms["values"], condition.missing, column, is_rest)
    else:
        assert isinstance(column, Number)
        ends = {">=": condition.low, "<": condition.high}
        sides = [
            f"{sign} {column.in_words(end)}" for sign, end in ends.items() if math.isfinite(end)
        ]
        named = [" and ".join(sides) or "is any number"] * (condition.low < condition.high)
        absent = "is missing" + " or no number" * bool(column.words)
        absent += " or a special code" * bool(column.special)
        text = " or ".join(named + [absent] * condition.missing)
        low, high = (_for_programs(end, column) for end in ends.values())
        terms = {"low": low, "high": high}
    return {"column": column.name, "condition": text, **terms, "missing": condition.missing}


def _of_values(values: Sequence[str], missing: bool, column: Column, is_rest: bool) -> str:
    codes = column.tag_names[len(column.words) :] if isinstance(column, Number) else ()
    plain = {OTHERS: "rare or unseen"} | {code: f"the code {code}" for code in codes}
    named = [plain.get(value, f'"{value}"') for value in values]
    if is_rest and len(named) > _MOST_NAMED:
        named = ["any other word" if isinstance(column, Number) else "any other value"]
    takes_unseen = OTHERS not in _names(column) and len(_names(column)) > len(codes)
    named += ["missing" + " or unseen" * takes_unseen] * missing
    return f"is {' or '.join(named)}"


def _for_programs(end: float, column: Number) -> float | str | None:
    return (column.in_words(end) if column.dates else end) if math.isfinite(end) else None
