"""The feature step that adds nothing to the columns."""

from collections.abc import Mapping
from typing import Any

from csopt._features.encoder import Encoder
from csopt._table import Dataset
from csopt.protocols import Array


class Plain:
    """The columns as they are: numbers, and indicators and class rates for categories."""

    def fit(self, style: str, data: Dataset, rows: Array) -> tuple[Encoder, Any]:
        """Fit to some rows for a backend with this `encoding`, and encode them."""
        weights = None if data.weights is None else data.weights[rows]
        return Encoder.fit_transform(style, data.features, rows, data.labels[rows], weights)

    def load(self, state: Mapping[str, Any]) -> Encoder:
        return Encoder.from_state(state)
