"""How csopt speaks: progress through `logging`, doubts as warnings, settings by a face's names."""

import inspect
import logging
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from csopt._base.errors import CsoptError, CsoptWarning, RunError

STAGES = logging.getLogger("csopt.stages")
TRIALS = logging.getLogger("csopt.trials")

# Users' own text stands in quotes, and is passed over.
_QUOTED_OR_KEY = re.compile(r"""(?<!\w)('[^']*'|"[^"]*")|\b[a-z]+(?:(?:\.\w+)+|\.\*)""")


def warn(text: str) -> None:
    """Warn at the user's own line."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith(("csopt.", "sklearn.")):
        frame, level = frame.f_back, level + 1
    warnings.warn(text, CsoptWarning, stacklevel=level)


def respelled(text: str, names: Mapping[str, str]) -> str:
    """A message names a setting by its config key; `names` has what a face calls it instead."""
    return _QUOTED_OR_KEY.sub(lambda found: names.get(found[0], found[0]), text)


@contextmanager
def respelling(names: Mapping[str, str]) -> Iterator[None]:
    try:
        yield
    except (CsoptError, RunError) as error:
        error.args = (respelled(str(error), names),)
        raise


@contextmanager
def showing(logger: logging.Logger, write: Callable[[str], object]) -> Iterator[None]:
    """Hand the logger's messages to `write`, whatever level the application has set."""

    class Shown(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            write(record.getMessage())

    handler, level = Shown(), logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
