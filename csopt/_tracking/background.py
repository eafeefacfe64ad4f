"""A thread that talks to the store, so that a slow or dead one never holds up the search."""

import queue
import threading
import time
from collections.abc import Callable
from typing import Any

from csopt._tracking.library import THREAD_NAME

_SUSPICIOUS_SECONDS, _REQUEST_SECONDS, _SLOW_REQUEST_SECONDS = 1.0, 30.0, 900.0


class BackgroundWriter:
    """Connects, then runs tasks on the connection in order, up to the first that fails."""

    def __init__(self, connect: Callable[[Callable[[bool], None]], Any]) -> None:
        self.error: BaseException | None = None
        self._tasks: queue.SimpleQueue[Callable[[Any], object] | None] = queue.SimpleQueue()
        self._stopped = threading.Event()
        self.pulse()
        threading.Thread(target=self._work, args=[connect], name=THREAD_NAME, daemon=True).start()

    def submit(self, task: Callable[..., object], *arguments: Any) -> None:
        if not self._stopped.is_set():
            self._tasks.put(lambda connection: task(connection, *arguments))

    def pulse(self, slow: bool = False) -> None:
        """Note that a request is about to start, or raise if nobody waits for it any more."""
        if self._stopped.is_set():
            raise InterruptedError
        self._last_pulse = time.monotonic()
        self._patience = _SLOW_REQUEST_SECONDS if slow else _REQUEST_SECONDS

    def wait(self, last: Callable[[Any], object], check: Callable[[], None]) -> bool:
        """Whether all tasks got done. While a request lasts, `check` raises for a dead store."""
        done = threading.Event()
        self.submit(last)
        self.submit(lambda connection: done.set())
        checked = 0.0
        while not (self._stopped.is_set() or done.wait(0.05)):
            pulse, now = self._last_pulse, time.monotonic()
            if now - pulse > self._patience:
                self.stop(TimeoutError("a request got no answer"))
            elif now - max(pulse, checked) > _SUSPICIOUS_SECONDS:
                try:
                    check()
                except ConnectionError as error:
                    if self._last_pulse == pulse:
                        self.stop(error)
                checked = time.monotonic()
        return done.is_set()

    def stop(self, error: BaseException | None = None) -> None:
        self.error = self.error or error
        self._stopped.set()
        self._tasks.put(None)

    def _work(self, connect: Callable[[Callable[[bool], None]], Any]) -> None:
        try:
            connection = connect(self.pulse)
            while task := self._tasks.get():
                self.pulse()
                task(connection)
        except Exception as error:  # noqa: BLE001 - no fault of the store may end the search
            self.stop(error)
