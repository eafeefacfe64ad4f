"""Fits of a candidate to the folds, with each fold encoded once."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from csopt._base.machine import release_memory
from csopt._base.math.costs import costs_of_rows
from csopt._base.math.losses import CrossEntropy
from csopt._base.matrices import take_rows
from csopt._base.records import Candidate
from csopt._base.registry import component
from csopt._data.table.dataset import Dataset
from csopt._data.table.split import Splits
from csopt._data.table.summaries import ALONE
from csopt._decide.goals.goal import Forecast, Reweighting
from csopt._features.encoder import Encoder
from csopt._features.extended import Encoding, Extended, FittedFeatureStep
from csopt._features.view import inner_splits
from csopt._model.predictor import Member
from csopt._search.lessons import balanced
from csopt._search.monotone import encoded_directions
from csopt._search.plan import Plan
from csopt._search.space import PLAIN
from csopt.protocols import Array, Fit, FitRequest, Loss, Params, Rows

_STEP_SHARE = 0.25


@dataclass(frozen=True)
class FoldFit:
    member: Member
    valid_margins: Array
    fit: Fit
    cut_short: bool


@dataclass(frozen=True)
class Encoded:
    encoder: Encoding
    train: Rows
    valid: Rows


class Folds:
    """Training rows and their splits. Safe to share between threads, and to pickle."""

    def __init__(self, data: Dataset, splits: Splits, plan: Plan) -> None:
        self.data, self.splits, self.plan = data, splits, plan
        self.surcharge: Array | None = None
        """What the limits add to the costs that a loss trains with."""
        self.lessons: dict[int | None, Dataset] = {}
        """What a taught backend trains on in each fold, and under None in a fit to all rows."""
        self.rows = splits.validated
        self.labels = data.labels[self.rows]
        self.costs = costs_of_rows(data.costs, self.rows)
        self.weights = None if data.weights is None else data.weights[self.rows]
        timeout = plan.search.timeout or math.inf
        self.step_seconds = _STEP_SHARE * timeout / (len(splits.pairs) + splits.partial)
        """What a feature step is allowed for one fit."""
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
        self._encoded: dict[tuple[str, str, int, str | None], Encoded] = {}
        self._added: dict[tuple[str, int | None], tuple[FittedFeatureStep, Array]] = {}
        self._held: dict[tuple[str, int], Array] = {}
        self._locks = [threading.Lock() for _ in self.splits.pairs]
        release_memory()

    def under(self, plan: Plan) -> Folds:
        """The same folds for another plan. Both keep the feature steps that either fits."""
        folds = Folds(self.data, self.splits, plan)
        folds._added = self._added
        return folds

    def forecast(self, proba: Array) -> Forecast:
        """Out-of-fold probabilities, of the first folds or of all, with what they are judged by."""
        rows = slice(len(proba))
        weights = None if self.weights is None else self.weights[rows]
        return Forecast(proba, self.labels[rows], costs_of_rows(self.costs, rows), weights)

    def training(self, fold: int | None) -> Dataset:
        return self.data if fold is None else self.data.take(self.splits.pairs[fold][0])

    def loss(self, candidate: Candidate) -> Loss:
        """The candidate's loss. A backend with its own is handed cross-entropy, to ignore."""
        if self.plan.learner(candidate.backend).own_loss is not None:
            return CrossEntropy()
        return component("loss", candidate.loss)(**candidate.loss_params)

    def encoded(self, candidate: Candidate, fold: int) -> Encoded:
        style = self.plan.learner(candidate.backend).encoding
        self._work_ahead(candidate, fold)
        with self._locks[fold]:
            step = self._step(candidate, fold)
            student = candidate.backend if self.plan.teachers_of(candidate.backend) else None
            if (key := (step, style, fold, student)) not in self._encoded:
                encoder, rows = self._encode(step, style, fold)
                rows = self._as_taught(candidate, fold, encoder, rows)
                valid, features = self.splits.pairs[fold][1], self.data.features
                if isinstance(encoder, Extended):
                    if (step, fold) not in self._held:
                        self._held[step, fold] = encoder.step.values(features.iloc[valid])
                    held = encoder.transform(features, valid, self._held[step, fold])
                else:
                    held = encoder.transform(features, valid)
                self._encoded[key] = Encoded(encoder, rows, self._rows(held, self.data, valid))
            return self._encoded[key]

    def fit(
        self,
        candidate: Candidate,
        fold: int,
        reweighting: Reweighting = Reweighting(),
        *,
        n_threads: int = 1,
        deadline: float = math.inf,
        warm: Member | None = None,
        settled: Mapping[str, Any] | None = None,
    ) -> FoldFit:
        """Train on one fold, as long as `settled` says or else stopping on its validation rows."""
        encoded = self.encoded(candidate, fold)
        params = self._params(candidate, settled or {})
        request = FitRequest(
            _adjusted(balanced(encoded.train, params), reweighting),
            self.loss(candidate),
            params,
            None if settled else _adjusted(encoded.valid, reweighting),
            seed=(self.plan.seed + fold) % 2**31,
            n_threads=n_threads,
            deadline=deadline,
            warm=warm.model if warm else None,
            monotone=self._monotone(encoded.encoder, encoded.train),
        )
        fit = self.plan.learner(candidate.backend).fit(request)
        cut_short = request.is_overdue()
        member = self._member(candidate, encoded.encoder, fit, reweighting)
        margins = fit.model.margins(encoded.valid.features) + member.offset
        if not np.isfinite(margins).all():
            raise FloatingPointError(f"The model of fold {fold} gave NaN or infinite scores.")
        return FoldFit(member, margins, fit, cut_short)

    def refit(
        self,
        candidate: Candidate,
        settled: Mapping[str, Any],
        reweighting: Reweighting = Reweighting(),
        *,
        n_threads: int = 1,
        deadline: float = math.inf,
    ) -> Member:
        """Train on all rows, for as long as the folds found best."""
        backend = self.plan.learner(candidate.backend)
        # No later fit shares these encoded rows, so they need never be held all at once.
        lazy = self.plan.abilities(candidate.backend).reads_in_blocks
        encoder, rows = self._encode(self._step(candidate, None), backend.encoding, None, lazy=lazy)
        rows = self._as_taught(candidate, None, encoder, rows)
        params = self._params(candidate, settled)
        request = FitRequest(
            _adjusted(balanced(rows, params), reweighting),
            self.loss(candidate),
            params,
            seed=self.plan.seed % 2**31,
            n_threads=n_threads,
            deadline=deadline,
            monotone=self._monotone(encoder, rows),
        )
        return self._member(candidate, encoder, backend.fit(request), reweighting)

    def _work_ahead(self, candidate: Candidate, fold: int) -> None:
        """While another trial holds this fold, fit the feature step of later ones."""
        for later in range(fold + 1, len(self)):
            if self._locks[fold].locked() and self._locks[later].acquire(blocking=False):
                try:
                    self._step(candidate, later)
                finally:
                    self._locks[later].release()

    def _monotone(self, encoder: Any, rows: Rows) -> Array | None:
        directions, width = self.plan.directions, rows.features.shape[1]
        return None if directions is None else encoded_directions(directions, encoder, width)

    def _params(self, candidate: Candidate, settled: Params) -> Params:
        # An earlier release's trial lacks the params that have been added since.
        defaults = self.plan.learner(candidate.backend).defaults
        return {**defaults, **candidate.backend_params, **settled}

    def _seen_by(self, step: str, fold: int | None) -> Dataset:
        """The training rows. On the rows alone the summaries are constant, and so teach nothing."""
        data = self.training(fold)
        if not step.endswith(ALONE):
            return data
        blank = dict.fromkeys(data.features.columns[-data.n_summaries :], np.float32(0))
        return replace(data, features=data.features.assign(**blank))

    def _member(
        self, candidate: Candidate, encoder: Encoding, fit: Fit, reweighting: Reweighting
    ) -> Member:
        offset = reweighting.offset(self.data.n_classes)
        step = candidate.features.removesuffix(ALONE) if isinstance(encoder, Extended) else PLAIN
        return Member(candidate.backend, encoder, fit.model, offset, step)

    def _step(self, candidate: Candidate, fold: int | None) -> str:
        """Fit the candidate's feature step to a fold or all rows. Plain if it has no effect."""
        step, plan = candidate.features, self.plan
        if (name := step.removesuffix(ALONE)) == PLAIN:
            return step
        if (step, fold) not in self._added:
            data, deadline = self._seen_by(step, fold), time.monotonic() + self.step_seconds
            self._added[step, fold] = FittedFeatureStep.fit(
                name, plan.view, data, plan.seed, deadline, plan.min_text_rows
            )
        fitted = self._added[step, fold][0]
        return step if fitted.sources or fitted.idle else PLAIN + step.removeprefix(name)

    def _encode(
        self, step: str, style: str, fold: int | None, *, lazy: bool = False
    ) -> tuple[Encoding, Rows]:
        release_memory()
        data = self.data
        encoder: Encoding
        rows = np.arange(len(data)) if fold is None else self.splits.pairs[fold][0]
        if step == PLAIN:
            weights = None if data.weights is None else data.weights[rows]
            splits, calendar = inner_splits(data, self.plan.seed, rows), self.plan.view.calendar
            encoder, matrix = Encoder.fit_transform(
                style, data.features, rows, data.labels[rows], weights, splits, calendar, lazy=lazy
            )
        elif step == PLAIN + ALONE:
            data, seed = self._seen_by(step, fold), self.plan.seed
            known = np.arange(len(data)), data.labels, data.weights, inner_splits(data, seed)
            encoder, matrix = Encoder.fit_transform(
                style, data.features, *known, self.plan.view.calendar, lazy=lazy
            )
        else:
            added, data = self._added[step, fold], self._seen_by(step, fold)
            encoder, matrix = Extended.fit_transform(style, *added, data, self.plan.seed, lazy=lazy)
        release_memory()
        return encoder, self._rows(matrix, self.data, rows)

    def _as_taught(
        self, candidate: Candidate, fold: int | None, encoder: Encoding, rows: Rows
    ) -> Rows:
        """The encoded training rows as this candidate's backend learns them."""
        if not (self.lessons and self.plan.teachers_of(candidate.backend)):
            return rows
        lesson, n_real = self.lessons[fold], len(rows.labels)
        assert lesson.taught is not None
        if not self.plan.abilities(candidate.backend).makes_up_rows:
            return replace(rows, taught=lesson.taught[:n_real])
        made = encoder.transform(take_rows(lesson.features, slice(n_real, None)))
        stack = partial(sparse.vstack, format="csr") if sparse.issparse(made) else np.vstack
        taught = self._rows(stack([rows.features, made]), lesson, np.arange(len(lesson)))
        return replace(taught, n_made_up=len(lesson) - n_real)

    def _rows(self, features: Any, data: Dataset, rows: Array) -> Rows:
        # Penalties keep their meaning whatever the unit of the weights.
        unit = 1.0 if self.data.weights is None else self.data.weights.mean()
        weights = None if data.weights is None else data.weights[rows] / unit
        taught = None if data.taught is None else data.taught[rows]
        costs = costs_of_rows(data.costs, rows) + (0 if self.surcharge is None else self.surcharge)
        return Rows(features, data.labels[rows], costs, weights, taught=taught)


def _adjusted(rows: Rows, reweighting: Reweighting) -> Rows:
    if reweighting.costs is not None:
        rows = replace(rows, costs=reweighting.costs)
    if reweighting.class_weights is not None:
        weights = reweighting.class_weights[rows.labels]
        if rows.taught is not None:
            # A taught row belongs to each class in part.
            weights = rows.taught @ reweighting.class_weights
            rows = replace(rows, taught=rows.taught * reweighting.class_weights / weights[:, None])
        rows = replace(rows, weights=weights if rows.weights is None else weights * rows.weights)
    return rows
