"""A model that is one scorecard, and the score that it gives a row."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from csopt._data.table.columns import Column
from csopt._data.table.numeric import Number
from csopt._graph.nodes import Node
from csopt._graph.tables import Table
from csopt._learners.scorecard.model import ScorecardModel
from csopt._model.fitted import Fitted
from csopt._model.scorecard.bins import ColumnBins
from csopt.protocols import Array


@dataclass(frozen=True)
class Card:
    """On the lenders' scale more points mean safer; otherwise they speak for the positive class."""

    model: Fitted
    fitted: ScorecardModel
    sign: int
    """The printed points over the fitted ones."""

    @classmethod
    def of(cls, model: Fitted) -> Self | None:
        """None unless the model is one scorecard on the columns as they are."""
        member, *others = model.predictor.members
        fitted = member.model
        if others or not isinstance(fitted, ScorecardModel) or member.features != "plain":
            return None
        toward = -1 if model.target.positive is None else model.target.positive
        is_turned = not fitted.scale and fitted.slopes[toward] < fitted.slopes.mean()
        return cls(model, fitted, -1 if is_turned else 1)

    @property
    def points(self) -> Array:
        return self.sign * self.fitted.points

    @property
    def base(self) -> int:
        """Without a scale, it keeps every total from being negative."""
        return self.fitted.base if self.fitted.scale else -int(self.points.clip(max=0).sum())

    @property
    def has_safe_side(self) -> bool:
        return len(self.model.target.classes) == 2 and self.model.target.positive is not None

    @property
    def safer(self) -> int:
        """The way in which the score moves as the positive class becomes less likely."""
        return 1 if self.fitted.scale else -1

    def column(self, at: int) -> Column:
        schema = self.model.schema
        return schema.features[at] if schema.features else Number(schema.columns[at])

    @cached_property
    def columns(self) -> list[ColumnBins]:
        """The column whose points vary most comes first."""
        conditions, found = self.fitted.conditions, []
        for at in dict.fromkeys(one.column for one in conditions):
            own = [place for place, one in enumerate(conditions) if one.column == at]
            points = {conditions[place]: int(self.points[place]) for place in own}
            found.append(ColumnBins.of(at, self.column(at), points, self.fitted.cuts.get(at, ())))
        return sorted(found, key=lambda bins: (-np.ptp(bins.points), bins.position))

    def reads(self, table: Table) -> Table:
        own = self.model.predictor.members[0].reads(table)
        assert isinstance(own, Table)
        return own

    def score(self, table: Table) -> Node:
        return self.fitted.total(self.reads(table)) * float(self.sign) + float(self.base)
