"""A fitted feature step, and the encoding of the columns with those that it adds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from csopt._base.matrices import take_rows
from csopt._base.registry import component
from csopt._base.states import from_state, stored_as, to_state
from csopt._data.table.dataset import Dataset
from csopt._data.table.typed_rows import TypedRows
from csopt._features.encoder import Encoder, digest, held_within, within_ends
from csopt._features.generated import Generated
from csopt._features.view import ColumnView, inner_splits
from csopt._features.wide import idle_columns
from csopt._graph.nodes import LARGEST, Node, apply, concat
from csopt._graph.runner import Runner
from csopt._graph.tables import Table
from csopt.protocols import Array, FeatureMaker


@dataclass(frozen=True)
class FittedFeatureStep:
    """A feature step fitted to some rows. It serves the encodings of all backends."""

    view: ColumnView
    maker: FeatureMaker
    sources: list[tuple[int, ...]]
    """For each added column, the positions of the input columns that it is made from."""
    period: Sequence[float] = ()
    """The ends of the time column, in models of release 0.2. Later ones have `Encoder.held`."""
    idle: Sequence[int] = ()
    """The input columns that it did not see, and that its encoders leave out. Only for fitting."""

    @classmethod
    def fit(
        cls,
        name: str,
        view: ColumnView,
        data: Dataset,
        seed: int,
        deadline: float,
        min_text_rows: int = 5,
    ) -> tuple[Self, Array]:
        kind, table = component("features", name), data.features
        found = idle_columns(data, seed).tolist() if kind is Generated else []
        idle = [at for at in found if at not in view.calendar]
        request = view.request(data, seed, deadline, min_text_rows)
        shown = request.rows.drop(columns=table.columns[idle], errors="ignore")
        maker, values = kind().fit(replace(request, rows=shown))
        sources = [tuple(map(table.columns.get_loc, each.sources)) for each in maker.features]
        step = cls(view, maker, sources, idle=idle)
        values = step._checked(values, len(data))
        typed = np.empty(values.shape, np.float32)
        for at, column in enumerate(values.T):
            typed[:, at] = _typed(column)
        return step, typed

    @cached_property
    def key(self) -> str:
        return digest(self.to_state())

    def values(self, features: pd.DataFrame) -> Array:
        table = TypedRows(features)
        return table.compute(Runner(self.to_graph(table)), features, dtype=np.float32)

    def to_graph(self, table: Table) -> Node:
        """The added columns."""
        columns = table.once(repr(to_state(self.view)), lambda: self.view.to_graph(table))
        if not self.sources:
            return table[:, []]
        if hasattr(self.maker, "to_graph"):
            return _typed(self.maker.to_graph(columns))
        what, sources = type(self.maker).__name__, [each.sources for each in self.maker.features]
        return _typed(columns.opaque(f"the feature step {what}", self._transform, sources))

    def joined(self, features: pd.DataFrame, values: Array) -> pd.DataFrame:
        names = [f"{feature.name} [{at}]" for at, feature in enumerate(self.maker.features)]
        added = pd.DataFrame(values, index=features.index, columns=names, copy=False)
        table = pd.concat([features, added], axis=1)
        return within_ends(table, self.ends(table.columns))

    def ends(self, names: Sequence[str]) -> list[list[Any]]:
        return [[list(names).index(str(self.view.time)), *self.period]] if self.period else []

    def to_state(self) -> dict[str, Any]:
        own = {"view": to_state(self.view), "sources": self.sources, "period": [*self.period]}
        return own | {"maker": self.maker.state()}

    @classmethod
    def from_state(cls, name: str, state: Mapping[str, Any]) -> Self:
        maker = component("features", name)().load(state["maker"])
        sources = [tuple(each) for each in state["sources"]]
        return cls(from_state(ColumnView, state["view"]), maker, sources, state["period"])

    def _transform(self, rows: pd.DataFrame) -> Array:
        return self._checked(self.maker.transform(rows), len(rows))

    def _checked(self, values: Array, n_rows: int) -> Array:
        if np.shape(values) != (shape := (n_rows, len(self.sources))):
            raise ValueError(f"The feature step gave shape {np.shape(values)}, not {shape}.")
        values = np.asarray(values)
        return values if values.dtype == np.float32 else values.astype(float, copy=False)


def _typed(values: Any) -> Any:
    # This also drops a word's tag, which arithmetic hands on.
    return apply("single", apply("only_if", apply("abs", values) <= LARGEST, values))


@dataclass(frozen=True)
class Extended:
    """Like an `Encoder`, for the input columns followed by a feature step's."""

    step: FittedFeatureStep = field(metadata=stored_as("addition"))
    encoder: Encoder
    n_inputs: int

    @classmethod
    def fit_transform(
        cls,
        style: str,
        step: FittedFeatureStep,
        values: Array,
        data: Dataset,
        seed: int,
        *,
        lazy: bool = False,
    ) -> tuple[Self, Any]:
        # A ratio's long tails would swamp a linear model.
        style = "squashed" if style == "scaled" else style
        table, rows = step.joined(data.features, values), np.arange(len(data))
        splits, calendar = inner_splits(data, seed), step.view.calendar
        encoder, matrix = Encoder.fit_transform(
            style, table, rows, data.labels, data.weights, splits, calendar, step.idle, lazy=lazy
        )
        return cls(step, encoder, data.features.shape[1]), matrix

    @property
    def sources(self) -> list[tuple[int, ...]]:
        """For each encoded column, the positions of the input columns that it is made from."""
        joined = [*((at,) for at in range(self.n_inputs)), *self.step.sources]
        return [joined[at] for (at,) in self.encoder.sources or ()] or joined

    @property
    def style(self) -> str:
        return self.encoder.style

    @cached_property
    def key(self) -> str:
        return self.step.key + self.encoder.key

    def transform(
        self, features: Any, rows: Array | None = None, added: Array | None = None
    ) -> Any:
        """`added` are the step's values for these rows, if they are at hand."""
        part = features if rows is None else take_rows(features, rows)
        added = self.step.values(part) if added is None else added
        return self.encoder.transform(self.step.joined(part, added))

    def to_graph(self, table: Table) -> Node:
        step = self.step

        def joined() -> Table:
            added = table.once(step.key, lambda: step.to_graph(table))
            return held_within(table.changed(concat([table, added])), step.ends(table.names))

        return self.encoder.to_graph(table.once((step.key, "joined"), joined))


Encoding: TypeAlias = Encoder | Extended


def load_encoding(name: str, state: Mapping[str, Any]) -> Encoding:
    if "addition" not in state:
        return from_state(Encoder, state)
    step = FittedFeatureStep.from_state(name, state["addition"])
    return Extended(step, from_state(Encoder, state["encoder"]), state["n_inputs"])
