"""What csopt keeps in a study's attributes, and the check that a study is this run's."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

from csopt._base.errors import CsoptError
from csopt._base.records import TrialRecord
from csopt._base.states import from_state, stored_fields, to_state

FORMAT_VERSION = 2
_MOST_CHANGES_SHOWN = 5


@dataclass(frozen=True)
class StoredTrial:
    """An ended trial."""

    record: TrialRecord
    clock: float
    """Seconds that the study had spent when it ended, over all invocations."""
    bad_input: bool = False
    """It failed with a CsoptError."""


def to_json(value: Any) -> Any:
    """`value` as it will be when read back from a storage."""
    return json.loads(json.dumps(to_state(value), default=_plain))


@dataclass(frozen=True)
class Header:
    """What a study was begun with."""

    id: str
    identity: Mapping[str, Any]
    """What a command must repeat to continue the study."""
    space: Mapping[str, Any]
    """What it searches, which a later release's built-in ranges do not change."""

    def to_json(self) -> dict[str, Any]:
        return to_json(stored_fields(self) | {"format_version": FORMAT_VERSION})

    @classmethod
    def from_json(cls, stored: Mapping[str, Any], study: str) -> Self:
        if stored["format_version"] > FORMAT_VERSION:
            raise CsoptError(
                f"{study} has format {stored['format_version']}, and this csopt reads up to "
                f"{FORMAT_VERSION}. Upgrade csopt to continue it."
            )
        if stored["format_version"] == 1:
            identity = dict(stored["identity"])
            return cls(stored["id"], identity, {"described": identity.pop("search space")})
        return from_state(cls, stored)


def differences(before: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    """Name each way in which the settings differ from those that the study began with."""
    before, now = to_json(before), to_json(now)
    return [
        f"{name} ({_shortened(list(_changes(before.get(name), now.get(name), '')))})"
        for name in {**before, **now}
        if not _same(before.get(name), now.get(name))
    ]


def _changes(before: Any, now: Any, path: str) -> Iterator[str]:
    if isinstance(before, dict) and isinstance(now, dict):
        for key in before | now:
            yield from _changes(before.get(key), now.get(key), f"{path}{key} ")
    elif not _same(before, now):
        yield f"{path}was {_shown(before)}, is now {_shown(now)}"


def _same(before: Any, now: Any) -> bool:
    return before == now or json.dumps(before) == json.dumps(now)  # NaN differs from itself.


def _shortened(changes: list[str]) -> str:
    rest = len(changes) - _MOST_CHANGES_SHOWN
    return "; ".join(changes[:_MOST_CHANGES_SHOWN] + [f"and {rest} more"] * (rest > 0))


def _shown(value: Any) -> str:
    text = "unset" if value is None else str(value)
    return text if len(text) <= 80 else f"{text[:77]}..."


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else repr(value)
