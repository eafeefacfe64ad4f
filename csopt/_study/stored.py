"""What csopt keeps in a study's attributes, and the check that a study is this run's."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass
from typing import Any

from csopt._base import Candidate, CsoptError, Scores, TrialRecord

FORMAT_VERSION = 1
_MOST_CHANGES_SHOWN = 5


@dataclass(frozen=True)
class Entry:
    """An ended trial."""

    record: TrialRecord
    clock: float
    """Seconds that the study had spent when it ended, over all sittings."""
    bad_input: bool = False
    """It failed with a CsoptError."""

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Entry":
        record = dict(stored["record"])
        record["candidate"] = Candidate(**record["candidate"])
        record["scores"] = record["scores"] and Scores(**record["scores"])
        return cls(TrialRecord(**record), stored["clock"], stored["bad_input"])


def to_json(value: Any) -> Any:
    """`value` as it will be when read back from a storage."""
    return json.loads(json.dumps(value, default=_plain))


def header(study_id: str, identity: Mapping[str, Any]) -> dict[str, Any]:
    return {"format_version": FORMAT_VERSION, "id": study_id, "identity": to_json(identity)}


def check_header(stored: Mapping[str, Any], identity: Mapping[str, Any], study: str) -> list[str]:
    """Name each way in which `identity` differs from the one that the study began with."""
    if stored["format_version"] > FORMAT_VERSION:
        raise CsoptError(
            f"{study} has format {stored['format_version']}, and this csopt reads up to "
            f"{FORMAT_VERSION}. Upgrade csopt to continue it."
        )
    before, now = stored["identity"], to_json(identity)
    return [
        f"{name} ({_shortened(list(_changes(before.get(name), now.get(name), '')))})"
        for name in before | now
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
    if is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    return value.tolist() if hasattr(value, "tolist") else repr(value)
