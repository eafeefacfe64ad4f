"""The columns that only the evidence reads: today's rule, and those to slice by."""

from collections.abc import Mapping
from typing import Any

from csopt._base.errors import CsoptError
from csopt._base.spec import BaselineSpec, RunSpec
from csopt._data.io.source import Source
from csopt._data.table.roles import find_column, find_columns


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
