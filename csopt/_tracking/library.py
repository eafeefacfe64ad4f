"""Use MLflow without changing the environment or writing to the terminal."""

import gc
import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from csopt._base.errors import CsoptError
from csopt._base.wording import redact

THREAD_NAME = "csopt-mlflow"
PRIVATE = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_DISABLE_AGENT_HINT": "true"}


@contextmanager
def environment(defaults: dict[str, str]) -> Iterator[None]:
    """Set the variables that the user has not set, for the length of the block."""
    added = {name: value for name, value in defaults.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)


def load(module: str) -> None:
    """Import a module that imports MLflow, which decides on telemetry once, at this moment."""
    collecting = gc.isenabled()
    gc.disable()  # The import makes little garbage, but sets off many full collections.
    try:
        with environment(PRIVATE):
            import_module(module)
    finally:
        if collecting:
            gc.enable()
    # Failures of our own calls become one warning; the user's calls log as before.
    for handler in logging.getLogger("mlflow").handlers:
        handler.addFilter(_is_foreign)
    logging.getLogger("urllib3.connectionpool").addFilter(_is_foreign)


def cause(error: BaseException | None) -> str:
    if isinstance(error, ImportError) and error.name == "sqlalchemy.pool":
        return "this MLflow is too old for SQLAlchemy 2.1; upgrade it, or install 'sqlalchemy<2.1'"
    lines = redact(str(error)).strip().splitlines() or [type(error).__name__]
    return lines[0][: None if isinstance(error, CsoptError) else 300].rstrip(". ")


def _is_foreign(record: logging.LogRecord) -> bool:
    return threading.current_thread().name != THREAD_NAME
