"""What evaluates trials. Workers never touch the study."""

import ctypes
import math
import queue
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

from threadpoolctl import threadpool_limits

from csopt._base import CsoptError
from csopt._study.job import Job, Limits, Outcome, Proposal

_SECONDS_TO_STOP = 2.0


@dataclass(frozen=True)
class Order:
    number: int
    proposal: Proposal
    limits: Limits


@dataclass(frozen=True)
class Answer:
    """An `outcome`, or the `reason` why there is none."""

    order: Order
    started: float
    seconds: float
    outcome: Outcome | None = None
    reason: str | None = None
    bad_input: bool = False


class Workers(Protocol):
    def capacity(self) -> int:
        """How many trials can run at once just now."""

    def submit(self, order: Order) -> None: ...

    def wait(self, seconds: float) -> Answer | None:
        """The next trial to end, or None if none does for about this long."""

    def close(self) -> None:
        """Abandon the trials that still run."""


def evaluate(job: Job, order: Order) -> Answer:
    started, began = time.time(), time.monotonic()
    try:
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


class Inline:
    """One trial at a time on the calling thread, where a debugger or a profiler can see it."""

    def __init__(self, job: Job) -> None:
        self._job = job

    def capacity(self) -> int:
        return 1

    def submit(self, order: Order) -> None:
        self._order = order

    def wait(self, seconds: float) -> Answer | None:
        return evaluate(self._job, self._order)

    def close(self) -> None:
        pass


class Threads:
    """Threads share the data and the encoded folds."""

    def __init__(self, job: Job, count: int) -> None:
        self._job = job
        self._orders: queue.SimpleQueue[Order | None] = queue.SimpleQueue()
        self._answers: queue.SimpleQueue[Answer] = queue.SimpleQueue()
        self._busy: set[int] = set()
        self._threads = [
            threading.Thread(target=self._serve, args=[lane], name=f"csopt-{lane}", daemon=True)
            for lane in range(count)
        ]
        for thread in self._threads:
            thread.start()

    def capacity(self) -> int:
        return len(self._threads)

    def submit(self, order: Order) -> None:
        self._orders.put(order)

    def wait(self, seconds: float) -> Answer | None:
        try:
            return self._answers.get(timeout=seconds)
        except queue.Empty:
            return None

    def close(self) -> None:
        for _ in self._threads:
            self._orders.put(None)
        deadline = time.monotonic() + _SECONDS_TO_STOP
        for thread in self._threads:
            while thread.is_alive() and time.monotonic() < deadline:
                for ident in list(self._busy):
                    _interrupt(ident)
                thread.join(0.1)

    def _evaluate(self, lane: int, order: Order) -> Answer:
        return evaluate(self._job, order)

    def _serve(self, lane: int) -> None:
        limited = False
        with suppress(_Abandoned):
            while (order := self._orders.get()) is not None:
                if not limited:
                    # OpenMP keeps its limit for each thread.
                    threadpool_limits(order.limits.n_threads, user_api="openmp")
                    limited = True
                self._busy.add(threading.get_ident())
                try:
                    answer = self._evaluate(lane, order)
                except (Exception, SystemExit, KeyboardInterrupt) as error:  # noqa: BLE001
                    # An order left unanswered would stall the search.
                    answer = lost(order, repr(error))
                finally:
                    self._busy.discard(threading.get_ident())
                self._answers.put(answer)


class _Abandoned(BaseException):
    pass


def _interrupt(thread: int) -> None:
    """Raise in another thread, as Ctrl-C does in the main one. Python has no other way."""
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(_Abandoned))
