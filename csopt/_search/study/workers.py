"""What evaluates trials. Workers never touch the study."""

import math
import queue
import sys
import threading
import time
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any

from threadpoolctl import ThreadpoolController

from csopt._base.errors import CsoptError
from csopt._search.study.interrupts import stop_thread
from csopt._search.study.job import Outcome, Proposal, StudyJob, TrialLimits

_SECONDS_TO_STOP = 2.0


@dataclass(frozen=True)
class Order:
    number: int
    proposal: Proposal
    limits: TrialLimits
    sklearn_config: dict[str, Any] = field(
        default_factory=lambda: getattr(sys.modules.get("sklearn"), "get_config", dict)()
    )
    """The caller's: scikit-learn keeps one for each thread."""


@dataclass(frozen=True)
class Answer:
    """An `outcome`, or the `reason` why there is none."""

    order: Order
    started: float
    seconds: float
    outcome: Outcome | None = None
    reason: str | None = None
    bad_input: bool = False


def evaluate(job: StudyJob, order: Order) -> Answer:
    started, began = time.time(), time.monotonic()
    try:
        config = order.sklearn_config
        with import_module("sklearn").config_context(**config) if config else nullcontext():
            outcome = job.evaluate(order.proposal, order.limits)
        if not math.isfinite(outcome.scores.value):
            raise FloatingPointError(f"The trial's score is {outcome.scores.value}.")
    except Exception as error:  # noqa: BLE001 - whatever a learner raises costs only its trial.
        bad_input = isinstance(error, CsoptError)
        reason = str(error) if bad_input else f"{type(error).__name__}: {error}"
        return Answer(order, started, time.monotonic() - began, None, reason, bad_input)
    return Answer(order, started, time.monotonic() - began, outcome)


def lost(order: Order, reason: str) -> Answer:
    return Answer(order, time.time(), 0.0, reason=reason)


class Workers:
    """One trial at a time on the calling thread, where a debugger or a profiler can see it."""

    def __init__(self, job: StudyJob) -> None:
        self._job = job

    def capacity(self) -> int:
        """How many trials can run at once just now."""
        return 1

    def submit(self, order: Order) -> None:
        self._order = order

    def wait(self, seconds: float) -> Answer | None:
        """The next trial to end, or None if none does for about this long."""
        return evaluate(self._job, self._order)

    def close(self) -> None:
        """Abandon the trials that still run."""


class Threads(Workers):
    """A thread for each trial. Threads share the data and the encoded folds."""

    def __init__(self, job: StudyJob, count: int) -> None:
        self._job, self._count = job, count
        self._answers: queue.SimpleQueue[Answer] = queue.SimpleQueue()
        self._threads: list[threading.Thread] = []
        self._n_running = self._n_idle_for_each = 0
        self._openmp = ThreadpoolController().select(user_api="openmp")

    def capacity(self) -> int:
        return self._count

    def submit(self, order: Order) -> None:
        self._n_running, self._n_idle_for_each = self._n_running + 1, 0
        # Unlike an executor's, a daemon thread that is stuck in native code lets Python exit.
        thread = threading.Thread(target=self._serve, args=[order], name="csopt", daemon=True)
        self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]
        thread.start()

    def wait(self, seconds: float) -> Answer | None:
        # Whoever waits has started all the trials that it can.
        self._n_idle_for_each = self._count // max(self._n_running, 1) - 1
        with suppress(queue.Empty):
            answer = self._answers.get(timeout=seconds)
            self._n_running -= 1
            return answer
        return None

    def close(self) -> None:
        deadline = time.monotonic() + _SECONDS_TO_STOP
        while (busy := [t for t in self._threads if t.is_alive()]) and time.monotonic() < deadline:
            for thread in busy:
                stop_thread(thread)
            busy[0].join(0.1)

    def _evaluate(self, order: Order) -> Answer:
        n_threads = order.limits.n_threads
        self._openmp.limit(limits=n_threads)  # OpenMP keeps a limit for each thread.
        limits = replace(order.limits, idle_threads=lambda: n_threads * self._n_idle_for_each)
        return evaluate(self._job, replace(order, limits=limits))

    def _serve(self, order: Order) -> None:
        try:
            self._answers.put(self._evaluate(order))
        except BaseException as error:  # noqa: BLE001 - an unanswered order would stall the search.
            self._answers.put(lost(order, repr(error)))
