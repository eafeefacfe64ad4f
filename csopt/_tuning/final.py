"""The final model: the winner refitted, or a blend of the best trials."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from csopt._base import TrialRecord
from csopt._math import Calibrator, fit_shares, pool
from csopt._model import Component, Predictor
from csopt._tuning.task import Conclusion, TrialModel
from csopt._tuning.tuning_job import TuningJob
from csopt.protocols import Array

_SMALLEST_SHARE = 0.02
_SMALLEST_SHARE_TO_REFIT = 0.06


@dataclass(frozen=True)
class Final:
    predictor: Predictor
    best: TrialRecord
    conclusion: Conclusion
    rows: Array
    """The training rows that were validated, each once."""
    proba: Array
    """Their calibrated out-of-fold probabilities."""
    parts: list[tuple[TrialRecord, float]]
    """The trials behind the predictor's components, and their shares."""


def build_final(
    job: TuningJob,
    entrants: Sequence[tuple[TrialRecord, TrialModel]],
    finish: Callable[[TrialRecord, TrialModel], Component],
) -> Final:
    """`entrants` has the best trial first; `finish` turns a trial into a part of the model."""
    folds = job.folds
    best, best_model = entrants[0]
    if len(entrants) == 1:
        proba, blend = best_model.proba, None
        predictor, parts = Predictor.plain(finish(best, best_model)), [(best, 1.0)]
    else:
        shares = fit_shares([model.proba for _, model in entrants], folds.labels, folds.weights)
        # A sliver of a share is not worth the model's size and time.
        least = (_SMALLEST_SHARE_TO_REFIT if job.refits else _SMALLEST_SHARE) * shares.sum()
        kept = [i for i in np.argsort(-shares) if shares[i] >= least]
        shares = shares[kept] * shares.sum() / shares[kept].sum()
        margins = pool([entrants[i][1].proba for i in kept], shares)
        calibrator = Calibrator.fit(margins, folds.labels, folds.weights, trusted=True)
        proba = blend = calibrator.proba(margins)
        predictor = Predictor(tuple(finish(*entrants[i]) for i in kept), shares, calibrator)
        parts = [
            (entrants[i][0], float(s)) for i, s in zip(kept, shares / shares.sum(), strict=True)
        ]
    conclusion = job.task.conclude(folds, best, best_model, blend)
    rows, first = np.unique(folds.rows, return_index=True)
    return Final(predictor, best, conclusion, rows, proba[first], parts)


def finished(
    job: TuningJob, record: TrialRecord, model: TrialModel, n_threads: int, deadline: float
) -> Component:
    """The trial's fold models, or one model of all rows where the job calls for it."""
    if not job.refits:
        return model.component
    assert record.scores is not None
    # The last fold is the latest in time.
    member = model.component.members[-1]
    if time.monotonic() < deadline:
        refitted = job.folds.refit(
            record.candidate,
            record.scores.settled,
            job.task.training(record),
            n_threads=n_threads,
            deadline=deadline,
        )
        # A fit that was cut short is not the model that was validated.
        member = refitted if time.monotonic() < deadline else member
    return Component((member,), model.component.calibrator)
