"""A search under way: its clock, and the fold models of the trials that may yet be wanted."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from threadpoolctl import threadpool_limits

from csopt._base.errors import CsoptError
from csopt._base.machine import cores
from csopt._base.math.costs import zero_one
from csopt._base.math.link import softmax
from csopt._base.records import Candidate, TrialRecord
from csopt._base.spec import SearchSpec
from csopt._data.table.dataset import Dataset
from csopt._data.table.split import make_splits
from csopt._decide.goals.goal import Goal, Reweighting
from csopt._model.predictor import Component, Member
from csopt._search.folds import Folds
from csopt._search.job import TuningJob, best_cross_entropy, shortlist
from csopt._search.limited_goal import GoalWithLimits
from csopt._search.plan import Plan
from csopt._search.space import AUTO_BACKENDS, PLAIN, SearchSpace, check_steps
from csopt._search.study.engine import StudyResult, run_study
from csopt._search.study.job import Outcome, Proposal, TrialLimits
from csopt._search.trial import CROSS_ENTROPY, TrialModel
from csopt.protocols import Array, Params, Problem

DEFAULT_TRIALS = 40
_BLENDED_PER_BACKEND = 3
_GRACE = 0.04
_SECONDS_AFTER_INTERRUPT = 2.0
_ROWS = 60


class Search:
    """Checks its settings when built."""

    def __init__(self, rows: Dataset, limited_goal: GoalWithLimits, plan: Plan) -> None:
        goal = limited_goal.goal
        settings, problem = plan.search, problem_of(rows, goal)
        self.plan, self.n_threads = plan, cores(settings.n_jobs)
        self.settings = with_budget(settings)
        space = SearchSpace.of(plan, problem)
        if plan.chosen:
            space = space.only(plan.chosen.trials)
            self.settings = replace(settings, n_trials=len(space.planned))
        check_steps(plan, rows)
        splits = plan.splits or make_splits(rows, settings.folds, settings.repeats, plan.seed)
        goal.check(rows, splits)
        if settings.timeout is not None or plan.backend.params:
            warm_up(space, rows, plan)
        self.folds = Folds(rows, splits, plan)
        if limited_goal.limits and goal.uses_costs and set(space.losses) - {CROSS_ENTROPY}:
            self.folds.surcharge = _likely_surcharge(Folds(rows, splits, plan), limited_goal)
        self.job = TuningJob(limited_goal, plan, problem, space, self.folds)
        self.started = time.monotonic()
        self.deadline = math.inf
        """When the final fits must end."""
        self.records: list[TrialRecord] = []
        self.ranking: list[TrialRecord] = []
        """The trials that the final model is chosen among."""
        self._earlier: set[int] = set()
        self._models: dict[int, TrialModel] = {}

    def run(
        self,
        folder: Path | None,
        on_open: Callable[[str, list[TrialRecord]], None],
        on_trial: Callable[[TrialRecord, TrialModel | None], None],
        spent: float = 0.0,
    ) -> StudyResult:
        """`spent` are the seconds of the budget that went into preparing this invocation."""

        def opened(study_id: str, earlier: list[TrialRecord]) -> None:
            self.records, self._earlier = list(earlier), {record.number for record in earlier}
            on_open(study_id, earlier)

        def ended(record: TrialRecord, model: TrialModel | None) -> None:
            self._keep(record, model)
            on_trial(record, model)

        self.started = time.monotonic() - spent
        study = run_study(
            self.job,
            self.settings,
            seed=self.plan.seed,
            folder=folder,
            on_open=opened,
            on_trial=ended,
            started=self.started,
        )
        self.records = study.records
        self.started = min(self.started, time.monotonic() - study.seconds)
        timeout = self.settings.timeout
        if study.interrupted:
            self.deadline, self._earlier = time.monotonic() + _SECONDS_AFTER_INTERRUPT, set()
        elif timeout is not None and len(self._earlier) < len(self.records):
            self.deadline = max(self.started + timeout, time.monotonic()) + _GRACE * timeout
        return study

    def rescore(self) -> None:
        """Score again the leaders of trials that were run under other limits, and drop the rest."""
        current = self.job.comparable(self.records)
        stale = [record for record in self.records if record not in current]
        for record in shortlist(stale, self._per_backend):
            if not current or self.can_afford(record):
                current.append(replace(record, scores=self._train_again(record).scores))
        self.ranking = current

    def seconds(self) -> float:
        """The time that counts against the budget so far, earlier invocations included."""
        return time.monotonic() - self.started

    def is_overdue(self) -> bool:
        return time.monotonic() >= self.deadline

    def entrants(self) -> list[TrialRecord]:
        """The trials that the final model may be made of, the best first."""
        return shortlist(self.ranking, self._per_backend)

    @property
    def _per_backend(self) -> int:
        if self.plan.chosen:
            return len(self.plan.chosen.trials)
        # Where each entrant costs a refit, only the leaders enter.
        return 1 if self.job.refits else _BLENDED_PER_BACKEND

    def can_afford(self, record: TrialRecord) -> bool:
        is_paid_for = record.number in self._models or record.number in self._earlier
        return is_paid_for or time.monotonic() + record.seconds < self.deadline

    def model_of(self, record: TrialRecord) -> TrialModel:
        """A complete trial's fold models, trained again if another process held them."""
        if record.number not in self._models:
            self._train_again(record)
        return self._models[record.number]

    def _train_again(self, record: TrialRecord) -> Outcome:
        began, limits = time.monotonic(), TrialLimits(self.n_threads, must_finish=True)
        outcome = self.job.evaluate(Proposal(record.candidate), limits)
        self._models[record.number] = outcome.payload
        if record.number in self._earlier:
            # The budget has paid for this trial once. Charging it again would thin the blend.
            self.deadline += time.monotonic() - began
            self.started += time.monotonic() - began
        return outcome

    def refit(self, candidate: Candidate, settled: Params, reweighting: Reweighting) -> Member:
        return self.folds.refit(
            candidate, settled, reweighting, n_threads=self.n_threads, deadline=self.deadline
        )

    def finish(self, record: TrialRecord) -> Component:
        """The trial's fold models, or one model of all rows where the job calls for it."""
        trial = self.model_of(record).component
        if not self.job.refits:
            # Repeated folds steady the validation, but one round of them predicts as well.
            one_round = len(trial.members) // max(round(self.folds.splits.repeats), 1)
            return replace(trial, members=trial.members[:one_round])
        # The last fold is the latest in time.
        member = trial.members[-1]
        if not self.is_overdue():
            scores = record.scored
            refitted = self.refit(
                record.candidate, scores.settled, self.job.goal.reweighting(scores)
            )
            # A fit that was cut short is not the model that was validated.
            member = member if self.is_overdue() else refitted
        return Component((member,), trial.calibrator)

    def _keep(self, record: TrialRecord, model: TrialModel | None) -> None:
        """Hold on to the models that the blend or the baselines may want, and no others."""
        self.records.append(record)
        self.ranking = self.job.comparable(self.records)
        if model is not None:
            self._models[record.number] = model
        numbers = {kept.number for kept in self.entrants() + best_cross_entropy(self.ranking)}
        self._models = {n: model for n, model in self._models.items() if n in numbers}


def _likely_surcharge(folds: Folds, limited_goal: GoalWithLimits) -> Array:
    """From one quick fit, since a loss must know the boundary before its own model exists."""
    pilot = Candidate("xgboost", CROSS_ENTROPY, {"learning_rate": 0.25})
    with threadpool_limits(1):
        forecast = folds.forecast(softmax(folds.fit(pilot, 0).valid_margins))
    return limited_goal.limits.surcharge(forecast, forecast.costs)


def with_budget(settings: SearchSpec) -> SearchSpec:
    unlimited = settings.n_trials is None and settings.timeout is None
    return replace(settings, n_trials=DEFAULT_TRIALS) if unlimited else settings


def problem_of(rows: Dataset, goal: Goal) -> Problem:
    n_features, is_sparse = rows.features.shape[1], sparse.issparse(rows.features)
    return Problem(goal.name, len(rows), n_features, rows.n_classes, is_sparse)


def warm_up(space: SearchSpace, like: Dataset, plan: Plan) -> None:
    """A toy fit before the clock starts, in which each backend checks its params and compiles."""
    noise = np.random.default_rng(0).normal(size=(_ROWS, 2)).astype(np.float32)
    features = sparse.csr_matrix(noise) if sparse.issparse(like.features) else pd.DataFrame(noise)
    n_classes = min(like.n_classes, 3)
    toy = Dataset(features, np.arange(_ROWS) % n_classes, zero_one(n_classes))
    folds = Folds(toy, make_splits(toy, 1, 1, 0), Plan(plan.backend))
    built_in = (*AUTO_BACKENDS, "svm", "scorecard")
    kinds = {(c.backend, c.loss): c for c in space.planned if c.backend in built_in}
    for candidate in kinds.values():
        try:
            folds.fit(replace(candidate, features=PLAIN), 0, deadline=0.0)
        except CsoptError:
            raise
        except Exception:  # noqa: BLE001
            # The trial will fail in the same way, and be recorded with its reason.
            continue
