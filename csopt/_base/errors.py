"""The errors that csopt raises on purpose, and helpers to word them."""

import difflib
from collections.abc import Iterable


class CsoptError(ValueError):
    """The input is at fault. The message names the cause and the remedy; the exit code is 2.

    Examples
    --------
    >>> import csopt
    >>> try:
    ...     csopt.load("no such run")
    ... except csopt.CsoptError as error:
    ...     print(error)
    no such run does not exist. Name the folder that `csopt run` wrote.
    """


class StudyChanged(CsoptError):
    """A study was begun with other rows or settings."""


class RunError(RuntimeError):
    """Sound input could not be served, as when every trial fails; the exit code is 1.

    Examples
    --------
    >>> import csopt
    >>> issubclass(csopt.RunError, csopt.CsoptError)  # Catch both to catch every fault of a run.
    False
    """


class CsoptWarning(UserWarning):
    """Something works, but probably not as the user meant.

    Examples
    --------
    >>> import csopt, warnings
    >>> with warnings.catch_warnings(action="ignore", category=csopt.CsoptWarning):
    ...     objective = csopt.xgboost_objective([[0, 0], [5, 0]])  # A false alarm is free.
    """


def listing(values: Iterable[object], limit: int = 12) -> str:
    """Quote values for a message, cutting a long list short."""
    quoted = [repr(str(value)) for value in values]
    rest = f" and {len(quoted) - limit:,} more" if len(quoted) > limit else ""
    return ", ".join(quoted[:limit]) + rest


def choices_hint(given: object, known: Iterable[object]) -> str:
    """A sentence that offers the nearest known name, and lists them all."""
    names = [str(name) for name in known]
    nearest = difflib.get_close_matches(str(given), names, n=1)
    guess = f"Did you mean {nearest[0]!r}? " if nearest else ""
    return f"{guess}The choices are {listing(names)}."
