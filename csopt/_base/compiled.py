"""Compilation with numba, cached between runs wherever a cache can be written."""

from collections.abc import Callable
from typing import Any

import numba

# Sums may be reordered, which lets them vectorise. NaN and infinity keep their meaning.
_OPTIONS = {"nogil": True, "fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on the first call. The cache only notices edits to the function's own file."""
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:
        # Neither the package's folder nor the user's cache folder is writable.
        return numba.njit(**_OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """A step of a compiled loop, which Python never calls."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)
