"""The final model: the winner refitted, or a blend of the best trials."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize

from csopt._base.math.calibration import Calibrator
from csopt._base.math.costs import costs_of_rows
from csopt._base.math.losses import Bregman
from csopt._base.math.stacking import fit_shares, pool
from csopt._base.matrices import take_rows
from csopt._base.records import TrialRecord
from csopt._decide.validation import Validation
from csopt._learners.margin_loss import MarginLoss
from csopt._model.baseline import Baseline
from csopt._model.predictor import Predictor
from csopt._search.job import TuningJob
from csopt._search.search import Search
from csopt.protocols import Array, Rows

_SMALLEST_SHARE = 0.02
_SMALLEST_SHARE_TO_REFIT = 0.06
_POWERS = (4.0, 16.0, 64.0)
_PARTS = 3
_PRECISION = 30.0
_MOST_CELLS = 250_000
"""Rows times the cells of a cost matrix. More are sampled, to keep the fit within a second."""


@dataclass(frozen=True)
class Final:
    predictor: Predictor
    best: TrialRecord
    proba: Array
    """Its calibrated out-of-fold probabilities, in the order of `Folds.rows`."""
    parts: list[tuple[TrialRecord, float]]
    """The trials behind the predictor's components, and their shares."""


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
    shares = choose_shares(search.job, each)[0]
    # A sliver of a share is not worth the model's size and time.
    least = (_SMALLEST_SHARE_TO_REFIT if search.job.refits else _SMALLEST_SHARE) * shares.sum()
    kept = [at for at in np.argsort(-shares) if shares[at] >= min(least, shares.max())]
    shares = shares[kept] * shares.sum() / shares[kept].sum()
    margins = pool([each[at] for at in kept], shares)
    calibrator = Calibrator.fit(margins, folds.labels, folds.weights, trusted=True)
    predictor = Predictor(tuple(search.finish(entrants[at]) for at in kept), shares, calibrator)
    parts = list(zip((entrants[at] for at in kept), (shares / shares.sum()).tolist(), strict=True))
    return Final(predictor, best, calibrator.proba(margins), parts)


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


def choose_shares(job: TuningJob, each: Sequence[Array]) -> tuple[Array, float | None]:
    """Shares for out-of-fold probabilities, and their R: None if cross-entropy served best.

    They are a small model on many rows, which is where the Bregman loss pays.
    Each R is judged on rows that its shares were not fitted to, after calibration.
    """
    folds, bregman = job.folds, job.space.losses.get("bregman")
    shares = fit_shares(each, folds.labels, folds.weights)
    if bregman is None:
        return shares, None
    powers = sorted({bregman.start({"R": R})["R"] for R in _POWERS})

    def calibrated(margins: Array) -> Array:
        return Calibrator.fit(margins, folds.labels, folds.weights, trusted=True).proba(margins)

    forecast = folds.forecast(calibrated(pool(each, shares)))
    costs = job.goal.rule(forecast).costs
    costs = costs + job.limited_goal.limits.surcharge(forecast, costs)
    stride = len(folds.rows) * costs.shape[-1] * costs.shape[-2] // _MOST_CELLS + 1

    def fitted(chosen: Array, start: Array | None = None) -> list[Array]:
        at = np.flatnonzero(chosen)[::stride]
        weights = None if folds.weights is None else folds.weights[at] / folds.weights.mean()
        rows = Rows(None, folds.labels[at], costs_of_rows(costs, at), weights)
        return list(_path([proba[at] for proba in each], rows, powers, start))

    # A row that was validated twice stays in one part, and so does a group.
    groups = folds.data.groups
    units = folds.rows if groups is None else groups[folds.rows]
    _, units = np.unique(units, return_inverse=True)
    parts = np.random.default_rng(job.plan.seed).permutation(units.max() + 1)[units] % _PARTS
    if groups is None and folds.data.times is not None:
        # Neighbours in time stay together too.
        times = folds.data.times[folds.rows]
        parts = np.searchsorted(np.quantile(times, np.arange(1, _PARTS) / _PARTS), times)
    margins = np.empty((1 + len(powers), *each[0].shape))
    for held in (parts == part for part in np.unique(parts)):
        if held.all() or (folds.weights is not None and not folds.weights[~held][::stride].any()):
            return shares, None
        margins[:, held] = pool([proba[held] for proba in each], np.array(fitted(~held)))
    best = int(
        np.argmin([job.limited_goal.criterion(folds.forecast(calibrated(one))) for one in margins])
    )
    return (fitted(parts >= 0, shares)[best], powers[best - 1]) if best else (shares, None)


def _path(
    each: Sequence[Array], rows: Rows, powers: Sequence[float], start: Array | None
) -> Iterator[Array]:
    """The shares under cross-entropy, then under each R from the one before. None is negative."""
    shares = fit_shares(each, rows.labels, rows.weights) if start is None else start
    yield shares
    n_shares, n_classes = len(each), rows.n_classes
    terms = np.log(each).astype(np.float32).reshape(n_shares, -1)
    point = centre = np.append(shares, np.zeros(n_classes))
    bounds = [(0.0, np.inf)] * n_shares + [(-np.inf, np.inf)] * n_classes

    def objective(point: Array, loss: MarginLoss) -> tuple[float, Array]:
        pooled = (point[:n_shares].astype(np.float32) @ terms).reshape(-1, n_classes)
        value, pull = loss.summed(pooled + point[n_shares:])
        away = point - centre
        gradient = np.append(terms @ pull.ravel(), pull.sum(axis=0)) + _PRECISION * away
        return float(value + _PRECISION * away @ away / 2), gradient

    for R in powers:
        loss = MarginLoss(Bregman(R, 0.0, 0.0), rows)
        point = optimize.minimize(
            objective, point, (loss,), "L-BFGS-B", jac=True, bounds=bounds, options={"maxiter": 15}
        ).x
        yield point[:n_shares] if point[:n_shares].any() else shares
