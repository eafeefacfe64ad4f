"""The strong model that a small one learns from, trained on the same folds and budget."""

import json
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from csopt._base.errors import CsoptError
from csopt._base.messages import STAGES
from csopt._base.spec import ComponentSpec, SearchSpec
from csopt._decide.goals.cost import LeastCost
from csopt._model.baseline import Baseline
from csopt._model.predictor import Predictor
from csopt._model.store import read_state, write_state
from csopt._search.final import build_final
from csopt._search.limited_goal import GoalWithLimits
from csopt._search.search import Search
from csopt._search.tags import Tags
from csopt._search.trial import CROSS_ENTROPY
from csopt.protocols import Array, Choice

_SHARE_OF_BUDGET = 0.4
_FILE = "study/teacher.csopt"


@dataclass(frozen=True)
class Teacher:
    predictor: Predictor
    proba: Array
    """Its out-of-fold probabilities, in the order of `Folds.rows`."""
    identity: str
    seconds: float = 0.0
    """What it took to train; 0 if an earlier invocation paid for it."""

    def keep(self, folder: Path | None) -> None:
        """A resumed search must compare its trials under the same teacher."""
        if folder is not None and self.seconds:
            state = {"identity": self.identity, "proba": self.proba}
            write_state(folder / _FILE, state | {"predictor": self.predictor.to_state()})

    def baseline(self, search: Search) -> Baseline:
        goal = search.job.goal
        costs = None if goal.uses_costs else goal.rule(search.folds.forecast(self.proba)).costs
        backends = ", ".join(dict.fromkeys(member.backend for member in self.predictor.members))
        description = f"the model that this one learned from ({backends})"
        return Baseline("cheapest", self.predictor, None, description, costs)


def teach(search: Search, folder: Path | None) -> Teacher | None:
    """If a backend of the search asks for a teacher, add its probabilities to the rows."""
    if not (names := _asked_for(search)):
        return None
    # Its encoders hold the codes of texts, which change with the texts that are kept.
    listed = [
        len(getattr(c, "categories", ()) or getattr(c, "words", ())) for c in search.plan.columns
    ]
    identity = json.dumps([names, search.job.identity(), listed], sort_keys=True, default=str)
    teacher = _kept(folder, identity) or _trained(search, names, identity)
    folds = search.folds
    times = np.bincount(folds.rows, minlength=len(folds.data))[:, None]
    # A row that no fold validates, as the earliest in time, keeps its label.
    taught = np.eye(folds.data.n_classes)[folds.data.labels] * (times == 0)
    np.add.at(taught, folds.rows, teacher.proba)
    folds.data = replace(folds.data, taught=taught / times.clip(1))
    return teacher


def _asked_for(search: Search) -> list[str]:
    names: list[Any] = []
    for backend, params in search.job.space.backends.items():
        if param := Tags.of(search.plan.learner(backend)).teacher_param:
            given = params.ranges.get(param, params.start({})[param])
            names += given.options if isinstance(given, Choice) else [given]
    return [name for name in names if name not in (None, "none")]


def _kept(folder: Path | None, identity: str) -> Teacher | None:
    # A file that is absent or damaged is made again.
    with suppress(CsoptError):
        if folder and (state := read_state(folder / _FILE)[0])["identity"] == identity:
            return Teacher(Predictor.from_state(state["predictor"]), state["proba"], identity)
    return None


def _trained(student: Search, names: list[str], identity: str) -> Teacher:
    """The blend of the planned trials. None is sampled, so any number of workers gives the same."""
    STAGES.info("Training the teacher")
    asked = student.plan.search
    plan = replace(
        student.plan,
        backend=ComponentSpec(names),
        loss=ComponentSpec(CROSS_ENTROPY),
        features=ComponentSpec(),
        search=SearchSpec(None, asked.timeout and asked.timeout * _SHARE_OF_BUDGET, asked.n_jobs),
        splits=student.folds.splits,
        baselines=False,
    )
    # Only its probabilities are wanted, whatever the goal.
    search = Search(student.folds.data, GoalWithLimits(LeastCost()), plan)
    search.settings = replace(plan.search, n_trials=len(search.job.space.planned))
    if search.run(None, lambda *_: None, lambda *_: None).interrupted:
        raise KeyboardInterrupt
    with threadpool_limits(search.n_threads):
        final = build_final(search)
    return Teacher(final.predictor, final.proba, identity, search.seconds())
