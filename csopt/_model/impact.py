"""Impact ratios: each slice's share of the favourable decision, over that of the best treated."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from csopt._base.errors import CsoptError, choices_hint
from csopt._base.math.labels import Label, find_label
from csopt._data.costs.costs import Costs
from csopt._model.fitted import Fitted
from csopt.protocols import Array

_FEWEST_ROWS_OF_A_REFERENCE = 30
_Z = 1.96


def favourable_decision(
    model: Fitted, table: Costs, right: Sequence[int], asked: Any = None
) -> Label | None:
    """Unless one is named, of two classes it is the decision that suits the negative one."""
    if (asked := model.favourable if asked is None else asked) is not None:
        return named_decision(asked, table)
    if len(table.classes) != 2 or model.target.positive is None:
        return None
    return table.decisions[right[1 - model.target.positive]]


def named_decision(asked: Any, table: Costs) -> Label:
    if (found := find_label(asked, table.decisions)) is None:
        raise CsoptError(
            f"report.favourable={asked} is not a decision. {choices_hint(asked, table.decisions)}"
        )
    return table.decisions[found]


def with_impact(slices: Sequence[Mapping[str, Any]], favourable: Label | None) -> list[Any]:
    """The slices of one column, each with its ratio. A few rows set no standard for the others."""
    key = str(favourable)
    rated = [one for one in slices if favourable is not None and one["shares"][key] is not None]
    sizes = (one["n_rows"] + one.get("n_unlabelled", 0) for one in rated)
    large = [one for one, n in zip(rated, sizes, strict=True) if n >= _FEWEST_ROWS_OF_A_REFERENCE]
    best = max(large or rated, key=lambda one: one["shares"][key], default=None)
    found = []
    for one in slices:
        ratio = interval = None
        if best and best["shares"][key] and one["shares"][key] is not None:
            ratio = one["shares"][key] / best["shares"][key]
            pairs = [(each["shares"][key], each["share_intervals"][key]) for each in (one, best)]
            interval = [1.0, 1.0] if one is best else _ratio_interval(*pairs[0], *pairs[1])
        against = {"favourable": favourable, "best_treated": best and best["value"]}
        found.append({**one, **against, "impact_ratio": ratio, "impact_ratio_interval": interval})
    return found


def _ratio_interval(above: float, its: Any, below: float, theirs: Any) -> list[float] | None:
    """From the two shares' own intervals, by Donner and Zou's recovery of variance estimates."""
    if not (its and theirs and theirs[0] > 0):
        return None

    def end(own: float, other: float, side: int) -> float:
        top, bottom, both = own * (2 * above - own), other * (2 * below - other), above * below
        root = math.sqrt(max(both**2 - top * bottom, 0.0))
        return top / (both + root or 1.0) if side < 0 else (both + root) / bottom

    return [max(end(its[0], theirs[1], -1), 0.0), end(its[1], theirs[0], 1)]


def unlabelled_shares(
    decisions: Array, weights: Array, names: Sequence[Label], rows_per_group: float
) -> dict[str, Any]:
    """Each decision's share of some rows, with Wilson's interval for their effective number."""
    if not weights.any():
        return {key: dict.fromkeys(map(str, names)) for key in ("shares", "share_intervals")}
    shares = np.bincount(decisions, weights, len(names)) / weights.sum()
    pull = _Z**2 * rows_per_group * (weights**2).sum() / weights.sum() ** 2
    reach = np.sqrt(pull * shares * (1 - shares).clip(0) + pull**2 / 4)
    ends = ((shares + pull / 2 + np.outer([-1, 1], reach)) / (1 + pull)).clip(0, 1)
    return {
        "shares": dict(zip(map(str, names), shares.tolist(), strict=True)),
        "share_intervals": dict(zip(map(str, names), ends.T.tolist(), strict=True)),
    }
