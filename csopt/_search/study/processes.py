"""Trials in child processes, for data so small that threads would queue for the GIL.

On a thousand rows a trial holds the GIL for half its time; on twenty thousand, for a fifth or less.
"""

import io
import os
import signal
import threading
import time
from contextlib import suppress
from dataclasses import replace
from functools import cache
from multiprocessing import resource_tracker
from typing import Any

import cloudpickle
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from csopt._search.study.job import StudyJob
from csopt._search.study.workers import Answer, Order, Threads, evaluate, lost

_LARGEST_JOB_BYTES = 2**18
_START_AFTER_SECONDS = 0.3
_ENVIRONMENT = {"PYTHONSAFEPATH": "1"} | {
    f"{pool}_THREADS": "1" for pool in ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "VECLIB_MAXIMUM")
}


class Processes(Threads):
    """A trial runs on its thread unless a child is idle. So one does, and all while they start."""

    def __init__(self, job: StudyJob, count: int, packed: bytes, n_children: int) -> None:
        super().__init__(job, count)
        self._packed = packed
        self._children: list[ProcessPoolExecutor] = []
        self._idle: list[ProcessPoolExecutor] = []
        self._closed = threading.Event()
        for _ in range(n_children):
            threading.Thread(target=self._warm_up, daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        for child in self._children:
            child.shutdown(kill_workers=True)
        super().close()

    def _warm_up(self) -> None:
        if self._closed.wait(_START_AFTER_SECONDS):
            return
        with suppress(Exception):  # Threads serve a job that no child can load.
            child = self._new_child()
            child.submit(_evaluate, self._packed, None).result()
            self._idle.append(child)

    def _new_child(self) -> ProcessPoolExecutor:
        # An executor each, since one death breaks a whole executor.
        child = ProcessPoolExecutor(
            1, initializer=_follow, initargs=[os.getpid()], env=_ENVIRONMENT
        )
        self._children.append(child)
        if self._closed.is_set():
            child.shutdown()
        elif os.name == "posix":
            # Ctrl-C is the parent's. A child inherits this mask, which starting a tracker lifts.
            resource_tracker.ensure_running()
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        return child

    def _evaluate(self, order: Order) -> Answer:
        try:
            child = self._idle.pop()
        except IndexError:
            return super()._evaluate(order)
        try:
            for _ in range(2):
                with suppress(BrokenProcessPool):
                    answer = child.submit(_evaluate, self._packed, order).result()
                    # The order's own objects, not copies that no longer compare equal to them.
                    return replace(answer, order=order)
                child = self._new_child()
            return lost(order, "The trial's process died twice; was memory short?")
        finally:
            self._idle.append(child)


def pack(job: StudyJob) -> bytes | None:
    """The pickled job, or None if it is too large to copy or cannot be pickled."""
    with suppress(Exception), _SmallSink() as sink:
        cloudpickle.dump(job, sink)
        return sink.getvalue()
    return None


class _SmallSink(io.BytesIO):
    def write(self, chunk: Any) -> int:
        if self.tell() + memoryview(chunk).nbytes > _LARGEST_JOB_BYTES:
            raise OverflowError
        return super().write(bytes(chunk))


_unpack = cache(cloudpickle.loads)


def _evaluate(packed: bytes, order: Order | None) -> Answer | None:
    job = _unpack(packed)
    return evaluate(job, order) if order else None


def _follow(parent: int) -> None:
    """End this child with its parent, which loky's own children outlive if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()
