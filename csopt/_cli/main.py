"""The entry point. It imports little, so that help and slips in the arguments answer at once."""

import gc
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from csopt._base.errors import CsoptWarning
from csopt._base.machine import cores, release_large_blocks_at_once
from csopt._base.wording import redact
from csopt._cli import exits
from csopt._cli.parser import parse_arguments
from csopt._tracking.aside import TrackingProcess

_OBJECTS_BETWEEN_COLLECTIONS = 30_000


def main(argv: Sequence[str] | None = None) -> int:
    """Carry out a command and return its exit code."""
    if argv is not None:
        return _carry_out(list(argv))
    # The process is ours. Imports and the exit would spend a fifth of their time collecting.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    release_large_blocks_at_once()
    # Leaving by an exception removes the scratch files. A search resumes after any death.
    if sys.argv[1:2] not in (["run"], ["ui"]):
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    code = _carry_out(sys.argv[1:], owns_process=True)
    gc.freeze()
    return code


def _carry_out(arguments: list[str], *, owns_process: bool = False) -> int:
    try:
        options = parse_arguments(arguments)
    except SystemExit as stop:
        return int(stop.code or 0)
    try:
        if owns_process and options.command == "run" and cores(None) > 1:
            # Before anything else is imported, so that the two load side by side.
            TrackingProcess()
        from csopt._cli import commands

        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            if not options.debug and not sys.warnoptions:
                warnings.simplefilter("ignore")
            warnings.simplefilter("default", CsoptWarning)
            code: int = getattr(commands, options.command)(options)
        sys.stdout.flush()
        return code
    except BrokenPipeError:
        # The reader left, as `head` does. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return exits.FAILED
    except (Exception, KeyboardInterrupt) as error:  # noqa: BLE001
        code, message = exits.explain(error)
        if options.debug:
            import traceback

            print(redact(traceback.format_exc()), file=sys.stderr)
        _tell(exits.PREFIX + message)
        return code


def _show_warning(message: Any, *_: Any, **__: Any) -> None:
    _tell(f"Warning: {redact(str(message))}")


def _tell(text: str) -> None:
    from csopt._base.wording import printable

    print(printable(text), file=sys.stderr)
