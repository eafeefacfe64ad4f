"""A csopt feature step: what the nearest training rows were like."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.spatial import KDTree

from csopt.protocols import Feature, FeatureRequest

_NEAREST = 15
_MOST_COLUMNS = 20
_MOST_ROWS = 20_000


@dataclass(frozen=True)
class Places:
    """Training rows as points, with each one's weight under its class."""

    columns: list[str]
    centre: NDArray[Any]
    spread: NDArray[Any]
    points: NDArray[Any]
    votes: NDArray[Any]

    @property
    def features(self) -> list[Feature]:
        shares = Feature("classes of the nearest rows", tuple(self.columns))
        distance = Feature("distance to the nearest rows", tuple(self.columns))
        return [shares] * (self.votes.shape[1] - 1) + [distance]

    def placed(self, rows: pd.DataFrame) -> NDArray[Any]:
        return np.nan_to_num((rows[self.columns].to_numpy(float) - self.centre) / self.spread)

    def transform(self, rows: pd.DataFrame) -> NDArray[Any]:
        if not len(self.points):
            return np.full((len(rows), len(self.features)), np.nan)
        ranks = range(1, min(_NEAREST, len(self.points)) + 1)
        distances, nearest = self._tree.query(self.placed(rows), ranks)
        votes = self.votes[nearest].sum(axis=1)
        shares = votes[:, 1:] / votes.sum(axis=1, keepdims=True)
        return np.column_stack([shares, distances.mean(axis=1)])

    def state(self) -> dict[str, Any]:
        return asdict(self)

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.points)


class Neighbours:
    """The classes of a row's nearest training rows, and how far away those are."""

    def declines(self, rows: pd.DataFrame) -> str | None:
        fits = 2 <= rows.select_dtypes("floating").shape[1] <= _MOST_COLUMNS
        return None if fits else f"it needs 2 to {_MOST_COLUMNS} columns of numbers"

    def fit(self, request: FeatureRequest) -> tuple[Places, NDArray[Any]]:
        numbers = request.rows.select_dtypes("floating").astype(float)
        centre, spread = numbers.median().to_numpy(), numbers.std().replace(0, 1).to_numpy()
        places = Places(list(numbers), centre, spread, np.empty(0), np.empty(0))
        points = places.placed(numbers)
        votes = np.eye(request.n_classes)[request.labels] * request.weights[:, None]

        def among(rows: NDArray[Any]) -> Places:
            rows = rows[request.weights[rows] > 0][:: len(rows) // _MOST_ROWS + 1]
            return replace(places, points=points[rows], votes=votes[rows])

        # A row must not be its own neighbour, nor learn from its group or from later rows.
        values = np.empty((len(points), request.n_classes))
        for known, held in request.splits:
            values[held] = among(known).transform(numbers.iloc[held])
        return among(np.arange(len(points))), values

    def load(self, state: Mapping[str, Any]) -> Places:
        return Places(**state)
