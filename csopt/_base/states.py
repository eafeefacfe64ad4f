"""Dataclasses as nested JSON values and arrays, and back.

A field is stored under its own name, and one that an earlier release did not store takes its
default. So to rename a field is to change a format: `stored_as` keeps the old key. A class with
another layout has its own `to_state` and `from_state`. The members of a union are told apart by
their `_stored_kind`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, Field, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

T = TypeVar("T")
Readers = Mapping[type, Callable[[Any], Any]]


def stored_as(key: str | None) -> dict[str, str | None]:
    """A field's metadata, if it is stored under another key, or not at all."""
    return {"key": key}


NOT_STORED = stored_as(None)


def to_state(value: Any) -> Any:
    if is_dataclass(value):
        return value.to_state() if hasattr(value, "to_state") else stored_fields(value)
    if isinstance(value, Mapping):
        return {key: to_state(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        # A column may have millions of categories.
        return [item if type(item) is str else to_state(item) for item in value]
    return value


def stored_fields(record: Any) -> dict[str, Any]:
    kind = {"kind": record._stored_kind} if hasattr(record, "_stored_kind") else {}
    keyed = _keyed(record.__class__).items()
    return kind | {key: to_state(getattr(record, one.name)) for key, one in keyed}


def from_state(kind: type[T], state: Any, readers: Readers | None = None) -> T:
    """`readers` are for the classes that need more than their state to be built."""
    return _read(kind, state, readers or {})


def _read(hint: Any, state: Any, readers: Readers) -> Any:
    origin, inner = get_origin(hint), get_args(hint)
    if state is None:
        return None
    if origin in (Union, UnionType):
        options = [option for option in inner if option is not NoneType]
        if kinds := {one._stored_kind: one for one in options if hasattr(one, "_stored_kind")}:
            return _read(kinds[state["kind"]], state, readers)
        return _read(options[0], state, readers) if len(options) == 1 else state
    if origin in (dict, Mapping):
        return {key: _read(inner[1], item, readers) for key, item in state.items()}
    if origin in (list, tuple, Sequence):
        items = [x if type(x) is str else _read(inner[0], x, readers) for x in state]
        return tuple(items) if origin is tuple else items
    if not (isinstance(hint, type) and is_dataclass(hint)):
        return state
    if reader := readers.get(hint) or getattr(hint, "from_state", None):
        return reader(state)
    found = {
        one.name: _read(_hints(hint)[one.name], state[key], readers)
        for key, one in _keyed(hint).items()
        if key in state or one.default is one.default_factory is MISSING
    }
    return hint(**found)


@cache
def _keyed(kind: type) -> dict[str, Field[Any]]:
    return {key: one for one in fields(kind) if (key := one.metadata.get("key", one.name))}


_hints = cache(get_type_hints)
