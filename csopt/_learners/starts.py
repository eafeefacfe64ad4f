"""The latest fits to a fold, kept so that trials which begin alike can branch from them.

A kept fit only saves time. Whoever lacks it, such as a resumed search, trains the same one again.
"""

import hashlib
import pickle
from typing import Any

from csopt.protocols import FitRequest

_MOST_KEPT = {"rounds": 3, "linear": 32}


def recall(request: FitRequest, kind: str, key: Any) -> Any:
    """The fit that `remember` got for this `key` and the same weights and constraints, or None."""
    fit = request.train.cache.get(kind, {}).get(_digest(request, key))
    if fit is not None:
        remember(request, kind, key, fit)
    return fit


def remember(request: FitRequest, kind: str, key: Any, fit: Any) -> None:
    cache, digest = request.train.cache, _digest(request, key)
    others = [entry for entry in cache.get(kind, {}).items() if entry[0] != digest]
    # Threads share the cache, so it is replaced whole and never changed in place.
    cache[kind] = dict([*others, (digest, fit)][-_MOST_KEPT[kind] :])


def _digest(request: FitRequest, key: Any) -> bytes:
    whole = (key, request.train.weights, request.monotone)
    return hashlib.sha256(pickle.dumps(whole)).digest()
