"""MLflow in a process of its own, for a command that has a core to spare.

Its import takes seconds, and its writing would hold the GIL that the trials need. From Python,
tracking stays in the caller's process, where MLflow knows the active run and the chosen store.
"""

import atexit
import os
import pickle
import subprocess
import sys
from contextlib import suppress
from typing import Any, ClassVar

from csopt._base.errors import CsoptError


class TrackingProcess:
    """It takes one call after another: of `opening`, or of the tracker that it last opened."""

    running: ClassVar["TrackingProcess | None"] = None

    def __init__(self) -> None:
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__name__}_main"],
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
