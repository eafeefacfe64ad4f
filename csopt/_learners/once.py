"""A process that answers once and ends, for which compiled loops may not be worth loading."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

ANSWERS_ONCE = ContextVar("answers_once", default=False)


@contextmanager
def answering_once() -> Iterator[None]:
    token = ANSWERS_ONCE.set(True)
    try:
        yield
    finally:
        ANSWERS_ONCE.reset(token)
