"""The one search behind both the command line and the estimators."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from scipy import sparse
from threadpoolctl import threadpool_limits

from csopt._base import RunSpec, TrialRecord
from csopt._math import Label
from csopt._model import Component
from csopt._study import Limits, Proposal, StudyResult, check_search, cores, run_study
from csopt._table import Dataset, Splits, make_splits
from csopt._tuning.cost_task import CostTask
from csopt._tuning.final import Final, build_final, finished
from csopt._tuning.fmeasure_trial import FMeasureTask
from csopt._tuning.folds import Folds
from csopt._tuning.space import SearchSpace
from csopt._tuning.task import Task, TrialModel
from csopt._tuning.tuning_job import TuningJob, best_cross_entropy, ranked, shortlist
from csopt._tuning.warm_up import warm_up
from csopt.protocols import Backend, Problem

DEFAULT_TRIALS = 40
_BLENDED_PER_BACKEND = 3
_GRACE = 0.04
_SECONDS_AFTER_INTERRUPT = 2.0


class Search:
    """Checks its settings when built; then `run` makes the trials and `final` the model."""

    def __init__(
        self,
        data: Dataset,
        spec: RunSpec,
        *,
        classes: Sequence[Label],
        positive: int | None = None,
        splits: Splits | None = None,
        backends: Mapping[str, Backend] | None = None,
        fixed: Mapping[str, Any] | None = None,
        baselines: bool = False,
    ) -> None:
        check_search(spec.search)
        self.settings = spec.search
        if spec.search.n_trials is None and spec.search.timeout is None:
            self.settings = replace(spec.search, n_trials=DEFAULT_TRIALS)
        self.seed = spec.seed
        self.n_threads = cores(spec.search.n_jobs)
        task = _task(data, spec, classes, positive)
        space = SearchSpace(spec.backend, spec.loss, problem_of(data, spec), backends or {})
        splits = splits or make_splits(data, spec.search.folds, spec.search.repeats, spec.seed)
        self.folds = Folds(data, splits, backends or {}, spec.seed)
        task.check(self.folds)
        if spec.search.timeout is not None or spec.backend.params:
            warm_up(space, data)
        self.job = TuningJob(
            task,
            space,
            self.folds,
            {**(fixed or {}), "seed": spec.seed},
            spec.search.prune,
            spec.search.timeout,
            baselines,
        )
        self.started = time.monotonic()
        self.deadline = math.inf
        """When the final fits must end."""
        self._records: list[TrialRecord] = []
        self._models: dict[int, TrialModel] = {}

    def run(
        self,
        folder: Path | None = None,
        on_open: Callable[[str, list[TrialRecord]], None] | None = None,
        on_trial: Callable[[TrialRecord, TrialModel | None], None] | None = None,
    ) -> StudyResult:
        def opened(study_id: str, earlier: list[TrialRecord]) -> None:
            self._records = list(earlier)
            if on_open:
                on_open(study_id, earlier)

        def ended(record: TrialRecord, model: TrialModel | None) -> None:
            self._keep(record, model)
            if on_trial:
                on_trial(record, model)

        self.started = time.monotonic()
        study = run_study(
            self.job,
            self.settings,
            seed=self.seed,
            folder=folder,
            on_open=opened,
            on_trial=ended,
            started=self.started,
        )
        self.started = min(self.started, time.monotonic() - study.seconds)
        if self.settings.timeout is not None:
            left = self.started + self.settings.timeout - time.monotonic()
            self.deadline = time.monotonic() + max(left, 0) + _GRACE * self.settings.timeout
        if study.interrupted:
            self.deadline = min(self.deadline, time.monotonic() + _SECONDS_AFTER_INTERRUPT)
        return study

    def seconds(self) -> float:
        """The time that counts against the budget so far, earlier sittings included."""
        return time.monotonic() - self.started

    def leads(self, record: TrialRecord) -> bool:
        return record in ranked(self._records)[:1]

    def final(self, study: StudyResult) -> Final:
        with threadpool_limits(self.n_threads):
            wanted = self._entrants(study.records)
            entrants = [
                (record, self.model_of(record))
                for record in wanted
                if record is wanted[0] or self.can_afford(record)
            ]
            if self.job.refits:
                self.folds.release()
            return build_final(self.job, entrants, self.finish)

    def finish(self, record: TrialRecord, model: TrialModel) -> Component:
        return finished(self.job, record, model, self.n_threads, self.deadline)

    def model_of(self, record: TrialRecord) -> TrialModel:
        """A complete trial's fold models, trained again if another process held them."""
        if record.number not in self._models:
            limits = Limits(self.n_threads, must_finish=True)
            outcome = self.job.evaluate(Proposal(record.candidate), limits)
            self._models[record.number] = outcome.payload
        return self._models[record.number]

    def can_afford(self, record: TrialRecord) -> bool:
        return record.number in self._models or time.monotonic() + record.seconds < self.deadline

    def _entrants(self, records: Sequence[TrialRecord]) -> list[TrialRecord]:
        # Where each entrant costs a refit, only the leaders enter.
        return shortlist(records, 1 if self.job.refits else _BLENDED_PER_BACKEND)

    def _keep(self, record: TrialRecord, model: TrialModel | None) -> None:
        """Hold on to the models that the blend or the baselines may want, and no others."""
        self._records.append(record)
        if model is not None:
            self._models[record.number] = model
        wanted = self._entrants(self._records) + best_cross_entropy(self._records)
        numbers = {kept.number for kept in wanted}
        self._models = {n: model for n, model in self._models.items() if n in numbers}


def problem_of(data: Dataset, spec: RunSpec) -> Problem:
    return Problem(
        "fmeasure" if spec.task.name == "fmeasure" else "cost",
        len(data),
        data.features.shape[1],
        data.n_classes,
        sparse.issparse(data.features),
    )


def _task(data: Dataset, spec: RunSpec, classes: Sequence[Label], positive: int | None) -> Task:
    if spec.task.name != "fmeasure":
        return CostTask()
    return FMeasureTask(spec.task, spec.strategy, data, positive, classes)
