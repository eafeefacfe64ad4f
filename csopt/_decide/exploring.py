"""Giving a few rows their second-best decision by chance, to see outcomes that would stay hidden.

Each function takes matrices or the nodes of a graph, so Python, ONNX and SQL share one rule.
"""

import hashlib
from typing import Any

import numpy as np

from csopt._decide.fitted_limits import FORBIDDEN, FittedLimits
from csopt._decide.settings import Settings
from csopt._graph.nodes import Node, apply, clip, columns_of, concat, row_sums, width_of

# The product of two remainders is below 2**53, so every runtime's doubles compute it exactly.
_PRIME = 67_108_859.0
_STEPS_IN_ONE, _LARGEST = 2.0**20, 2.0**30
_FOR_A_GAP = -7_919.125
_ROUNDS = 2


def draws_of(values: Any, seed: int) -> Any:
    """For each row, a number from 0 to below 1 that depends only on its values and the seed."""
    values = clip(apply("filled", values, _FOR_A_GAP), -_LARGEST, _LARGEST)
    whole = apply("floor", apply("*", values, _STEPS_IN_ONE))
    keys = _keys(seed, _ROUNDS + width_of(values))
    mixed = row_sums(_remainder(_remainder(whole) * keys[_ROUNDS:]))
    # A weighted sum alone would give evenly spaced values evenly spaced draws.
    for key in keys[:_ROUNDS]:
        mixed = _remainder(mixed + key)
        mixed = _remainder(mixed * mixed)
    return mixed / _PRIME


def first_least(ranked: Node) -> Node:
    """1 in each row's first column with the least value, and 0 in the others."""
    least, marks = apply("min", *columns_of(ranked)), list[Any]()
    for column in columns_of(ranked):
        marks.append(apply("where", column <= least, 1.0 - sum(marks), 0.0))
    return concat(marks)


def second_choices(
    settings: Settings, limits: FittedLimits, proba: Any, ranked: Any, taken: Any
) -> tuple[Any, Any]:
    """`ranked` without the decision that `taken` marks, and each row's chance of being turned.

    A row has no chance if turning it could break a floor.
    """
    others = apply("where", taken > 0.0, FORBIDDEN, ranked)
    if (floors := settings.floors) and floors.precision:
        others = apply("where", np.arange(width_of(ranked)) == floors.decision, FORBIDDEN, others)
    chance = apply(
        "where", apply("min", *columns_of(others)) < FORBIDDEN / 2, settings.explore, 0.0
    )
    if floors and floors.recall:
        chance = apply("where", limits.is_due(floors, proba), 0.0, chance)
    return others, chance


def propensities(draws: Any, chance: Any) -> Any:
    """The probability of the decision that each row got."""
    return apply("where", draws < chance, chance, 1.0 - chance)


def _remainder(whole: Any) -> Any:
    return whole - _PRIME * apply("floor", whole / _PRIME)


def _keys(seed: int, count: int) -> Any:
    """From a hash, since NumPy may change what a seed gives."""
    stream = hashlib.shake_128(f"csopt {seed}".encode()).digest(4 * count)
    return np.frombuffer(stream, "<u4") % (_PRIME - 1) + 1.0
