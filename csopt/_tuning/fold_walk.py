"""A trial's way through the folds: calibrate, score, and stop early if it is behind."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from csopt._base import Scores
from csopt._math import Calibrator, log_loss
from csopt._model import Component
from csopt._study import Limits, Proposal
from csopt._tuning.folds import FoldFit, Folds, mean_settled
from csopt.protocols import Array, Params


@dataclass(frozen=True)
class Walk:
    """The folds that a trial got through. Arrays cover the first of `Folds.rows`."""

    fits: list[FoldFit]
    calibrator: Calibrator
    proba: Array
    labels: Array
    weights: Array | None
    steps: list[float]
    stopped: str | None
    settled: dict[str, Any]

    @property
    def component(self) -> Component:
        return Component(tuple(fit.member for fit in self.fits), self.calibrator)

    def scores(self, name: str, score: Callable[[slice], float], **more: Any) -> Scores:
        """`score` measures a run of rows, and `name` is its metric over all of them."""
        edges = np.cumsum([0, *(len(fit.valid_margins) for fit in self.fits)])
        return Scores(
            value=self.steps[-1],
            steps=self.steps,
            fold_scores=[score(slice(*edges[at : at + 2])) for at in range(len(self.fits))],
            metrics={
                name: score(slice(edges[-1])),
                "cv_log_loss": log_loss(self.proba, self.labels, self.weights),
            },
            curve=[float(value) for value in self.fits[0].fit.curve],
            settled=self.settled,
            **more,
        )


def walk_folds(
    folds: Folds,
    proposal: Proposal,
    limits: Limits,
    end: float,
    fit: Callable[[int, float, Params], FoldFit],
    criterion: Callable[[Array, Array, Array | None], float],
    made: Sequence[FoldFit] = (),
) -> Walk:
    """Call `fit(fold, deadline, settled)` on the folds after those already `made`.

    `criterion(proba, labels, weights)` of the rows so far is what the search minimises.
    """
    fits, steps, stopped = list(made), [], None
    for fold in range(len(folds)):
        if fold == len(fits):
            deadline = fold_deadline(end, len(folds) - fold)
            fits.append(fit(fold, deadline, settled_by(folds, proposal, fits)))
        margins = np.concatenate([each.valid_margins for each in fits[: fold + 1]])
        labels = folds.labels[: len(margins)]
        weights = None if folds.weights is None else folds.weights[: len(margins)]
        trusted = proposal.candidate.loss == "cross_entropy"
        calibrator = Calibrator.fit(margins, labels, weights, trusted=trusted)
        proba = calibrator.proba(margins)
        steps.append(criterion(proba, labels, weights))
        if fold + 1 == len(folds) or fold + 1 < len(fits):
            continue
        if fold < len(proposal.prune_above) and steps[-1] > proposal.prune_above[fold]:
            stopped = f"worse than the median after {fold + 1} of {len(folds)} folds"
        elif time.monotonic() > end and not limits.must_finish:
            stopped = "the time budget ran out"
        if stopped:
            break
    settled = settled_by(folds, proposal, fits) or mean_settled([each.fit for each in fits])
    return Walk(fits, calibrator, proba, labels, weights, steps, stopped, settled)


def settled_by(folds: Folds, proposal: Proposal, fits: Sequence[FoldFit]) -> dict[str, Any]:
    """How long the fold after `fits` trains; empty if it is to stop early by itself.

    Stopping each fold on its own rows trains well but flatters a noisy learner, and the sampler
    would come to seek noise. So a drawn trial does it on its first folds only, unless the folds
    grow with time.
    """
    n_watched = len(folds) if proposal.planned or folds.splits.partial else max(2, len(folds) // 5)
    return mean_settled([each.fit for each in fits[:n_watched]]) if len(fits) >= n_watched else {}


def fold_deadline(end: float, fits_left: int) -> float:
    """An even share of the time left lets a slow trial finish, with shorter fits."""
    now = time.monotonic()
    return now + (end - now) / fits_left
