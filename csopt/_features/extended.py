"""A fitted feature step, and the encoding of the columns with those that it adds."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from csopt._base.registry import component
from csopt._data.table.dataset import Dataset, take_rows
from csopt._data.table.few_rows import FewRows
from csopt._data.table.numeric import LARGEST
from csopt._features.encoder import Encoder, digest
from csopt._features.view import View, inner_splits
from csopt.protocols import Array, FeatureMaker


@dataclass(frozen=True)
class FittedFeatureStep:
    """A feature step fitted to some rows. It serves the encodings of all backends."""

    view: View
    maker: FeatureMaker
    sources: list[tuple[int, ...]]
    """For each added column, the positions of the input columns that it is made from."""
    period: Sequence[float] = ()
    """The ends of the time column, in models of release 0.2. Later ones have `Encoder.held`."""

    @classmethod
    def fit(
        cls,
        name: str,
        view: View,
        data: Dataset,
        seed: int,
        deadline: float,
        min_text_rows: int = 5,
    ) -> tuple[FittedFeatureStep, Array]:
        request = view.request(data, seed, deadline, min_text_rows)
        maker, values = component("features", name)().fit(request)
        table = data.features
        sources = [tuple(map(table.columns.get_loc, each.sources)) for each in maker.features]
        addition = cls(view, maker, sources)
        return addition, addition._typed(values, len(data))

    @cached_property
    def key(self) -> str:
        return digest(self.to_state())

    def values(self, features: pd.DataFrame) -> Array:
        return self._typed(self.maker.transform(self.view.show(features)), len(features))

    def joined(self, features: pd.DataFrame, values: Array) -> pd.DataFrame:
        names = [f"{feature.name} [{at}]" for at, feature in enumerate(self.maker.features)]
        added = pd.DataFrame(values, index=features.index, columns=names, copy=False)
        table = pd.concat([features, added], axis=1)
        if self.period:
            table[self.view.time] = table[self.view.time].clip(*self.period)
        return table

    def to_state(self) -> dict[str, Any]:
        own = {"view": self.view.to_json(), "sources": self.sources, "period": [*self.period]}
        return own | {"maker": self.maker.state()}

    @classmethod
    def from_state(cls, name: str, state: Mapping[str, Any]) -> FittedFeatureStep:
        maker = component("features", name)().load(state["maker"])
        sources = [tuple(each) for each in state["sources"]]
        return cls(View.from_json(state["view"]), maker, sources, state["period"])

    def _typed(self, values: Array, n_rows: int) -> Array:
        with np.errstate(over="ignore"):
            values = np.asarray(values, dtype=np.float32)
        if values.shape != (shape := (n_rows, len(self.sources))):
            raise ValueError(f"The feature step gave values of shape {values.shape}, not {shape}.")
        # A word's tag, which arithmetic hands on, means nothing in an added column.
        return np.where(abs(values) <= LARGEST, values, np.float32(np.nan))


@dataclass(frozen=True)
class Extended:
    """Like an `Encoder`, for the input columns followed by a feature step's."""

    addition: FittedFeatureStep
    encoder: Encoder
    n_inputs: int

    @classmethod
    def fit_transform(
        cls, style: str, addition: FittedFeatureStep, values: Array, data: Dataset, seed: int
    ) -> tuple[Extended, Any]:
        # A ratio's long tails would swamp a linear model.
        style = "squashed" if style == "scaled" else style
        table, rows = addition.joined(data.features, values), np.arange(len(data))
        splits, calendar = inner_splits(data, seed), addition.view.calendar
        encoder, matrix = Encoder.fit_transform(
            style, table, rows, data.labels, data.weights, splits, calendar
        )
        return cls(addition, encoder, data.features.shape[1]), matrix

    @property
    def sources(self) -> list[tuple[int, ...]]:
        """For each encoded column, the positions of the input columns that it is made from."""
        joined = [*((at,) for at in range(self.n_inputs)), *self.addition.sources]
        return [joined[at] for (at,) in self.encoder.sources or ()] or joined

    @property
    def style(self) -> str:
        return self.encoder.style

    @cached_property
    def key(self) -> str:
        return self.addition.key + self.encoder.key

    def transform(
        self, features: Any, rows: Array | None = None, added: Array | None = None
    ) -> Any:
        """`added` are the addition's values for these rows, if they are at hand."""
        part = features if rows is None else take_rows(features, rows)
        added = self.addition.values(part) if added is None else added
        return self.encoder.transform(self.addition.joined(part, added))

    def to_state(self) -> dict[str, Any]:
        parts = {"addition": self.addition.to_state(), "encoder": self.encoder.to_state()}
        return parts | {"n_inputs": self.n_inputs}


Encoding: TypeAlias = Encoder | Extended


def load_encoding(name: str, state: Mapping[str, Any]) -> Encoding:
    if "addition" not in state:
        return Encoder.from_state(state)
    addition = FittedFeatureStep.from_state(name, state["addition"])
    return Extended(addition, Encoder.from_state(state["encoder"]), state["n_inputs"])


def encode_once(
    encodings: Iterable[Encoding], features: Any, added: Mapping[str, Array] | None = None
) -> Iterator[tuple[str, Any]]:
    """The key and matrix of each distinct encoding. `added` holds values by their step's key."""
    known, distinct = dict(added or {}), {encoding.key: encoding for encoding in encodings}
    features = features.frame if isinstance(features, FewRows) else features
    for key, encoding in distinct.items():
        if isinstance(encoding, Encoder):
            yield key, encoding.transform(features)
            continue
        if (addition := encoding.addition).key not in known:
            known[addition.key] = addition.values(features)
        yield key, encoding.transform(features, added=known[addition.key])
