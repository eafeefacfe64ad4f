"""The user's own reason codes, and the columns that may never be named."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from csopt._base.errors import CsoptError, choices_hint, listing
from csopt._base.notes import Notes
from csopt._base.spec import ReasonsSpec
from csopt._data.io.cells import as_text, find_name, name_key, tidy
from csopt._data.io.layout import Hints
from csopt._data.io.read import read_rows
from csopt._data.table.schema import Schema
from csopt.protocols import Array

_HEADER = ("column", "code", "text")
_MOST_ROWS = 1_000
_USUAL_COUNT = 4
"""A notice of refusal in the United States seldom gives more."""


class Reason(NamedTuple):
    column: str
    code: str
    text: str


EXPLORED = Reason("(explored)", "", "Chosen at random, to learn the outcome")


@dataclass(frozen=True)
class ReasonCodes:
    table: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """A code and a text, by the name of a feature."""
    excluded: Sequence[str] = ()

    def overlaid(self, spec: ReasonsSpec, schema: Schema) -> Self:
        """With each key that is given in its place."""
        table = self.table if spec.codes is None else _table(spec.codes, schema)
        excluded = self.excluded if spec.exclude is None else _excluded(spec.exclude, schema)
        return replace(self, table=table, excluded=excluded)

    def count(self, asked: int | None) -> int:
        """How many reasons to give."""
        return _USUAL_COUNT * bool(self.table) if asked is None else asked

    def group_of(self, name: str, position: int) -> str | int:
        """Columns that share a code are one reason. A column without a code stands alone."""
        return self.table[name][0] if name in self.table else position

    def fields(self, rank: int) -> dict[str, str]:
        """The output columns of one reason, each with its field of `Reason`."""
        code = {f"reason_{rank}_code": "code"} if self.table else {}
        return {f"reason_{rank}": "column", **code, f"reason_{rank}_text": "text"}


def nameable(schema: Schema, codes: ReasonCodes) -> Array:
    """For each feature, whether it may be a reason. A summary names its column too."""
    # Nobody can apply on another day of the past.
    barred = {*codes.excluded, schema.roles.get("time")}
    for summary in schema.history.summaries if schema.history else ():
        if summary.value and {summary.value.column, summary.value.since} & set(codes.excluded):
            barred.add(summary.name)
    return np.array([name not in barred for name in schema.columns])


def _excluded(given: Any, schema: Schema) -> list[str]:
    known, found = list(dict.fromkeys([*schema.columns, *schema.file_columns])), []
    for name in [given] if np.isscalar(given) else given:
        if (column := find_name(name, known)) is None:
            raise CsoptError(
                f"reasons.exclude names {str(name)!r}, which is not a column. "
                f"{choices_hint(name, known)}"
            )
        found.append(column)
    return found


def _table(source: Any, schema: Schema) -> dict[str, Sequence[str]]:
    """A row for a column that this model lacks is passed over, so one table can serve many."""
    table: dict[str, Sequence[str]] = {}
    listed = list(_reasons_in(source))
    for name, code, text in listed:
        if not (name and code and text):
            raise CsoptError(
                f"Each row of reasons.codes needs a column, a code and a text, but one has only "
                f"{listing(filter(None, (name, code, text)))}. Fill it in."
            )
        column = find_name(name, schema.columns)
        if column and table.setdefault(column, [code, text]) != [code, text]:
            raise CsoptError(f"reasons.codes has two different rows for {column!r}; keep one.")
    if not table:
        raise CsoptError(
            f"reasons.codes names none of the model's columns, which are {listing(schema.columns)}."
            f" It has {listing(row.column for row in listed) or 'no rows'}."
        )
    return table


def _reasons_in(source: Any) -> Iterator[Reason]:
    if isinstance(source, pd.DataFrame):
        rows = [list(map(str, source)), *source.map(as_text).to_numpy().tolist()]
    elif isinstance(source, str | os.PathLike):
        rows = read_rows(os.fspath(source), Hints(names=_HEADER), Notes())[0]
    else:
        raise CsoptError(f"reasons.codes is a file or a data frame; got {source!r:.80}.")
    keys = [list(map(name_key, row)) for row in rows]
    top = next((at for at, row in enumerate(keys) if set(_HEADER) <= set(row)), None)
    if top is None:
        raise CsoptError(
            f"reasons.codes needs a header with {listing(_HEADER)}, but it begins with "
            f"{listing(next(iter(rows), ()))}."
        )
    if len(rows) > top + 1 + _MOST_ROWS:
        raise CsoptError(f"reasons.codes may have {_MOST_ROWS:,} rows. Keep this model's columns.")
    places, width = [keys[top].index(name) for name in _HEADER], len(keys[top])
    for row in rows[top + 1 :]:
        if any(map(tidy, row[width:])):
            raise CsoptError(
                f"In reasons.codes, the row of {row[places[0]]!r} has more cells than the header. "
                "Put quotes around a text that holds the separator."
            )
        cells = [tidy(cell) for cell in (*row, *[""] * width)]
        if any(cells):
            yield Reason(*(cells[at] for at in places))
