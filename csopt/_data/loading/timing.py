"""From `dataset.entity` and `dataset.label_delay` to a history, as yet without summaries."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from csopt._base.errors import CsoptError
from csopt._data.table.schema import Schema
from csopt._data.table.summaries import History

_DELAY = re.compile(r"(\d+(?:\.\d+)?) ?(s|sec|min|h|hours?|d|days?|w|weeks?|)", re.IGNORECASE)
_DAYS = {"s": 1 / 86_400, "m": 1 / 1_440, "h": 1 / 24, "d": 1.0, "w": 7.0, "": 1.0}


def with_timing(schema: Schema, entity: Sequence[str], delay: Any, has_events: bool) -> Schema:
    if has_events and not entity:
        raise CsoptError("Events need dataset.entity, the column that says whose they are.")
    if not entity and delay is None:
        return schema
    if "time" not in schema.roles:
        key = "dataset.entity" if entity else "dataset.label_delay"
        raise CsoptError(f"{key} needs dataset.time, the column that says when each row arose.")
    time, known_at = schema.number_of(schema.roles["time"]), schema.roles.get("known")
    if time is None:
        raise CsoptError(
            f"{schema.roles['time']!r} holds no dates or numbers; name another dataset.time."
        )
    if known_at is not None:
        if getattr(schema.number_of(known_at), "dates", None) != time.dates:
            raise CsoptError(
                f"{known_at!r} must say when each label became known, in "
                f"{'dates' if time.dates else 'numbers'} as dataset.time has. Convert it, or give "
                "a span as dataset.label_delay."
            )
        return replace(schema, history=History(tuple(entity), 0.0, known_at))
    span = None if delay is None else _span(str(delay), time.dates)
    return replace(schema, history=History(tuple(entity), span))


def _span(delay: str, is_date: bool) -> float:
    found = _DELAY.fullmatch(delay.strip())
    if not found or (found[2] and not is_date):
        forms = "30d, 12h, 45min or 2w" if is_date else "30, in the unit of dataset.time"
        raise CsoptError(
            f"dataset.label_delay={delay} is neither a column nor a span such as {forms}."
        )
    return float(found[1]) * _DAYS[found[2][:1].lower()]
