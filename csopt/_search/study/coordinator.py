"""The loop of a search: start trials while there is room and budget, and commit those that end."""

import math
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from csopt._base.records import TrialRecord
from csopt._search.study.interrupts import Interrupts
from csopt._search.study.job import Proposal, StudyJob, TrialLimits
from csopt._search.study.sampler import Sampler, Suggester
from csopt._search.study.shared import SharedStudy
from csopt._search.study.stored import StoredTrial
from csopt._search.study.workers import Answer, Order, Workers, lost

MOST_FAILURES_IN_A_ROW = 20
MOST_DEATHS = 5
_POLL_SECONDS = 0.25
_SWEEP_SECONDS = 1.0


@dataclass(frozen=True)
class Budget:
    n_trials: float
    timeout: float
    zero: float
    """When, by `time.monotonic()`, the study would have begun had it never paused."""
    n_threads: int
    is_repeatable: bool = False
    """Whether each trial sees the same earlier ones, however many run side by side."""

    def clock(self) -> float:
        return time.monotonic() - self.zero


@dataclass
class Coordinator:
    job: StudyJob
    shared: SharedStudy
    sampler: Sampler
    workers: Workers
    budget: Budget
    interrupts: Interrupts
    on_trial: Callable[[TrialRecord, Any], None]
    _failures: int = 0
    _next_sweep: float = -math.inf
    _unreported: list[tuple[TrialRecord, Any]] = field(default_factory=list)

    def run(self) -> None:
        try:
            while self._step():
                pass
        except KeyboardInterrupt:
            self.interrupts.requested = True
            while self.workers.capacity() > 1 and (answer := self.workers.wait(0)):
                self._commit(answer)
            self._report()

    def _seconds_left(self) -> float:
        if self.budget.timeout == math.inf:
            return math.inf
        return self.budget.timeout - self.job.reserve(self.shared.records()) - self.budget.clock()

    def _step(self) -> bool:
        try:
            while len(self.shared.mine) < self.workers.capacity() and self._start_one():
                pass
        finally:
            # Only now, so that no worker stands idle while its last trial is saved and logged.
            self._report()
        if not self.shared.mine and self._is_over():
            return False
        answer = None
        with self.interrupts.allowed():
            if self.shared.mine:
                answer = self.workers.wait(_POLL_SECONDS)
            else:
                time.sleep(_POLL_SECONDS)
        if answer is not None:
            self._commit(answer)
        return True

    def _is_over(self) -> bool:
        shared, budget = self.shared, self.budget
        shared.refresh()
        wanted = [number for number in shared.unended() if number < budget.n_trials]
        if not wanted and len(shared.trials) >= budget.n_trials:
            return True
        if self._may_start():
            return False
        if budget.timeout < math.inf and self._quickest() is not None:
            # Or a repeated command would search the seconds that are kept for the final model.
            shared.close_at(budget.timeout)
            shared.refresh()
        return not any(shared.is_running(number) for number in shared.unended())

    def _may_start(self) -> bool:
        if self.shared.closed_at >= self.budget.timeout:
            return False
        hopeless = self._failures >= MOST_FAILURES_IN_A_ROW
        if hopeless and (self.budget.n_trials == math.inf or self._seconds_left() <= 0):
            return False
        # Until a trial is complete there is no model, so the search goes on past its time.
        quickest = self._quickest()
        return quickest is None or self._seconds_left() > quickest

    def _quickest(self) -> float | None:
        records = (entry.record for entry in self.shared.entries.values())
        return min((r.seconds for r in records if r.state == "complete"), default=None)

    def _start_one(self) -> bool:
        if self.interrupts.requested or not self._may_start():
            return False
        if self._retry_lost():
            return True
        if len(self.shared.trials) >= self.budget.n_trials:
            return False
        if begun := self.shared.begin(self._prepare_next):
            self.workers.submit(self._order(*begun))
        return begun is not None

    def _retry_lost(self) -> bool:
        if time.monotonic() < self._next_sweep:
            return False
        shared = self.shared
        shared.refresh()
        for number in shared.unended():
            if number in shared.mine or number >= self.budget.n_trials:
                continue
            if (deaths := shared.adopt(number)) is None:
                continue
            order = self._order(number, self._prepare(number)[1])
            if deaths < MOST_DEATHS:
                self.workers.submit(order)
            else:
                self._commit(lost(order, f"{deaths} processes died while running this trial."))
            return True
        self._next_sweep = time.monotonic() + _SWEEP_SECONDS
        return False

    def _prepare_next(self, number: int) -> tuple[Suggester, Proposal] | None:
        wanted = number < self.budget.n_trials and self.shared.closed_at < self.budget.timeout
        awaited = self._seen_by(number) if self.budget.is_repeatable else ()
        must_wait = any(running in awaited for running in self.shared.mine)
        return self._prepare(number) if wanted and not must_wait else None

    def _prepare(self, number: int) -> tuple[Suggester, Proposal]:
        seen = self._seen_by(number)
        history = [record for record in self.shared.records() if record.number in seen]
        suggester = self.sampler.suggester(number, self.shared.trials, seen)
        return suggester, self.job.propose(suggester, number, history)

    def _seen_by(self, number: int) -> range:
        return self.job.learns_from(number) if self.budget.is_repeatable else range(sys.maxsize)

    def _order(self, number: int, proposal: Proposal) -> Order:
        seconds = max(self._seconds_left(), 0.0)
        return Order(
            number, proposal, TrialLimits(self.budget.n_threads, seconds, self._quickest() is None)
        )

    def _commit(self, answer: Answer) -> None:
        order, outcome = answer.order, answer.outcome
        state: Literal["complete", "pruned", "failed"] = "failed"
        if outcome is not None:
            state = "pruned" if outcome.stopped else "complete"
        elif self.interrupts.requested:
            return  # A native library may have turned the Ctrl-C into an error of its own.
        record = TrialRecord(
            order.number,
            state,
            order.proposal.candidate,
            outcome.scores if outcome else None,
            answer.started,
            answer.seconds,
            outcome.stopped if outcome else answer.reason,
        )
        self._failures = self._failures + 1 if outcome is None else 0
        if self.shared.commit(StoredTrial(record, self.budget.clock(), answer.bad_input)):
            self._unreported.append((record, outcome.payload if outcome else None))

    def _report(self) -> None:
        while self._unreported:
            self.on_trial(*self._unreported.pop(0))
