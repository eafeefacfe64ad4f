"""From typed features to calibrated probabilities."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from csopt._base.math.calibration import Calibrator
from csopt._base.math.pooling import pool
from csopt._base.registry import component
from csopt._data.table.dataset import take_rows
from csopt._features.extended import Encoding, encode_once, load_encoding
from csopt.protocols import Array, Backend, Model

_BLOCK_ROWS = 65_536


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

    def margins(self, features: Any) -> Array:
        return self.model.margins(self.encoder.transform(features)) + self.offset

    def to_state(self) -> dict[str, Any]:
        return {
            "backend": self.backend,
            "features": self.features,
            "encoder": self.encoder.to_state(),
            "model": dict(self.model.arrays()),
            "offset": self.offset,
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any], backends: Mapping[str, Backend]) -> Member:
        name, features = state["backend"], state.get("features", "plain")
        backend = backends[name] if name in backends else component("backend", name)()
        encoder = load_encoding(features, state["encoder"])
        return cls(name, encoder, backend.load(state["model"]), state["offset"], features)


@dataclass(frozen=True)
class Component:
    """The models of one trial, such as one for each fold, and their calibration."""

    members: tuple[Member, ...]
    calibrator: Calibrator

    @classmethod
    def uncalibrated(cls, member: Member) -> Component:
        return cls((member,), Calibrator.identity(len(member.offset)))

    def proba(self, features: Any) -> Array:
        return self.averaged(member.margins(features) for member in self.members)

    def averaged(self, margins: Iterable[Array]) -> Array:
        stacked = np.stack(list(margins))
        proba = self.calibrator.proba(stacked.reshape(-1, stacked.shape[2]))
        return proba.reshape(stacked.shape).sum(axis=0) / len(stacked)


@dataclass(frozen=True)
class Predictor:
    """A blend of components. A plain model is one component with one member."""

    components: tuple[Component, ...]
    shares: Array
    calibrator: Calibrator

    @classmethod
    def plain(cls, component: Component) -> Predictor:
        return cls((component,), np.ones(1), Calibrator.identity(len(component.members[0].offset)))

    def proba(self, features: Any) -> Array:
        """Class probabilities, (n, J)."""
        if features.shape[0] <= _BLOCK_ROWS:
            return self.block_proba(features)
        starts = range(0, features.shape[0], _BLOCK_ROWS)
        blocks = (take_rows(features, slice(start, start + _BLOCK_ROWS)) for start in starts)
        return np.concatenate([self.block_proba(block) for block in blocks])

    @property
    def members(self) -> list[Member]:
        return [member for part in self.components for member in part.members]

    def block_proba(self, features: Any, added: Mapping[str, Array] | None = None) -> Array:
        """Members that share an encoding share its work. `added` is as for `encode_once`."""
        if not features.shape[0]:
            return np.empty((0, len(self.components[0].members[0].offset)))
        sharing: dict[str, list[Member]] = {}
        for member in (members := self.members):
            sharing.setdefault(member.encoder.key, []).append(member)
        margins = {
            id(member): member.model.margins(matrix) + member.offset
            for key, matrix in encode_once((each.encoder for each in members), features, added)
            for member in sharing[key]
        }
        each = [part.averaged(margins[id(m)] for m in part.members) for part in self.components]
        return self.calibrator.proba(pool(each, self.shares))

    def to_state(self) -> dict[str, Any]:
        """Nested dicts and lists whose leaves are JSON values and numeric arrays."""
        return {
            "shares": self.shares,
            "calibrator": self.calibrator.to_state(),
            "components": [
                {
                    "calibrator": part.calibrator.to_state(),
                    "members": [member.to_state() for member in part.members],
                }
                for part in self.components
            ],
        }

    @classmethod
    def from_state(
        cls, state: Mapping[str, Any], backends: Mapping[str, Backend] | None = None
    ) -> Predictor:
        """`backends` holds those that are not registered by name."""
        components = tuple(
            Component(
                tuple(Member.from_state(member, backends or {}) for member in part["members"]),
                Calibrator.from_state(part["calibrator"]),
            )
            for part in state["components"]
        )
        return cls(components, state["shares"], Calibrator.from_state(state["calibrator"]))
