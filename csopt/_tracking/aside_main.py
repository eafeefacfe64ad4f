"""What a `TrackingProcess` runs."""

import gc
import os
import pickle
import sys
from contextlib import suppress

from csopt._base.errors import CsoptError
from csopt._base.wording import printable, redact
from csopt._tracking import library, opening

_SLOW_IMPORTS = ("csopt._tracking.session", "mlflow.store.tracking.sqlalchemy_store")


def serve() -> None:
    """Until the parent closes the pipe or dies, which raises EOFError."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    gc.set_threshold(30_000)
    for module in _SLOW_IMPORTS:
        # The call that needs it will report the fault.
        with suppress(ImportError):
            library.load(module)
    tracker, reply = None, None
    while True:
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
