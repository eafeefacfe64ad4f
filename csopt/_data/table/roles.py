"""Which column of the training file is what, as the keys say."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from csopt._base.errors import CsoptError, choices_hint, listing
from csopt._base.spec import BaselineSpec, DatasetSpec, RunSpec
from csopt._data.io.cells import find_name
from csopt._data.io.source import Source

_SINGLE = ("target", "group", "time", "weight", "propensity")


@dataclass(frozen=True)
class Roles:
    single: Mapping[str, str]
    """The target, and the group, time, weight, propensity and `known` columns if there are any."""
    drop: frozenset[str]
    keep: frozenset[str]
    categorical: frozenset[str]
    text: frozenset[str]
    entity: tuple[str, ...] = ()

    @classmethod
    def resolve(cls, spec: DatasetSpec, source: Source, default_target: str) -> "Roles":
        single = {
            role: find_column(getattr(spec, role), f"dataset.{role}", source)
            for role in _SINGLE
            if getattr(spec, role) is not None
            and not (says_none(spec, role) and find_name("none", source.names) is None)
        }
        drop, keep, categorical, text = (
            frozenset(find_columns(getattr(spec, key), f"dataset.{key}", source))
            for key in ("drop", "keep", "categorical", "text")
        )
        entity = tuple(dict.fromkeys(find_columns(spec.entity, "dataset.entity", source)))
        if spec.label_delay is not None and (known := find_name(spec.label_delay, source.names)):
            single["known"], drop = known, drop | {known}
        target = single.setdefault("target", default_target)
        if source.weight is not None and source.weight not in drop:
            single.setdefault("weight", source.weight)
        others = {role: [name] for role, name in single.items() if role != "target"}
        for key, names in {
            **others,
            "entity": entity,
            "drop": drop,
            "keep": keep,
            "text": text,
        }.items():
            if target in names:
                raise CsoptError(
                    f"{target!r} is the label column, so it cannot be in dataset.{key} too. "
                    "If the label is elsewhere, name it with dataset.target."
                )
        if drop & keep:
            raise CsoptError(f"{listing(sorted(drop & keep))} is in dataset.drop and dataset.keep.")
        if both := sorted(categorical & text):
            raise CsoptError(f"{listing(both)} is in dataset.categorical and dataset.text.")
        # The model holds no entity's key: the summaries of its past stand for it.
        drop |= set(entity) - keep
        return cls(single, drop, keep, categorical | set(source.categorical), text, entity)

    def features(self, source: Source, cost_columns: list[str]) -> list[str]:
        apart = {name for role, name in self.single.items() if role != "time"}
        unused = (apart | set(cost_columns)) - self.keep | self.drop
        return [name for name in source.names if name not in unused]


def says_none(spec: DatasetSpec, role: str) -> bool:
    """Whether the user asks for no groups or no time, unless a column has that very name."""
    return role in ("group", "time") and str(getattr(spec, role) or "").casefold() == "none"


def expected_names(spec: DatasetSpec) -> list[str]:
    """The names that the keys lead us to expect in the header."""
    given = (getattr(spec, role) for role in _SINGLE if not says_none(spec, role))
    return [name for name in given if isinstance(name, str) and _position(name) is None]


def find_column(wanted: Any, key: str, source: Source) -> str:
    """A column by its name, or failing that by its position."""
    if isinstance(wanted, list | tuple | Mapping):
        raise CsoptError(f"{key} names one column; got {wanted!r}.")
    if (name := find_name(wanted, source.names)) is not None:
        return name
    position = _position(wanted)
    if position is not None and -len(source.names) <= position < len(source.names):
        return source.names[position]
    hint = (
        choices_hint(wanted, source.names)
        if source.named
        else f"It has no header, so give a position from 0 to {len(source.names) - 1}."
    )
    raise CsoptError(f"{key} is {str(wanted)!r}, but {source.path} has no such column. {hint}")


def find_columns(wanted: Any, key: str, source: Source) -> list[str]:
    if isinstance(wanted, str) and find_name(wanted, source.names) is None:
        wanted = [name.strip() for name in wanted.split(",") if name.strip()]
    elif not isinstance(wanted, list | tuple):
        wanted = [] if wanted is None else [wanted]
    return [find_column(name, key, source) for name in wanted]


def _position(wanted: Any) -> int | None:
    text = str(wanted)
    return int(text) if text.removeprefix("-").isdecimal() else None


def asked_columns(spec: RunSpec, source: Source) -> tuple[str | None, list[str]]:
    """The column of today's rule, and the columns of `report.by`, as the file names them."""
    rules = {key: getattr(spec.baseline, key) for key in ("decision", "score")}
    named = [
        find_column(name, f"baseline.{key}", source)
        for key, name in rules.items()
        if name is not None
    ]
    if named[1:]:
        raise CsoptError("Today's rule is given twice; keep baseline.decision or baseline.score.")
    return next(iter(named), None), find_columns(spec.report.by, "report.by", source)


def checked_meanings(spec: BaselineSpec) -> Mapping[str, Any]:
    if not isinstance(spec.meanings or {}, Mapping):
        raise CsoptError("baseline.meanings is a mapping, such as {approve:good,decline:bad}.")
    return spec.meanings or {}
