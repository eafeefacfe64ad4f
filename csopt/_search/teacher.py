"""The strong model that a small one learns from, with a version of it for each fold.

A fold's student learns from the teacher's models of that same fold. Neither has then seen the
rows that validate the student, so its scores, calibration and floors hold on new rows.
"""

import json
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from csopt._base.errors import CsoptError
from csopt._base.math.link import softmax
from csopt._base.matrices import take_rows
from csopt._base.messages import STAGES
from csopt._base.records import Candidate, Part
from csopt._base.registry import component
from csopt._base.spec import ComponentSpec, SearchSpec
from csopt._base.states import from_state, to_state
from csopt._base.wording import CUT_SHORT
from csopt._data.table.dataset import Dataset
from csopt._decide.goals.cost import LeastCost
from csopt._model.baseline import Baseline
from csopt._model.predictor import Component, Predictor
from csopt._model.store import read_state, write_state
from csopt._search.final import build_final
from csopt._search.folds import Folds
from csopt._search.lessons import lesson, longer_lesson
from csopt._search.limited_goal import GoalWithLimits
from csopt._search.plan import ChosenSettings, Plan
from csopt._search.search import Search
from csopt._search.space import SearchSpace
from csopt._search.study.engine import limited_threads
from csopt._search.study.job import Proposal, TrialLimits
from csopt._search.trial import CROSS_ENTROPY, CrossValidation
from csopt.protocols import Array

_SHARE_OF_BUDGET = 0.4
_FILE = "study/teacher.csopt"
# Only a teacher's probabilities are wanted, whatever the goal.
_ANY_GOAL = GoalWithLimits(LeastCost())


@dataclass(frozen=True)
class Teacher:
    predictor: Predictor
    """It teaches the final student."""
    folded: Predictor
    """The same blend, with a member for each fold in each component."""
    parts: Sequence[Part]
    proba: Array
    """Its out-of-fold probabilities, in the order of `Folds.rows`."""
    identity: str = ""
    seconds: float = 0.0
    """What it and its lessons took; 0 if an earlier invocation paid for them."""

    @classmethod
    def trained(cls, names: list[str], rows: Dataset, plan: Plan) -> Self:
        """The blend of the planned trials. None is sampled, so any workers give the same."""
        STAGES.info("Training the teacher")
        again = plan.chosen.teacher if plan.chosen else ()
        timeout = plan.search.timeout and plan.search.timeout * _SHARE_OF_BUDGET
        plan = replace(
            plan,
            backend=ComponentSpec(names),
            loss=ComponentSpec(CROSS_ENTROPY),
            features=ComponentSpec(),
            search=SearchSpec(None, timeout, plan.search.n_jobs),
            baselines=False,
            chosen=None,
        )
        if again:
            backend = ComponentSpec([candidate.backend for candidate in again])
            plan = replace(plan, backend=backend).repeating(ChosenSettings(again))
        search = Search(rows, _ANY_GOAL, plan)
        search.settings = replace(plan.search, n_trials=len(search.job.space.planned))
        if search.run(None, lambda *_: None, lambda *_: None).interrupted:
            raise KeyboardInterrupt
        with limited_threads(search.n_threads):
            final = build_final(search)
        components = tuple(search.model_of(record).component for record, _ in final.parts)
        folded = replace(final.predictor, components=components)
        parts = [Part.of(*part) for part in final.parts]
        return cls(final.predictor, folded, parts, final.proba, seconds=search.seconds())

    @classmethod
    def kept_in(cls, folder: Path) -> Self | None:
        try:
            state = read_state(folder / _FILE)[0]
            predictors = (from_state(Predictor, state[name]) for name in ("predictor", "folded"))
            parts = [from_state(Part, part) for part in state["parts"]]
        except (CsoptError, KeyError):
            # A file that is absent, damaged or from release 0.2 is made again.
            return None
        return cls(next(predictors), next(predictors), parts, state["proba"], state["identity"])

    @property
    def candidates(self) -> tuple[Candidate, ...]:
        return tuple(map(_candidate, self.parts))

    def keep(self, folder: Path | None) -> None:
        """A resumed search must compare its trials under the same teacher."""
        if folder is not None and self.seconds:
            kept = ("predictor", "folded", "parts", "proba", "identity")
            write_state(folder / _FILE, {name: to_state(getattr(self, name)) for name in kept})

    def of_fold(self, fold: int | None) -> Predictor:
        if fold is None:
            return self.predictor
        parts = (replace(one, members=(one.members[fold],)) for one in self.folded.components)
        return replace(self.folded, components=tuple(parts))

    def on_folds(self, folds: Folds, n_threads: int) -> Self:
        """For another run's teacher: unless it had these very folds, train its parts on them."""
        if all(len(one.members) == len(folds) for one in self.folded.components):
            proba = self._out_of_fold(folds)
            if proba.shape == self.proba.shape and np.allclose(
                np.sort(proba, axis=0), np.sort(self.proba, axis=0), atol=1e-5
            ):
                return replace(self, proba=proba)
        STAGES.info("Training the teacher on this run's folds")
        plan = replace(folds.plan, backend=ComponentSpec(), directions=None, taught=False)
        folds, limits = folds.under(plan), TrialLimits(n_threads, must_finish=True)
        trials = (
            CrossValidation(folds, Proposal(_candidate(part)), limits, np.inf).run(_ANY_GOAL)
            for part in self.parts
        )
        components = tuple(trial.payload.component for trial in trials)
        retrained = replace(self, folded=replace(self.folded, components=components))
        return replace(retrained, proba=retrained._out_of_fold(folds))

    def lesson_for(self, search: Search, fold: int | None) -> Callable[[Dataset], Dataset]:
        """What turns training rows into the lesson of this fold, or of the final student."""
        teacher, job = self.of_fold(fold).proba, search.job
        if not any(search.plan.abilities(name).makes_up_rows for name in job.space.backends):
            return partial(lesson, teacher=teacher)
        forecast = search.folds.forecast(self.proba)
        costs = job.goal.rule(forecast).costs
        surcharge = job.limited_goal.limits.surcharge(forecast, costs)

        def make(rows: Dataset) -> Dataset:
            decided_by = (rows.costs if job.goal.uses_costs else costs) + surcharge
            return longer_lesson(rows, teacher, decided_by, search.plan.seed)

        return make

    def baseline(self, search: Search) -> Baseline:
        goal = search.job.goal
        costs = None if goal.uses_costs else goal.rule(search.folds.forecast(self.proba)).costs
        backends = ", ".join(dict.fromkeys(part.backend for part in self.parts))
        description = f"the model that this one learned from ({backends})"
        return Baseline("cheapest", self.predictor, None, description, costs)

    def _out_of_fold(self, folds: Folds) -> Array:
        held = (take_rows(folds.data.features, valid) for _, valid in folds.splits.pairs)
        return np.concatenate([self.of_fold(fold).proba(rows) for fold, rows in enumerate(held)])


def teachers_named(search: Search) -> list[str]:
    """Backends, or one earlier run. Empty if no backend of the search wants a teacher."""
    names = (name for one in search.job.space.backends for name in search.plan.teachers_of(one))
    return list(dict.fromkeys(names))


def teach(search: Search, earlier: Teacher | None, folder: Path | None) -> Teacher | None:
    """Give the folds their lessons, once for all the trials. `earlier` is another run's teacher."""
    if not (names := teachers_named(search)):
        return None
    folds, identity = search.folds, _identity(names, search)
    teacher = Teacher.kept_in(folder) if folder else None
    is_kept = teacher is not None and teacher.identity == identity
    if teacher is None or not is_kept:
        plan = replace(search.plan, splits=folds.splits, taught=False)
        teacher = earlier or Teacher.trained(names, folds.data, plan)
    started = time.monotonic()
    with limited_threads(search.n_threads):
        if teacher is earlier:
            teacher = teacher.on_folds(folds, search.n_threads)
        STAGES.info("Asking the teacher for its probabilities")
        for fold in (*range(len(folds)), None):
            folds.lessons[fold] = teacher.lesson_for(search, fold)(folds.training(fold))
    seconds = 0.0 if is_kept else teacher.seconds + time.monotonic() - started
    return replace(teacher, identity=identity, seconds=seconds)


def untaught_baseline(search: Search, best: Candidate) -> Baseline:
    """What the same backend and features make of the labels, at their first settings."""
    plan = replace(search.plan, loss=ComponentSpec(CROSS_ENTROPY), taught=False)
    planned = SearchSpace.of(plan, search.job.problem).planned
    first = next(one for one in planned if one.backend == best.backend)
    candidate, folds = replace(first, features=best.features), search.folds.under(plan)
    fit = folds.fit(candidate, 0, n_threads=search.n_threads, deadline=search.deadline)
    member = folds.refit(
        candidate, fit.fit.settled, n_threads=search.n_threads, deadline=search.deadline
    )
    goal, forecast = search.job.goal, folds.forecast(softmax(fit.valid_margins))
    description = f"{best.backend} with cross-entropy on the labels, untuned"
    return Baseline(
        "cheapest",
        Predictor.plain(Component.uncalibrated(member)),
        None,
        description + CUT_SHORT * search.is_overdue(),
        None if goal.uses_costs else goal.rule(forecast).costs,
    )


def _identity(names: list[str], search: Search) -> str:
    # Its encoders hold the codes of texts, which change with the texts that are kept.
    listed = [
        len(getattr(c, "categories", ()) or getattr(c, "words", ())) for c in search.plan.columns
    ]
    return json.dumps([names, search.job.identity(), listed], sort_keys=True, default=str)


def _candidate(part: Part) -> Candidate:
    has_own_loss = component("backend", part.backend).own_loss
    of_loss = [] if has_own_loss else [one.name for one in fields(component("loss", part.loss))]
    loss_params: dict[str, Any] = {k: v for k, v in part.params.items() if k in of_loss}
    backend_params = {k: v for k, v in part.params.items() if k not in of_loss}
    return Candidate(part.backend, part.loss, backend_params, loss_params, part.features)
