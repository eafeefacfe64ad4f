"""Ctrl-C that stops a trial at once, but never a write."""

import _thread
import ctypes
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType


class Interrupts:
    """The first Ctrl-C waits for an `allowed` block; a second one is raised wherever it falls."""

    def __init__(self) -> None:
        self.requested = False
        self._allowed = False

    @contextmanager
    def deferred(self) -> Iterator[None]:
        on_main_thread = threading.current_thread() is threading.main_thread()
        if not on_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
            yield
            return
        signal.signal(signal.SIGINT, self._handle)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)

    @contextmanager
    def allowed(self) -> Iterator[None]:
        try:
            self._allowed = True
            if self.requested:
                raise KeyboardInterrupt
            yield
        finally:
            self._allowed = False

    def _handle(self, number: int, frame: FrameType | None) -> None:
        if _is_called_from_c(frame):
            threading.Timer(0.02, _thread.interrupt_main).start()
            return
        again, self.requested = self.requested, True
        if again or self._allowed:
            raise KeyboardInterrupt


def stop_thread(thread: threading.Thread) -> None:
    """Raise in another thread, as Ctrl-C does in the main one. Python has no other way."""
    if thread.ident and not _is_called_from_c(sys._current_frames().get(thread.ident)):
        target = ctypes.c_ulong(thread.ident)
        ctypes.pythonapi.PyThreadState_SetAsyncExc(target, ctypes.py_object(SystemExit))


def _is_called_from_c(frame: FrameType | None) -> bool:
    """ctypes swallows what a callback raises: numba then fails, and XGBoost aborts the process."""
    return frame is not None and any(
        outer.f_code.co_qualname == "QuantileDMatrix.__init__"
        or outer.f_globals.get("__package__") == "llvmlite.binding"
        for outer, _ in traceback.walk_stack(frame)
    )
