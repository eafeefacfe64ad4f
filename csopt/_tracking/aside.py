"""MLflow in a process of its own, for a command that has a core to spare.

Its import takes seconds, and its writing would hold the GIL that the trials need. From Python,
tracking stays in the caller's process, where MLflow knows the active run and the chosen store.
"""

import atexit
import gc
import os
import pickle
import subprocess
import sys
from contextlib import suppress
from typing import Any, ClassVar

from csopt._base.errors import CsoptError
from csopt._base.wording import printable, redact

_SLOW_IMPORTS = ("csopt._tracking.session", "mlflow.store.tracking.sqlalchemy_store")


class TrackingProcess:
    """It takes one call after another: of `opening`, or of the tracker that it last opened."""

    running: ClassVar["TrackingProcess | None"] = None

    def __init__(self) -> None:
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1"},
            # Ctrl-C is the parent's.
            start_new_session=True,
        )
        TrackingProcess.running = self
        atexit.register(self.stop)

    def stop(self) -> None:
        TrackingProcess.running = None
        self._child.kill()
        with suppress(OSError), self._child:
            pass

    def call(self, name: str, /, *args: Any, waits: bool = True, **keywords: Any) -> Any:
        """Raises ChildProcessError if the process has ended."""
        requests, replies = self._child.stdin, self._child.stdout
        assert requests
        assert replies
        try:
            requests.write(pickle.dumps((name, args, keywords, waits)))
            requests.flush()
            reply = pickle.load(replies) if waits else None
        except (OSError, EOFError, ValueError, pickle.UnpicklingError) as error:
            self.stop()
            raise ChildProcessError from error
        except KeyboardInterrupt:
            self.stop()
            raise
        if isinstance(reply, CsoptError):
            raise reply
        return reply


def serve() -> None:
    """Until the parent closes the pipe, or dies."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    gc.set_threshold(30_000)
    from csopt._tracking import library, opening

    for module in _SLOW_IMPORTS:
        # The call that needs it will report the fault.
        with suppress(ImportError):
            library.load(module)
    tracker, reply = None, None
    while sys.stdin.buffer.peek(1):  # type: ignore[attr-defined]
        name, args, keywords, waits = pickle.load(sys.stdin.buffer)
        try:
            if name == "open_tracker":
                tracker, reply = opening.open_tracker(*args, warn=_warn, **keywords), None
            else:
                reply = getattr(opening if name == "prepare" else tracker, name)(*args)
        except CsoptError as error:
            reply = CsoptError(str(error))
        if waits:
            replies.write(pickle.dumps(reply))
            replies.flush()


def _warn(text: str) -> None:
    print(printable(f"Warning: {redact(text)}"), file=sys.stderr, flush=True)


if __name__ == "__main__":
    # The parent says that this process has ended, or meets the same fault and reports it.
    with suppress(Exception):
        serve()
    os._exit(0)
