"""Warnings that point at the user's own line."""

import inspect
import warnings

from csopt._base.errors import CsoptWarning


def warn(text: str) -> None:
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith(("csopt.", "sklearn.")):
        frame, level = frame.f_back, level + 1
    warnings.warn(text, CsoptWarning, stacklevel=level)
