"""Fits of a candidate to the folds, with each fold encoded once."""

from __future__ import annotations

import math
import threading
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from csopt._base import Candidate, component
from csopt._features import Encoder
from csopt._math import CrossEntropy, costs_of_rows
from csopt._model import Member
from csopt._table import Dataset, Splits
from csopt.protocols import Array, Backend, Fit, FitRequest, Loss, Rows


@dataclass(frozen=True)
class Training:
    """How one fit departs from the data's own costs and weights."""

    costs: Array | None = None
    class_weights: Array | None = None
    """Undone in the member's margins, so that they still estimate the true posterior."""


@dataclass(frozen=True)
class FoldFit:
    member: Member
    valid_margins: Array
    fit: Fit


@dataclass(frozen=True)
class Encoded:
    encoder: Encoder
    train: Rows
    valid: Rows


class Folds:
    """Training rows and their splits. Safe to share between threads, and to pickle."""

    def __init__(
        self, data: Dataset, splits: Splits, backends: Mapping[str, Backend], seed: int
    ) -> None:
        self.data = data
        self.splits = splits
        self.backends = dict(backends)
        self.seed = seed
        self.rows = np.concatenate([valid for _, valid in splits.pairs])
        """The validation rows, fold after fold: the order of all out-of-fold arrays."""
        self.labels = data.labels[self.rows]
        self.costs = costs_of_rows(data.costs, self.rows)
        # A row that is validated in several repeats is no more evidence than one validated once.
        self.repeats = len(self.rows) / len(np.unique(self.rows))
        self.weights = None if data.weights is None else data.weights[self.rows]
        self.release()

    def __len__(self) -> int:
        return len(self.splits.pairs)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.release()

    def release(self) -> None:
        """Forget the encoded folds, to make room for a fit to all rows."""
        self._encoded: dict[tuple[str, int], Encoded] = {}
        self._lock = threading.Lock()

    def backend(self, name: str) -> Backend:
        return self.backends[name] if name in self.backends else component("backend", name)()

    def loss(self, candidate: Candidate) -> Loss:
        """The candidate's loss. A backend with its own is handed cross-entropy, to ignore."""
        if self.backend(candidate.backend).own_loss is not None:
            return CrossEntropy()
        return component("loss", candidate.loss)(**candidate.loss_params)

    def encoded(self, backend: str, fold: int) -> Encoded:
        key = (self.backend(backend).encoding, fold)
        with self._lock:
            if key not in self._encoded:
                train, valid = self.splits.pairs[fold]
                encoder, rows = self._encode(key[0], train)
                held = self._rows(encoder.transform(self.data.features, valid), valid)
                self._encoded[key] = Encoded(encoder, rows, held)
            return self._encoded[key]

    def fit(
        self,
        candidate: Candidate,
        fold: int,
        training: Training = Training(),
        *,
        n_threads: int = 1,
        deadline: float = math.inf,
        warm: Member | None = None,
        settled: Mapping[str, Any] | None = None,
    ) -> FoldFit:
        """Train on one fold, as long as `settled` says or else stopping on its validation rows."""
        encoded = self.encoded(candidate.backend, fold)
        request = FitRequest(
            _adjusted(encoded.train, training),
            self.loss(candidate),
            {**candidate.backend_params, **(settled or {})},
            None if settled else _adjusted(encoded.valid, training),
            seed=(self.seed + fold) % 2**31,
            n_threads=n_threads,
            deadline=deadline,
            warm=warm.model if warm else None,
        )
        fit = self.backend(candidate.backend).fit(request)
        member = Member(candidate.backend, encoded.encoder, fit.model, self._offset(training))
        margins = fit.model.margins(encoded.valid.features) + member.offset
        if not np.isfinite(margins).all():
            raise FloatingPointError(f"The model of fold {fold} gave NaN or infinite scores.")
        return FoldFit(member, margins, fit)

    def refit(
        self,
        candidate: Candidate,
        settled: Mapping[str, Any],
        training: Training = Training(),
        *,
        n_threads: int = 1,
        deadline: float = math.inf,
    ) -> Member:
        """Train on all rows, for as long as the folds found best."""
        backend = self.backend(candidate.backend)
        encoder, rows = self._encode(backend.encoding, np.arange(len(self.data)))
        request = FitRequest(
            _adjusted(rows, training),
            self.loss(candidate),
            {**candidate.backend_params, **settled},
            seed=self.seed % 2**31,
            n_threads=n_threads,
            deadline=deadline,
        )
        return Member(
            candidate.backend, encoder, backend.fit(request).model, self._offset(training)
        )

    def _encode(self, style: str, rows: Array) -> tuple[Encoder, Rows]:
        data = self.data
        encoder, features = Encoder.fit_transform(style, data.features, rows, data.labels[rows])
        return encoder, self._rows(features, rows)

    def _rows(self, features: Any, rows: Array) -> Rows:
        data = self.data
        # Penalties keep their meaning whatever the unit of the weights.
        weights = None if data.weights is None else data.weights[rows] / data.weights.mean()
        return Rows(features, data.labels[rows], costs_of_rows(data.costs, rows), weights)

    def _offset(self, training: Training) -> Array:
        if training.class_weights is None:
            return np.zeros(self.data.n_classes)
        return -np.log(np.maximum(training.class_weights, 1e-12))


def _adjusted(rows: Rows, training: Training) -> Rows:
    if training.costs is not None:
        rows = replace(rows, costs=training.costs)
    if training.class_weights is not None:
        weights = training.class_weights[rows.labels]
        rows = replace(rows, weights=weights if rows.weights is None else weights * rows.weights)
    return rows


def mean_settled(fits: list[Fit]) -> dict[str, Any]:
    """The folds' early-stopping results, averaged for the refit."""
    settled: dict[str, Any] = {}
    for name, first in fits[0].settled.items():
        mean = float(np.mean([fit.settled[name] for fit in fits]))
        settled[name] = round(mean) if isinstance(first, int | np.integer) else mean
    return settled
