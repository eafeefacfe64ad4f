"""From typed features to calibrated probabilities, and to expected amounts."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from csopt._base.math.calibration import Calibrator
from csopt._base.registry import component
from csopt._base.states import to_state
from csopt._data.table.typed_rows import TypedRows
from csopt._features.extended import Encoding, load_encoding
from csopt._graph.blending import blended, mean_proba, scores_of
from csopt._graph.nodes import Node, Opaque, apply, clip
from csopt._graph.runner import Runner
from csopt._graph.tables import Table
from csopt._learners.boosted import BoostedTrees
from csopt._learners.models import LinearModel, SvmModel
from csopt._learners.network_model import NetworkModel
from csopt._learners.scorecard.model import ScorecardModel
from csopt._learners.trees import ForestModel
from csopt._model.wrapped import WRAPPED
from csopt.protocols import Array, Model

# The backends themselves import the libraries that train.
_BUILT_IN: dict[str, Any] = {
    "forest": ForestModel,
    "linear": LinearModel,
    "network": NetworkModel,
    "scorecard": ScorecardModel,
    "svm": SvmModel,
    "xgboost": BoostedTrees,
}


@dataclass(frozen=True)
class Member:
    """One fitted model, with the feature step that it was trained behind."""

    backend: str
    encoder: Encoding
    model: Model
    offset: Array
    """Added to the margins; it undoes the class weights of training."""
    features: str = "plain"
    """The name of the feature step that `encoder` belongs to."""

    @property
    def title(self) -> str:
        return "a wrapped estimator" if self.backend == WRAPPED else f"the backend {self.backend}"

    def margins(self, features: Any) -> Array:
        return self.model.margins(self.encoder.transform(features)) + self.offset

    def reads(self, table: Table) -> Node:
        """The features as its model takes them. Members with one encoding share the node."""
        encoder = self.encoder
        encoded = table.once(encoder.key, lambda: encoder.to_graph(table))
        if hasattr(self.model, "to_graph") or encoded.is_sparse:
            return encoded
        if encoder.style != "raw":
            return table.once((encoder.key, "single"), lambda: apply("single", encoded))
        sources = encoder.sources or [(at,) for at in range(table.width)]
        frame = Opaque("the columns", encoder.transform, len(sources), table.frame, sources=sources)
        return table.once((encoder.key, "frame"), lambda: frame)

    def to_graph(self, table: Table) -> Node:
        """The margins, before the offset."""
        model, features = self.model, self.reads(table)
        if hasattr(model, "to_graph"):
            return model.to_graph(features)
        parts = getattr(model, "contributions", None)
        return Opaque(self.title, model.margins, len(self.offset), features, contributions=parts)

    def to_state(self) -> dict[str, Any]:
        return {
            "backend": self.backend,
            "features": self.features,
            "encoder": to_state(self.encoder),
            "model": dict(self.model.arrays()),
            "offset": self.offset,
        }

    @classmethod
    def from_state(
        cls, state: Mapping[str, Any], unregistered: Mapping[str, Any] | None = None
    ) -> Self:
        """`unregistered` holds the backends that have no entry point, by name."""
        name, features = state["backend"], state.get("features", "plain")
        arrays, encoder = state["model"], load_encoding(features, state["encoder"])
        backend = (unregistered or {}).get(name)
        model = backend.load(arrays) if backend else load_model(name, arrays)
        return cls(name, encoder, model, state["offset"], features)


@dataclass(frozen=True)
class Component:
    """The models of one trial, such as one for each fold, and their calibration."""

    members: tuple[Member, ...]
    calibrator: Calibrator

    @classmethod
    def uncalibrated(cls, member: Member) -> Self:
        return cls((member,), Calibrator.identity(len(member.offset)))

    def proba(self, features: Any) -> Array:
        return Predictor.plain(self).proba(features)

    def to_graph(self, table: Table) -> Node:
        scores = [scores_of(member.to_graph(table), member.offset) for member in self.members]
        return mean_proba(self.calibrator, scores)


class Graph(NamedTuple):
    """A predictor's graph, ready to run in Python."""

    table: TypedRows
    proba: Node
    runner: Runner


@dataclass(frozen=True)
class Predictor:
    """A blend of components. A plain model is one component with one member."""

    components: tuple[Component, ...]
    shares: Array
    calibrator: Calibrator

    @classmethod
    def plain(cls, component: Component) -> Self:
        return cls((component,), np.ones(1), Calibrator.identity(len(component.members[0].offset)))

    @property
    def members(self) -> list[Member]:
        return [member for part in self.components for member in part.members]

    def to_graph(self, table: Table) -> Node:
        each = [part.to_graph(table) for part in self.components]
        return blended(self.calibrator, each, self.shares)

    def graph(self, like: Any) -> Graph:
        """It is built once, for the columns of the first rows."""
        if "_graph" not in vars(self):
            proba = self.to_graph(table := TypedRows(like))
            vars(self)["_graph"] = Graph(table, proba, Runner(proba))
        return vars(self)["_graph"]

    def proba(self, features: Any) -> Array:
        """Class probabilities, (n, J)."""
        table, _, runner = self.graph(features)
        return table.compute(runner, features)

    def proba_given(self, features: Any, added: Mapping[str, Array]) -> Array:
        """The same with other values from the feature steps, by their keys."""
        table, proba, _ = self.graph(features)
        others = {table.shared[key]: values for key, values in added.items()}
        return table.compute(Runner(proba, given=others), features, others=others)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_graph"}


def load_model(backend: str, arrays: Mapping[str, Array]) -> Model:
    if backend in _BUILT_IN:
        return _BUILT_IN[backend].from_arrays(arrays)
    return component("backend", backend)().load(arrays)


@dataclass(frozen=True)
class Expectation:
    """What an amount that is known only afterwards is expected to be, for the rows of one class."""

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
