"""The final model: the winner refitted, or a blend of the best trials."""

from dataclasses import dataclass, replace

import numpy as np

from csopt._base.math.calibration import Calibrator
from csopt._base.math.pooling import pool
from csopt._base.matrices import take_rows
from csopt._base.records import TrialRecord
from csopt._decide.validation import Validation
from csopt._model.baseline import Baseline
from csopt._model.predictor import Predictor
from csopt._search.search import Search
from csopt._search.shares import choose_shares
from csopt.protocols import Array

_SMALLEST_SHARE = 0.02
_SMALLEST_SHARE_TO_REFIT = 0.06


@dataclass(frozen=True)
class Final:
    predictor: Predictor
    best: TrialRecord
    proba: Array
    """Its calibrated out-of-fold probabilities, in the order of `Folds.rows`."""
    parts: list[tuple[TrialRecord, float]]
    """The trials behind the predictor's components, and their shares."""
    R: float | None = None
    """Of the Bregman loss that the shares were fitted under, if they were."""


def build_final(search: Search) -> Final:
    folds, (best, *others) = search.folds, search.entrants()
    entrants, each = [], []
    for record in (best, *others):
        if record is best or search.can_afford(record):
            entrants.append(record)
            each.append(search.model_of(record).proba)
    if search.job.refits:
        folds.release()
    if len(entrants) == 1:
        return Final(Predictor.plain(search.finish(best)), best, each[0], [(best, 1.0)])
    shares, R = choose_shares(search.job, each)
    # A sliver of a share is not worth the model's size and time.
    least = (_SMALLEST_SHARE_TO_REFIT if search.job.refits else _SMALLEST_SHARE) * shares.sum()
    kept = [at for at in np.argsort(-shares) if shares[at] >= min(least, shares.max())]
    shares = shares[kept] * shares.sum() / shares[kept].sum()
    margins = pool([each[at] for at in kept], shares)
    calibrator = Calibrator.fit(margins, folds.labels, folds.weights, trusted=True)
    predictor = Predictor(tuple(search.finish(entrants[at]) for at in kept), shares, calibrator)
    parts = list(zip((entrants[at] for at in kept), (shares / shares.sum()).tolist(), strict=True))
    return Final(predictor, best, calibrator.proba(margins), parts, R)


def validation_of(search: Search, final: Final, costs: Array | None) -> Validation:
    """Each validated row once. `costs` are those that the goal chose, if any."""
    numbers, first = np.unique(search.folds.rows, return_index=True)
    rows = search.folds.data.take(numbers)
    is_refit = any(len(part.members) == 1 for part in final.predictor.components)
    refitted = final.predictor.proba(rows.features) if is_refit else None
    costs = rows.costs if costs is None else costs
    return Validation(final.proba[first], rows.labels, costs, rows.weights, rows.groups, refitted)


def all_validated(
    baselines: dict[str, Baseline], search: Search, final: Final
) -> dict[str, Baseline]:
    """A baseline that had no folds sets its floors so as to flag as many rows as one that had."""
    numbers, first = np.unique(search.folds.rows, return_index=True)
    known = [one.validated[0] for one in baselines.values() if one.validated is not None]
    ranks = np.argsort(np.argsort(known[0] if known else final.proba[first], axis=0), axis=0)

    filled, scored = dict(baselines), dict[int, Array]()
    for name, one in baselines.items():
        if one.predictor is None or one.validated is not None:
            continue
        if id(one.predictor) not in scored:
            own = one.predictor.proba(take_rows(search.folds.data.features, numbers))
            held = np.take_along_axis(np.sort(own, axis=0), ranks, axis=0)
            scored[id(one.predictor)] = np.array([held, own])
        filled[name] = replace(one, validated=scored[id(one.predictor)])
    return filled
