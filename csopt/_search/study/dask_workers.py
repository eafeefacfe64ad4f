"""Trials on a Dask cluster. Its scheduler retries those of a worker that dies."""

import queue
import threading
import time
import uuid
import warnings
from contextlib import suppress
from typing import Any

import cloudpickle
from threadpoolctl import threadpool_limits

from csopt._base.errors import CsoptError, CsoptWarning, RunError
from csopt._base.wording import redact
from csopt._search.study.job import StudyJob
from csopt._search.study.workers import Answer, Order, Workers, evaluate, lost

try:
    import distributed
except ImportError as error:
    raise CsoptError("search.scheduler needs Dask. Install csopt with its dask extra.") from error

_CONNECT_SECONDS = 10
_RECOUNT_SECONDS = 1.0


class DaskWorkers(Workers):
    def __init__(self, job: StudyJob, address: str, study_id: str) -> None:
        self._address = redact(address)
        self._name = f"csopt-{study_id}-{uuid.uuid4().hex[:8]}"
        self._orders: dict[distributed.Future, Order] = {}
        self._ended: queue.SimpleQueue[distributed.Future] = queue.SimpleQueue()
        self._capacity = 0
        self._counted = -_RECOUNT_SECONDS
        try:
            self._client = distributed.Client(
                address, timeout=_CONNECT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError, TypeError) as error:
            raise CsoptError(
                f"Cannot reach search.scheduler={self._address}: {redact(str(error))}. Give the "
                "address that `dask scheduler` prints, such as tcp://127.0.0.1:8786."
            ) from None
        try:
            # The scheduler hands a plugin to each worker once, to late joiners too.
            self._client.register_plugin(_Carrier(cloudpickle.dumps(job)), name=self._name)
        except Exception as error:
            self.close()
            raise CsoptError(
                f"The Dask cluster at {self._address} could not take the search: {error!r}. "
                "Install the same csopt, and any plugins, on its scheduler and its workers."
            ) from error
        if not self.capacity():
            message = f"The Dask cluster at {self._address} has no workers; waiting for one."
            warnings.warn(message, CsoptWarning, stacklevel=2)

    def capacity(self) -> int:
        if time.monotonic() - self._counted > _RECOUNT_SECONDS:
            try:
                self._capacity = sum(self._client.nthreads().values())
            except (OSError, RuntimeError) as error:
                raise self._gone() from error
            self._counted = time.monotonic()
        return self._capacity

    def submit(self, order: Order) -> None:
        key = f"csopt-trial-{order.number}-{self._name}"
        try:
            future = self._client.submit(_evaluate, self._name, order, key=key)
        except (OSError, RuntimeError) as error:
            raise self._gone() from error
        self._orders[future] = order
        future.add_done_callback(self._ended.put)

    def wait(self, seconds: float) -> Answer | None:
        try:
            future = self._ended.get(timeout=seconds)
        except queue.Empty:
            return None
        order = self._orders.pop(future)
        if future.cancelled():
            raise self._gone()
        try:
            answer: Answer = future.result()
        except distributed.KilledWorker:
            return lost(order, "Every Dask worker that ran this trial died.")
        except Exception as error:
            if self._client.status != "running":
                raise self._gone() from error
            return lost(order, f"{type(error).__name__}: {error}")
        return answer

    def close(self) -> None:
        with suppress(Exception):
            if self._client.status == "running":
                self._client.cancel(list(self._orders))
                self._client.unregister_worker_plugin(self._name)
        self._client.close(timeout=_CONNECT_SECONDS)

    def _gone(self) -> RunError:
        return RunError(
            f"Lost the Dask scheduler at {self._address}. The finished trials are kept: repeat "
            "the command once it is back."
        )


class _Carrier(distributed.WorkerPlugin):
    """Keeps the job packed until a trial needs it: the scheduler has no use for the data."""

    def __init__(self, packed: bytes) -> None:
        self._packed = packed
        self._job: StudyJob | None = None

    def setup(self, worker: Any) -> None:
        self._lock = threading.Lock()

    def job(self) -> StudyJob:
        with self._lock:
            if self._job is None:
                self._job, self._packed = cloudpickle.loads(self._packed), b""
            return self._job


def _evaluate(name: str, order: Order) -> Answer:
    job = distributed.get_worker().plugins[name].job()
    threadpool_limits(1)
    return evaluate(job, order)
