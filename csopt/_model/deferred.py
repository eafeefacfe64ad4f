"""Models that load on first use, so that a scorecard decides without its teacher's libraries."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from csopt._base.registry import component
from csopt.protocols import Array, Model


@dataclass(frozen=True)
class _Deferred:
    """Stands in for a backend, and then for the model that it would have loaded."""

    backend: str
    stored: Mapping[str, Array] = field(default_factory=dict)

    def load(self, arrays: Mapping[str, Array]) -> Model:
        return _Deferred(self.backend, arrays)

    def arrays(self) -> Mapping[str, Array]:
        return self.stored

    def margins(self, features: Any) -> Array:
        return self._model.margins(features)

    @cached_property
    def _model(self) -> Model:
        return component("backend", self.backend)().load(self.stored)


def on_first_use(predictor: Mapping[str, Any]) -> dict[str, Any]:
    """The backends to load a stored predictor with."""
    members = [member for part in predictor["components"] for member in part["members"]]
    return {member["backend"]: _Deferred(member["backend"]) for member in members}
