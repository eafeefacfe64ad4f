"""Check a tree of settings against the typed specs, and give each leaf its type."""

import difflib
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, is_dataclass
from functools import cache
from os.path import expanduser
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

from csopt._base.errors import CsoptError, listing
from csopt._base.registry import GROUPS
from csopt._base.spec import ComponentSpec, RunSpec

_WHOLE = re.compile(r"0|-?[1-9][0-9]*")
_NUMBER = re.compile(r"[-+]?((0|[1-9][0-9]*(_[0-9]+)*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_BOOLEANS = {"true": True, "yes": True, "on": True, "1": True}
_BOOLEANS |= {"false": False, "no": False, "off": False, "0": False}
_NAME = "NAME"
"""In a key, it stands for any name that the user gives."""
_WORDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


@cache
def key_types() -> dict[str, Any]:
    """The type of every key, by its dotted name. A component's params are not listed."""
    found = {}
    for section, kind in get_type_hints(RunSpec).items():
        if kind is ComponentSpec:
            found[f"{section}.name"] = str | list[str]
        elif get_origin(kind) is dict:
            hints = get_type_hints(get_args(kind)[1])
            found |= {f"{section}.{_NAME}.{name}": hint for name, hint in hints.items()}
        elif is_dataclass(kind):
            found |= {f"{section}.{name}": hint for name, hint in get_type_hints(kind).items()}
        else:
            found[section] = kind
    return found


def _listed(key: str) -> str:
    return re.sub(r"^events\.[^.]+", f"events.{_NAME}", key)


def is_text(key: str) -> bool:
    return key_types().get(_listed(key)) in (str, str | None)


def holds_names(key: str) -> bool:
    """Whether the key's values are the user's labels or column names."""
    names = (
        "dataset.",
        "events.",
        "task.",
        "baseline.",
        "report.",
        "reasons.",
        "decide.per",
        "decide.decision",
    )
    return key.startswith(names) and key_types().get(_listed(key)) is Any


def build(kind: Any, settings: Any, key: str = "") -> Any:
    """An instance of the spec `kind`, which stands at `key` in the config."""
    settings = {} if settings is None else settings
    if not isinstance(settings, Mapping):
        example = next(name for name in key_types() if name.startswith(f"{_listed(key)}."))
        raise CsoptError(f"{key} is a section and cannot be {settings!r}. Set a key, as {example}.")
    if get_origin(kind) is dict:
        inner = get_args(kind)[1]
        return {str(name): build(inner, own, f"{key}.{name}") for name, own in settings.items()}
    if kind is ComponentSpec:
        params = _free(settings, key)
        name = "auto" if (name := params.pop("name", None)) is None else name
        nested = params.pop("params") if isinstance(params.get("params"), dict) else {}
        return ComponentSpec(_typed(str | list[str], name, key), nested | params)
    hints, values = get_type_hints(kind), {}
    for name, value in settings.items():
        path = f"{key}.{name}" if key else name
        if name not in hints:
            has_keys = not key and isinstance(value, Mapping) and value
            raise unknown_key(f"{path}.{next(iter(value))}" if has_keys else path)
        is_section = is_dataclass(hints[name]) or get_origin(hints[name]) is dict
        convert = build if is_section else _typed
        values[name] = convert(hints[name], value, path)
    return kind(**values)


def settings_of(spec: RunSpec) -> dict[str, Any]:
    """The tree that `build` turns back into `spec`."""
    tree = asdict(spec)
    return tree | {kind: {"name": tree[kind]["name"], **tree[kind]["params"]} for kind in GROUPS}


def unknown_key(key: str) -> CsoptError:
    section, _, name = _listed(key).rpartition(".")
    sections = list(get_type_hints(RunSpec))
    known = [*key_types(), *sections]
    nearest = [other for other in known if other.rpartition(".")[2].lower() == name.lower()]
    nearest = difflib.get_close_matches(key.lower(), nearest or known, 1, 0 if nearest else 0.6)
    guess = f" Did you mean {nearest[0]}?" if nearest else ""
    siblings = [x.removeprefix(f"{section}.") for x in known if x.startswith(f"{section}.")]
    choices = f"under {section} are {listing(siblings, 30)}" if siblings else ""
    return CsoptError(
        f"There is no key {key}.{guess} The keys {choices or f'start with {listing(sections)}'}."
    )


def _typed(hint: Any, value: Any, key: str) -> Any:
    if value == "???" and not holds_names(key):
        raise CsoptError(f"The config leaves {key} for you to give; add {key}=VALUE.")
    options = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    for option in options:
        with suppress(_Unfit):
            return _as(option, value, key)
    wanted = [_WORDS.get(option, "a list") for option in options if option is not NoneType]
    given = "empty" if value is None else repr(value)
    raise CsoptError(f"{key} must be {' or '.join(wanted)}, not {given}.")


class _Unfit(Exception):
    """The value is not of this type, though it may be of another that the key allows."""


def _as(hint: Any, value: Any, key: str) -> Any:
    if hint is Any:
        return _free(value, key)
    if value is None and hint is NoneType:
        return None
    if value is None or isinstance(value, Mapping):
        raise _Unfit
    if get_origin(hint) is list:
        items = value if isinstance(value, list) else [value]
        return [_typed(get_args(hint)[0], item, key) for item in items]
    if isinstance(value, list):
        raise _Unfit
    return _scalar(hint, str(value), key)


def _scalar(hint: Any, text: str, key: str) -> Any:
    if hint is str:
        return expanduser(text) if key.endswith(("path", "output", "codes")) else text  # noqa: PTH111
    if hint is bool and text.strip().lower() in _BOOLEANS:
        return _BOOLEANS[text.strip().lower()]
    if hint in (int, float):
        with suppress(ValueError):
            return hint(int(text))
        with suppress(ValueError):
            number = float(text)
            if math.isfinite(number) and (hint is float or number.is_integer()):
                return hint(number)
    raise _Unfit


def _free(value: Any, key: str) -> Any:
    """Type a value whose key takes anything. Labels and column names keep their spelling."""
    if isinstance(value, Mapping):
        return {str(name): _free(item, key) for name, item in value.items()}
    if isinstance(value, list):
        return [_free(item, key) for item in value]
    if not isinstance(value, str):
        return value
    if _WHOLE.fullmatch(value):
        return int(value)
    if holds_names(key):
        return value
    if _NUMBER.fullmatch(value):
        return float(value)
    if key in GROUPS and value.lower() in ("true", "false"):
        return value.lower() == "true"
    return value
