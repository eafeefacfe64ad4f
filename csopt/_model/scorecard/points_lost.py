"""A scorecard's reasons: the columns in which a row lost most points against the best bin."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from csopt._base.wording import counted
from csopt._graph.nodes import Node, apply
from csopt._graph.tables import Table
from csopt._model.reason_codes import EXPLORED, Reason, nameable
from csopt._model.scorecard.card import Card

_NO_REASON = Reason("", "", "")
_NOTHING_LOST = Reason("(none)", "", "No points were lost in a column that may be named")


class RankedReasons(NamedTuple):
    """Nodes for each rank, whose values are positions in `reasons`."""

    ranks: list[Node]
    reasons: Sequence[Reason]


def points_lost(card: Card, table: Table, count: int) -> RankedReasons:
    """Every bin that loses points is numbered by its loss, so the largest numbers are the reasons.

    Of the columns that share a code, only the one that lost most is named.
    """
    codes, may_name = card.model.reason_codes, nameable(card.model.schema, card.model.reason_codes)
    columns = [bins for bins in card.columns if may_name[bins.position]]
    losses = [(card.safer * bins.points).max() - card.safer * bins.points for bins in columns]
    numbers = [np.zeros(len(lost)) for lost in losses]
    reasons = [_NO_REASON, _NOTHING_LOST, EXPLORED]
    # A tie goes to the column that is printed first.
    losing = [(lost[b], -at, b) for at, lost in enumerate(losses) for b in np.flatnonzero(lost)]
    for lost, negated, b in sorted(losing):
        found = columns[-negated].bins[b]
        name, gap = found["column"], counted(int(lost), "point")
        usual = "", f"{name} {found['condition']}: {gap} worse than the best"
        numbers[-negated][b] = len(reasons)
        reasons.append(Reason(name, *codes.table.get(name, usual)))
    by_code: dict[Any, list[Node]] = {}
    for bins, own in zip(columns, numbers, strict=True):
        code = codes.group_of(bins.column.name, bins.position)
        by_code.setdefault(code, []).append(bins.picked(card.reads(table), own))
    left = [_largest(group) for group in by_code.values()] or [card.score(table) * 0.0]
    ranks = []
    for _ in range(count):
        ranks.append(_largest(left))
        left = [apply("where", each < ranks[-1], each, 0.0) for each in left]
    ranks[0] = apply("max", ranks[0], float(reasons.index(_NOTHING_LOST)))
    return RankedReasons(ranks, reasons)


def unless_explored(ranks: Sequence[Any], propensity: Any, reasons: Sequence[Reason]) -> list[Any]:
    """No column is the reason for a decision that was drawn. For nodes and arrays alike."""
    drawn = [float(reasons.index(EXPLORED)), *[0.0] * (len(ranks) - 1)]
    return [apply("where", propensity < 0.5, *pair) for pair in zip(drawn, ranks, strict=True)]


def _largest(nodes: Sequence[Node]) -> Node:
    return apply("max", *nodes) if len(nodes) > 1 else nodes[0]
