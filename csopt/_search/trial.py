"""A candidate's way through the folds: fit, calibrate, score, and stop early if it is behind."""

import math
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from csopt._base.math.calibration import Calibrator
from csopt._base.math.link import softmax
from csopt._base.math.smoothing import SAY_OF_ANY_ROW, log_loss, near_cutoffs
from csopt._base.records import Candidate, Scores
from csopt._decide.goals.goal import Reweighting
from csopt._model.predictor import Component, Member
from csopt._model.wrapped import WRAPPED
from csopt._search.folds import FoldFit, Folds
from csopt._search.limited_goal import GoalWithLimits
from csopt._search.plan import Abilities
from csopt._search.study.job import Outcome, Proposal, TrialLimits
from csopt.protocols import Array

CROSS_ENTROPY = "cross_entropy"


@dataclass(frozen=True)
class TrialModel:
    """The payload of an outcome: the fold models, with a calibrator fitted out of fold."""

    component: Component
    proba: Array
    """Calibrated out-of-fold probabilities, in the order of `Folds.rows`."""
    costs: Array | None = None
    """The costs that this model decides by, if not the data's own."""
    tried: tuple[tuple[Member, Array], ...] = ()
    """For each fit that the goal tried: its model of the first fold, and its costs."""


class CrossValidation:
    """One trial. It is also the `Trial` that a goal steers."""

    def __init__(self, folds: Folds, proposal: Proposal, limits: TrialLimits, share: float) -> None:
        """`share` is its seconds for training. Encoding serves later trials too, so is extra."""
        self._folds, self._proposal, self._limits = folds, proposal, limits
        self._candidate = proposal.candidate
        self._latest = time.monotonic() + limits.seconds
        self._end = min(time.monotonic() + share, self._latest)
        self._seconds_per_fit = 0.0
        self.rows, self.splits, self.backend = folds.data, folds.splits, self._candidate.backend
        learner = folds.plan.learner(self.backend)
        self.flexible = learner.flexible
        self.gives_probabilities = Abilities.of(learner).gives_probabilities
        self.loss_uses_costs = folds.loss(self._candidate).uses_costs

    def run(self, limited_goal: GoalWithLimits) -> Outcome:
        goal = limited_goal.goal
        folds, steering = self._folds, goal.steer(self)
        fits: list[FoldFit] = list(steering.made)
        steps, stopped = [], None
        for done in range(1, len(folds) + 1):
            if done > len(fits):
                fits += self._next_fits(steering.reweighting, fits)
            margins = np.concatenate([each.valid_margins for each in fits[:done]])
            calibrator = calibrator_for(folds, self._candidate, margins)
            forecast = folds.forecast(calibrator.proba(margins))
            steps.append(limited_goal.criterion(forecast))
            may_stop = len(steering.made) <= done < len(folds)
            if may_stop and (stopped := self._reason_to_stop(steps)):
                del fits[done:]
                break
        rule = goal.rule(forecast)
        edges = np.cumsum([0, *(len(fit.valid_margins) for fit in fits)])
        overall, *by_fold = limited_goal.realised(forecast, rule.costs, edges.tolist())
        fitness = log_loss(forecast.proba, forecast.labels, forecast.weights)
        scores = Scores(
            value=steps[-1],
            steps=steps,
            fold_scores=by_fold,
            metrics={goal.scale.cv_key: overall, "cv_log_loss": fitness, **rule.metrics},
            curve=[float(value) for value in fits[0].fit.curve],
            settled=self._settled(fits) or _mean_settled(fits),
            t_search=(steering.report or {}) | rule.report or None,
            limits=limited_goal.key,
            cut_short=any(fit.cut_short for fit in fits),
        )
        model = TrialModel(
            Component(tuple(fit.member for fit in fits), calibrator),
            forecast.proba,
            None if goal.uses_costs else rule.costs,
            tuple((fit.member, costs) for fit, costs in steering.tried),
        )
        return Outcome(scores, stopped, model)

    def fit(
        self, reweighting: Reweighting, earlier: Sequence[FoldFit], warm: FoldFit | None = None
    ) -> FoldFit:
        return self._fit(reweighting, earlier, len(earlier), warm=warm.member if warm else None)

    def _next_fits(self, reweighting: Reweighting, earlier: Sequence[FoldFit]) -> list[FoldFit]:
        """A fold for each thread, side by side, as far as none has to wait for another."""
        first = len(earlier)
        end = self._n_watched if first < self._n_watched else len(self._folds)
        n_threads = self._limits.n_threads + self._limits.idle_threads()
        folds = range(first, min(end, len(self._folds), first + n_threads))
        if len(folds) == 1 or self.backend == WRAPPED:
            return [self.fit(reweighting, earlier)]
        with ThreadPoolExecutor(len(folds)) as pool:
            return list(pool.map(lambda at: self._fit(reweighting, earlier, at, len(folds)), folds))

    def _fit(
        self,
        reweighting: Reweighting,
        earlier: Sequence[FoldFit],
        fold: int,
        at_once: int = 1,
        warm: Member | None = None,
    ) -> FoldFit:
        asked = time.monotonic()
        self._folds.encoded(self._candidate, fold)
        started = time.monotonic()
        self._end = min(self._end + (started - asked) / at_once, self._latest)
        # An even share of the time left lets a slow trial finish, with shorter fits.
        n_turns = math.ceil((len(self._folds) - len(earlier)) / at_once)
        fit = self._folds.fit(
            self._candidate,
            fold,
            reweighting,
            n_threads=max(self._limits.n_threads // at_once, 1),
            deadline=started + (self._end - started) / n_turns,
            warm=warm,
            settled=self._settled(earlier),
        )
        self._seconds_per_fit = time.monotonic() - started
        return fit

    def training_margins(self, fit: FoldFit) -> Array:
        features = self._folds.encoded(self._candidate, 0).train.features
        return fit.member.model.margins(features) + fit.member.offset

    def is_out_of_time(self) -> bool:
        return time.monotonic() + self._seconds_per_fit * len(self._folds) > self._end

    def _reason_to_stop(self, steps: list[float]) -> str | None:
        done, bars = len(steps), self._proposal.prune_above
        if done <= len(bars) and steps[-1] > bars[done - 1]:
            return f"worse than the median after {done} of {len(self._folds)} folds"
        is_late = time.monotonic() > self._end and not self._limits.must_finish
        return "the time budget ran out" if is_late else None

    def _settled(self, fits: Sequence[FoldFit]) -> dict[str, Any]:
        """How long the folds after `fits` train; empty if they are to stop early by themselves."""
        return _mean_settled(fits[: self._n_watched]) if len(fits) >= self._n_watched else {}

    @property
    def _n_watched(self) -> int:
        """How many of the first folds stop early on their own rows.

        That trains well but flatters a noisy learner, and the sampler would come to seek noise. So
        a drawn trial does it on its first folds only, unless the folds grow with time.
        """
        n_folds = len(self._folds)
        return n_folds if self._proposal.planned or self.splits.partial else max(2, n_folds // 5)


def _mean_settled(fits: Sequence[FoldFit]) -> dict[str, Any]:
    """The folds' early-stopping results, averaged for the refit."""
    settled: dict[str, Any] = {}
    for name, first in fits[0].fit.settled.items():
        mean = float(np.mean([each.fit.settled[name] for each in fits]))
        settled[name] = round(mean) if isinstance(first, int | np.integer) else mean
    return settled


def calibrator_for(folds: Folds, candidate: Candidate, margins: Array) -> Calibrator:
    """`margins` are those of the first folds, or of all."""
    rows = folds.forecast(softmax(margins))
    weights = rows.weights
    abilities = folds.plan.abilities(candidate.backend)
    if abilities.calibrates_at_cutoffs and rows.costs.ndim == 3:
        # A coarse score lumps together rows whose cut-offs differ. Its one probability matters
        # most to those whose decision hangs on it, and to the dearest of them.
        say = near_cutoffs(rows.proba, rows.costs) + SAY_OF_ANY_ROW
        weights = say if weights is None else say * weights
    trusted = candidate.loss == "cross_entropy"
    return Calibrator.fit(margins, rows.labels, weights, trusted=trusted)
