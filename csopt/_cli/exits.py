"""The exit code and the one message for whatever went wrong."""

from csopt._base.errors import CsoptError, RunError
from csopt._base.wording import redact

DONE, FAILED, BAD_INPUT, INTERRUPTED = 0, 1, 2, 130
PREFIX = "csopt: error: "


def explain(error: BaseException) -> tuple[int, str]:
    if isinstance(error, KeyboardInterrupt):
        return INTERRUPTED, "Interrupted."
    if isinstance(error, CsoptError):
        return BAD_INPUT, redact(str(error))
    if isinstance(error, RunError):
        return FAILED, redact(str(error))
    if isinstance(error, MemoryError):
        return FAILED, "Out of memory. Use fewer rows, or a lower search.n_jobs."
    return FAILED, redact(f"{type(error).__name__}: {error} (--debug shows where it happened.)")
