"""The job that the engine runs: the user's params on their folds, under each loss and schedule."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xgboost as xgb

from csopt._base.math.losses import Bregman
from csopt._base.records import Candidate, Scores, TrialRecord
from csopt._boosters.search.course import BREGMAN, BUILT_IN, recipe_of, schedule_of, stride_of
from csopt._boosters.search.judging import Choices, Judge
from csopt._boosters.search.teaching import TrainingRows
from csopt._boosters.xgboost import XGBoostObjective
from csopt._learners.derivatives import probabilities
from csopt._search.study.job import Outcome, Proposal, StudyJob, Suggest, TrialLimits
from csopt.protocols import Choice, Float

# Tried in this order after the user's own settings, with their rate held constant.
_STARTS = (
    {"R": 2.0, "warmup": 0.05, "ramp": 0.1, "anchor": 0.5},
    {"R": 8.0, "warmup": 0.3, "ramp": 0.5, "anchor": 0.1},
    {"R": 32.0, "warmup": 0.6, "ramp": 0.5, "anchor": 0.1},
)
_STUDENT_STARTS = (
    {"R": 8.0, "warmup": 0.6, "ramp": 0.2, "anchor": 0.05},
    {"R": 32.0, "warmup": 0.5, "ramp": 0.3, "anchor": 0.05},
    {"R": 128.0, "warmup": 0.5, "ramp": 0.5, "anchor": 0.05},
)
_LOSS_SPACE = {**Bregman.space, "anchor": Float(0.0, 1.0)}
_SCHEDULES = Choice(("constant", "inverse", "cosine"))
# Lengths of training as learning rate times rounds, so that they hold for any step size.
_PATIENCE = 4.0
_SHORTEST_RUN = 2.0
_STUDENT_RUN = 30.0
_HIGHEST_STUDENT_RATE = 0.5


@dataclass
class BoosterJob(StudyJob):
    params: dict[str, Any]
    rate: float
    """The user's learning rate."""
    most_rounds: int
    rows: TrainingRows
    """Those of the final fit."""
    folds: list[tuple[TrainingRows, xgb.DMatrix]]
    """Each fold's training and validation rows."""
    judge: Judge

    def propose(self, suggest: Suggest, slot: int, history: Sequence[TrialRecord]) -> Proposal:
        planned = slot <= len(_STARTS)
        loss = _loss(suggest, slot)
        rates = Float(self.rate / 3, max(min(2 * self.rate, 1.0), self.rate), log=True)
        rate = suggest("xgboost.learning_rate", rates, self.rate if planned else None)
        schedule = suggest("xgboost.schedule", _SCHEDULES, "constant" if planned else None)
        # The user's own settings show how much training the data bears.
        first = history[0].scores if history else None
        run = max(first.settled["kept_rounds"] * self.rate, _SHORTEST_RUN) if first else math.inf
        n_rounds = math.ceil(min(3 * run / rate, self.most_rounds))
        course = {"learning_rate": rate, "schedule": schedule, "n_rounds": n_rounds}
        if loss == BUILT_IN:
            return Proposal(Candidate("xgboost", loss, course))
        rise = _rise(suggest, _STARTS[slot - 1] if planned else {})
        course["loss_rounds"] = int(min(run / rate, 0.75 * n_rounds))
        return Proposal(Candidate("xgboost", loss, course, rise))

    def evaluate(self, proposal: Proposal, limits: TrialLimits) -> Outcome:
        """The folds take their rounds together, so that one number of rounds suits them all."""
        candidate = proposal.candidate
        # The first trial knows no reserve yet, and must leave time for the final fit.
        refit = self._refit_share() if limits.must_finish else 0.0
        deadline = time.monotonic() + limits.seconds / (1 + refit)
        schedule = schedule_of(candidate)
        fits: list[Any] = [
            (
                xgb.Booster(self.params, [train.matrix, valid]),
                train.matrix,
                valid,
                self._objective(candidate, train),
            )
            for train, valid in self.folds
        ]
        n_rounds, stride = len(schedule.rates), stride_of(candidate)
        unwatched = self._rounds_before_watching(candidate)
        patience = min(max(_PATIENCE / schedule.rates[0], 10), 100)
        choices, curve, kept = Choices(self.judge), [], 0
        for done in range(1, n_rounds + 1):
            for booster, train, _, objective in fits:
                schedule.before_iteration(booster, done - 1)
                booster.update(train, done - 1, objective)
            late = done < n_rounds and time.monotonic() > deadline
            if not (late or done == n_rounds or (done > unwatched and done % stride == 0)):
                continue
            margins = [booster.predict(valid, output_margin=True) for booster, _, valid, _ in fits]
            proba = probabilities(np.concatenate(margins))
            values, decisions = self.judge.rate(proba)
            curve.append(float(values[-1]))
            if choices.offer(values, decisions):
                kept, best = done, proba
            if late or done - kept >= max(patience, done // 4):
                break
        scores = Scores(
            value=min(curve),
            metrics=self.judge.metrics(best),
            curve=curve,
            settled={"kept_rounds": kept},
            cut_short=late,
        )
        stopped = "the time budget ran out" if late and not limits.must_finish else None
        return Outcome(scores, stopped, choices)

    def reserve(self, history: Sequence[TrialRecord]) -> float:
        return self._refit_share() * max((record.seconds for record in history), default=0.0)

    def _refit_share(self) -> float:
        return self.rows.matrix.num_row() / sum(train.matrix.num_row() for train, _ in self.folds)

    def _rounds_before_watching(self, candidate: Candidate) -> int:
        return recipe_of(candidate).rise()

    def _objective(self, candidate: Candidate, rows: TrainingRows) -> XGBoostObjective | None:
        return None if candidate.loss == BUILT_IN and not rows.lesson else rows.objective(candidate)


class StudentJob(BoosterJob):
    """A teacher's probabilities hold no noise to overfit, so a student takes all its rounds."""

    def propose(self, suggest: Suggest, slot: int, history: Sequence[TrialRecord]) -> Proposal:
        planned, loss = slot <= len(_STUDENT_STARTS), _loss(suggest, slot)
        n_rounds = min(math.ceil(_STUDENT_RUN / self.rate), self.most_rounds)
        usual = max(self.rate, min(_STUDENT_RUN / self.most_rounds, _HIGHEST_STUDENT_RATE))
        rates = Float(usual / 3, max(min(2 * usual, 1.0), usual), log=True)
        course = {
            "learning_rate": suggest("xgboost.learning_rate", rates, usual if planned else None),
            "schedule": suggest("xgboost.schedule", _SCHEDULES, "constant" if planned else None),
            "n_rounds": n_rounds,
        }
        if loss == BUILT_IN:
            return Proposal(Candidate("xgboost", loss, course))
        rise = _rise(suggest, _STUDENT_STARTS[slot - 1] if planned else {})
        course["loss_rounds"] = n_rounds
        return Proposal(Candidate("xgboost", loss, course, rise))

    def _rounds_before_watching(self, candidate: Candidate) -> int:
        return self.most_rounds


def _loss(suggest: Suggest, slot: int) -> str:
    # The built-in loss gets schedules too, or their gain would be put down to R.
    return suggest("loss", Choice((BUILT_IN, BREGMAN)), BREGMAN if slot % 4 else BUILT_IN)


def _rise(suggest: Suggest, start: Mapping[str, float]) -> dict[str, float]:
    return {
        name: suggest(f"{BREGMAN}.{name}", values, start.get(name))
        for name, values in _LOSS_SPACE.items()
    }
