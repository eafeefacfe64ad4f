"""Trials in child processes, for data so small that threads would queue for the GIL.

On a thousand rows a trial holds the GIL for half its time; on twenty thousand, for a fifth or less.
"""

import io
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import IO, Any

import cloudpickle

from csopt._study.job import Job
from csopt._study.workers import Answer, Order, Threads, evaluate, lost

_LARGEST_JOB_BYTES = 4 * 2**20
_START_AFTER_SECONDS = 1.0
_TRIES = 2
_ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)
# multiprocessing would run the caller's script again, and its children outlive a killed parent.
_PROGRAM = (
    "import sys; sys.path[:] = sys.argv[1:]; from csopt._search.processes import serve; serve()"
)


class Processes(Threads):
    """Each thread runs trials itself until its child has started, which takes seconds."""

    def __init__(self, job: Job, count: int, packed: bytes, n_children: int) -> None:
        self._packed = packed
        self._children: dict[int, _Child] = {}
        self._closed = False
        self._mutex = threading.Lock()
        super().__init__(job, count)
        self._starter = threading.Timer(_START_AFTER_SECONDS, self._start, [range(n_children)])
        self._starter.daemon = True
        self._starter.start()

    def close(self) -> None:
        self._starter.cancel()
        with self._mutex:
            self._closed = True
            for child in self._children.values():
                child.kill()
        super().close()

    def _start(self, lanes: Iterable[int]) -> None:
        with self._mutex, suppress(OSError):
            for lane in () if self._closed else lanes:
                self._children[lane] = _Child(self._packed)

    def _evaluate(self, lane: int, order: Order) -> Answer:
        if lane not in self._children or not self._children[lane].ready:
            return super()._evaluate(lane, order)
        for _ in range(_TRIES):
            child = self._children[lane]
            if answer := child.ask(order):
                return answer
            code = child.kill()
            self._start([lane])
        return lost(order, f"The trial's process died (exit code {code}); was memory short?")


def pack(job: Job) -> bytes | None:
    """The pickled job, or None if it is too large to copy or cannot be pickled."""
    sink = _SmallSink()
    try:
        cloudpickle.dump(job, sink)
    except Exception:  # noqa: BLE001 - threads serve any job.
        return None
    return sink.getvalue()


def serve() -> None:
    """A child's life: read the job, then answer orders until the parent goes."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a learner prints must not land among the answers.
    try:
        job = pickle.load(sys.stdin.buffer)
    except Exception:  # noqa: BLE001 - the parent's thread carries on instead.
        return
    orders: queue.SimpleQueue[Order] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                orders.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    with suppress(BrokenPipeError):
        _send(answers, cloudpickle.dumps(True))
        while order := orders.get():
            try:
                packed = cloudpickle.dumps(evaluate(job, order))
            except (pickle.PicklingError, TypeError) as error:
                packed = cloudpickle.dumps(lost(order, f"The model cannot be pickled: {error}."))
            _send(answers, packed)
    os._exit(0)


class _Child:
    def __init__(self, packed: bytes) -> None:
        self.ready = False
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _ONE_THREAD,
            process_group=0,  # Ctrl-C is the parent's to handle.
        )
        self._greeting = threading.Thread(target=self._greet, args=[packed], daemon=True)
        self._greeting.start()

    def ask(self, order: Order) -> Answer | None:
        """None if the child dies first."""
        self._greeting.join()
        answer = self._exchange(cloudpickle.dumps(order))
        # The order's own objects, not copies that no longer compare equal to them.
        return answer and replace(answer, order=order)

    def kill(self) -> int:
        self.ready = False
        self._process.kill()
        code = self._process.wait()
        for pipe in (self._process.stdin, self._process.stdout):
            with suppress(OSError):
                pipe.close()  # type: ignore[union-attr]
        return code

    def _greet(self, packed: bytes) -> None:
        self.ready = bool(self._exchange(packed))

    def _exchange(self, packed: bytes) -> Any:
        assert self._process.stdin
        assert self._process.stdout
        try:
            _send(self._process.stdin, packed)
            return pickle.load(self._process.stdout)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            return None


class _SmallSink(io.BytesIO):
    def write(self, chunk: Any) -> int:
        if self.tell() + memoryview(chunk).nbytes > _LARGEST_JOB_BYTES:
            raise OverflowError
        return super().write(bytes(chunk))


def _send(pipe: IO[bytes], packed: bytes) -> None:
    pipe.write(packed)
    pipe.flush()
