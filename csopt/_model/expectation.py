"""What an amount that is known only afterwards is expected to be, for the rows of one class."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from csopt._graph.nodes import Node, clip
from csopt._graph.tables import Table
from csopt._model.predictor import Member
from csopt.protocols import Array


@dataclass(frozen=True)
class Expectation:
    member: Member
    """Its second margin is the amount, less `mean` and over `spread`."""
    mean: float
    spread: float
    least: float
    most: float

    def of(self, features: Any) -> Array:
        return self.amounts(self.member.margins(features)[:, 1])

    def to_graph(self, table: Table) -> Node:
        return self.amounts(self.member.to_graph(table)[:, [1]])

    def amounts(self, scores: Any) -> Any:
        return clip(scores * self.spread + self.mean, self.least, self.most)

    def to_state(self) -> dict[str, Any]:
        scale = [self.mean, self.spread, self.least, self.most]
        return {"member": self.member.to_state(), "scale": scale}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        return cls(Member.from_state(state["member"]), *state["scale"])
