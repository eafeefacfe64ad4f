"""A fitted feature step, and the encoding of the columns with those that it adds."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from csopt._base.registry import component
from csopt._data.table.dataset import Dataset, take_rows
from csopt._data.table.few_rows import FEW_ROWS, FewRows
from csopt._data.table.numeric import LARGEST
from csopt._features.encoder import Encoder, digest
from csopt._features.formulas import Numbers
from csopt._features.view import View, inner_splits
from csopt.protocols import Array, FeatureMaker


@dataclass(frozen=True)
class FittedFeatureStep:
    """A feature step fitted to some rows. It serves the encodings of all backends."""

    view: View
    maker: FeatureMaker
    sources: list[tuple[int, ...]]
    """For each added column, the positions of the input columns that it is made from."""
    period: list[float]
    """The first and last value of the time column, if there is one."""

    @classmethod
    def fit(
        cls, name: str, view: View, data: Dataset, seed: int, deadline: float
    ) -> tuple[FittedFeatureStep, Array]:
        maker, values = component("features", name)().fit(view.request(data, seed, deadline))
        table = data.features
        sources = [tuple(map(table.columns.get_loc, each.sources)) for each in maker.features]
        period = [] if view.time is None else table[view.time].agg(["min", "max"]).tolist()
        addition = cls(view, maker, sources, period)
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
            # A trend must not carry the scores off, once time runs past the training rows.
            table[self.view.time] = table[self.view.time].clip(*self.period)
        return table

    def joined_to_few(self, rows: FewRows, numbers: Numbers) -> Array:
        """As `joined`, on values. `numbers` are the same rows as `View.show` would give them."""
        if hasattr(self.maker, "of_numbers") and not (self.view.dates or self.view.prose):
            added = self._typed(self.maker.of_numbers(numbers, rows.shape[0]), rows.shape[0])
        else:
            added = self.values(rows.frame)
        values = np.concatenate([rows.values, added], axis=1)
        if self.period:
            at = rows.names.index(self.view.time)
            values[:, at] = values[:, at].clip(self.period[0], self.period[1])
        return values

    def to_state(self) -> dict[str, Any]:
        own = {"view": self.view.to_json(), "sources": self.sources, "period": self.period}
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
        return (
            values if not (wild := abs(values) > LARGEST).any() else np.where(wild, np.nan, values)
        )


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
        encoder, matrix = Encoder.fit_transform(
            style, table, rows, data.labels, data.weights, inner_splits(data, seed)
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
    if isinstance(features, pd.DataFrame) and len(features) <= FEW_ROWS and not known:
        is_typed = all(each.style != "raw" for each in distinct.values())
        features = FewRows.of(features) if is_typed else features
    if isinstance(features, FewRows):
        yield from _encode_few(distinct, features)
        return
    for key, encoding in distinct.items():
        if isinstance(encoding, Encoder):
            yield key, encoding.transform(features)
            continue
        if (addition := encoding.addition).key not in known:
            known[addition.key] = addition.values(features)
        yield key, encoding.transform(features, added=known[addition.key])


def _encode_few(encodings: Mapping[str, Encoding], rows: FewRows) -> Iterator[tuple[str, Any]]:
    joined: dict[str, Array] = {}
    numbers = None
    for key, encoding in encodings.items():
        if encoding.style == "raw":
            yield key, encoding.transform(rows.frame)
        elif isinstance(encoding, Encoder):
            yield key, encoding.of_values(rows.values)
        else:
            if (addition := encoding.addition).key not in joined:
                numbers = numbers or _as_numbers(rows, encoding)
                joined[addition.key] = addition.joined_to_few(rows, numbers)
            yield key, encoding.encoder.of_values(joined[addition.key])


def _as_numbers(rows: FewRows, encoding: Extended) -> Numbers:
    """They serve every encoding of one model, since all have the same view."""
    numbers = Numbers(zip(rows.names, rows.values.T.astype(float), strict=True))
    numbers.categories = {rows.names[text["column"]] for text in encoding.encoder.texts}
    for name, (origin, scale) in encoding.addition.view.shifted.items():
        numbers[name] = numbers[name] * scale + origin
    return numbers
