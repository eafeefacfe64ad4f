"""A study that several processes may share: who runs which trial, and what came of each.

A trial belongs to whoever holds its lock. One that has not ended and whose lock is free was lost,
and is run again under the same number, so a study never holds more trials than were asked for.
"""

import socket
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, TypeVar

import optuna
from optuna.exceptions import DuplicatedStudyError, UpdateFinishedTrialError
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState, create_trial

from csopt._base.errors import CsoptError, StudyChanged
from csopt._base.records import TrialRecord
from csopt._base.states import from_state
from csopt._search.study.job import StudyJob
from csopt._search.study.sampler import Suggester
from csopt._search.study.storage import StudyStore
from csopt._search.study.stored import Header, StoredTrial, differences, to_json

T = TypeVar("T")

_STATES = {
    "complete": TrialState.COMPLETE,
    "pruned": TrialState.PRUNED,
    "failed": TrialState.FAIL,
}
_HEADER, _CLOSED_AT, _FINALISED = "csopt", "csopt.closed_at", "csopt.finalised"
_ENTRY, _DEATHS = "csopt", "csopt.deaths"
_WAIT_SECONDS = 0.25


class SharedStudy:
    def __init__(self, store: StudyStore, name: str, give_up: Callable[[], bool]) -> None:
        self.store = store
        self.name = name
        self.trials: list[FrozenTrial] = []
        self.entries: dict[int, StoredTrial] = {}
        """The ended trials, by number."""
        self.mine: set[int] = set()
        """The trials that this process is running."""
        self.closed_at = 0.0
        """The largest time budget that is known to be spent."""
        self._storage = store.storage
        self._locks = store.locks
        self._give_up = give_up

    def open(self, job: StudyJob, remedy: str) -> None:
        """Create the study, or have the job continue it unless its settings have changed."""
        fresh = Header(uuid.uuid4().hex, job.identity(), job.searched())
        attributes = self._attempt(lambda: self._open(fresh))
        study = f"The study {self.name!r} in {self.store.place}"
        if _HEADER not in attributes:
            raise CsoptError(f"{study} was not made by csopt. {remedy}")
        header = Header.from_json(attributes[_HEADER], study)
        changes = differences(header.identity, fresh.identity)
        if header.id != fresh.id:
            changes += job.adopt(header.space)
        if changes:
            raise StudyChanged(
                f"{study} cannot be continued, because this changed: {'; '.join(changes)}. "
                f"Go back to what it was begun with. {remedy}"
            )
        self.refresh()
        self.id = header.id
        self._finalised_before = attributes.get(_FINALISED)

    def study(self) -> optuna.Study:
        return self._attempt(lambda: optuna.load_study(study_name=self.name, storage=self._storage))

    def records(self) -> list[TrialRecord]:
        return [self.entries[number].record for number in sorted(self.entries)]

    def unended(self) -> list[int]:
        return [trial.number for trial in self.trials if trial.number not in self.entries]

    def refresh(self) -> None:
        self._attempt(self._refresh)

    def begin(self, prepare: Callable[[int], tuple[Suggester, T] | None]) -> tuple[int, T] | None:
        """Add the next trial, unless `prepare` declines on seeing the study as it now is."""

        def add() -> tuple[int, T] | None:
            with self._holding("next"), ExitStack() as undo:
                self._refresh()
                number = len(self.trials)
                prepared = prepare(number)
                if prepared is None or not self._locks.acquire(_lock(number)):
                    return None
                undo.callback(self._locks.release, _lock(number))
                suggester, proposal = prepared
                created = self._storage.create_new_trial(self._study_id, _running(suggester))
                if created != self._trial_id(number):
                    return None  # An outage broke the lock on "next". Ours now counts as lost.
                undo.pop_all()
                self.mine.add(number)
                return number, proposal

        return self._attempt(add)

    def adopt(self, number: int) -> int | None:
        """Take over a trial if it was lost, and return how many processes died running it."""

        def take() -> int | None:
            if not self._take(_lock(number)):
                return None
            self._refresh()
            if number in self.entries:
                self._locks.release(_lock(number), for_good=True)
                return None
            trial, trial_id = self.trials[number], self._trial_id(number)
            deaths: int = trial.user_attrs.get(_DEATHS, 0)
            with suppress(UpdateFinishedTrialError):
                if trial.state == TrialState.WAITING:
                    self._storage.set_trial_state_values(trial_id, TrialState.RUNNING)
                else:
                    deaths += 1
                    self._storage.set_trial_user_attr(trial_id, _DEATHS, deaths)
            self.mine.add(number)
            return deaths

        return self._attempt(take)

    def commit(self, entry: StoredTrial) -> bool:
        """Store how a trial ended. False if, after an outage, another process was first."""
        record, stored = entry.record, to_json(entry)
        values = [float(record.scores.value)] if record.scores else None

        def write() -> bool:
            trial_id = self._trial_id(record.number)
            try:
                self._storage.set_trial_user_attr(trial_id, _ENTRY, stored)
                self._storage.set_trial_state_values(trial_id, _STATES[record.state], values)
            except UpdateFinishedTrialError:
                first = self._storage.get_trial_user_attrs(trial_id).get(_ENTRY)
                return first is not None and first["record"]["started"] == record.started
            return True

        if kept := self._attempt(write):
            self.entries[record.number] = entry
        self.mine.discard(record.number)
        self._locks.release(_lock(record.number), for_good=True)
        return kept

    def hand_back(self) -> None:
        """Leave this process's trials for whoever comes next, without counting a death."""
        while self.mine:
            number = self.mine.pop()
            # Best effort, so as not to hide the error that brought us here.
            with suppress(Exception):
                self._storage.set_trial_state_values(self._trial_id(number), TrialState.WAITING)
            self._locks.release(_lock(number))

    def is_running(self, number: int) -> bool:
        """Whether another process is at work on this trial, or may be."""
        free = self._attempt(lambda: self._take(_lock(number)))
        self._locks.release(_lock(number))
        return not free

    def spent(self) -> float:
        """Seconds of the time budget that the study has used."""
        return max([self.closed_at, *(entry.clock for entry in self.entries.values())])

    def close_at(self, timeout: float) -> None:
        """Record that this time budget is spent, so that no process begins a trial within it."""

        def write() -> None:
            with self._holding("next"):
                self._storage.set_study_user_attr(self._study_id, _CLOSED_AT, timeout)

        if timeout > self.closed_at:
            self._attempt(write)
            self.closed_at = timeout

    @contextmanager
    def finalising(self, output: str, key: str) -> Iterator[str | None]:
        """Wait for the turn to finalise. Yields who did so already, or None if it falls to us.

        A command that is repeated on the finaliser's own folder, known by `key`, finalises again.
        """
        mark: dict[str, Any] = {
            "by": f"{socket.gethostname()}:{output}",
            "key": key,
            "trials": len(self.entries),
        }
        try:
            while not self._attempt(lambda: self._take("final")):
                time.sleep(_WAIT_SECONDS)
            done = self._attempt(self._attributes).get(_FINALISED)
            if done and done["trials"] >= mark["trials"]:
                ours = done["key"] == key or done["by"] == mark["by"]
                if not (ours and done == self._finalised_before):
                    yield done["by"]
                    return
            yield None
            mark["at"] = time.time()
            self._attempt(
                lambda: self._storage.set_study_user_attr(self._study_id, _FINALISED, mark)
            )
        finally:
            self.store.close()

    def _take(self, name: str) -> bool:
        """Acquire a lock that is free because nobody lives to hold it."""
        if not (self._locks.trusted and self._locks.acquire(name)):
            return False
        if self._locks.trusted:
            return True
        self._locks.release(name)
        return False

    def _open(self, fresh: Header) -> dict[str, Any]:
        with self._holding("next"):
            try:
                self._study_id = self._storage.get_study_id_from_name(self.name)
            except KeyError:
                with suppress(DuplicatedStudyError):
                    self._storage.create_new_study([StudyDirection.MINIMIZE], self.name)
                self._study_id = self._storage.get_study_id_from_name(self.name)
            if not self._attributes() and not self._storage.get_n_trials(self._study_id):
                self._storage.set_study_user_attr(self._study_id, _HEADER, fresh.to_json())
            return self._attributes()

    def _refresh(self) -> None:
        self.closed_at = self._attributes().get(_CLOSED_AT, 0.0)
        self.trials = self._storage.get_all_trials(self._study_id, deepcopy=False)
        for number in self.unended():
            trial = self.trials[number]
            if trial.state.is_finished():
                if _ENTRY not in trial.user_attrs:
                    raise CsoptError(
                        f"Trial {number} in {self.store.place} was ended by another program, so "
                        "the study cannot be continued. Start a new one."
                    )
                self.entries[number] = from_state(StoredTrial, trial.user_attrs[_ENTRY])

    def _attributes(self) -> dict[str, Any]:
        return dict(self._storage.get_study_user_attrs(self._study_id))

    def _trial_id(self, number: int) -> int:
        return self._storage.get_trial_id_from_study_id_trial_number(self._study_id, number)

    def _attempt(self, action: Callable[[], T]) -> T:
        return self.store.attempt(action, self._give_up)

    @contextmanager
    def _holding(self, name: str) -> Iterator[None]:
        self._locks.acquire(name, wait=True)
        try:
            yield
        finally:
            self._locks.release(name)


def _lock(number: int) -> str:
    return f"trial-{number}"


def _running(suggester: Suggester) -> FrozenTrial:
    return create_trial(
        state=TrialState.RUNNING, params=suggester.params, distributions=suggester.distributions
    )
