"""The built-in feature step: prose, dates, arithmetic and categories."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from csopt._base.states import from_state, to_state
from csopt._features.formulas import Derived, derived_graph
from csopt._features.lookups import Lookup, lookups_graph
from csopt._features.prose import NgramScore, prose_graph
from csopt._features.selection import Selection
from csopt._features.view import columns_of, run_on_shown
from csopt._graph.nodes import Node, concat
from csopt._graph.tables import Columns
from csopt.protocols import Array, Feature, FeatureRequest

_GRAPHS: dict[Any, Any] = {Derived: derived_graph, Lookup: lookups_graph, NgramScore: prose_graph}
_MOST_DATES = 6
_MOST_COUNTED = 300
_FEWEST_ROWS = 50
# Before its cycle has come round, a part of a date only repeats the date.
_CYCLE_DAYS = {"hour": 1, "weekday": 7, "day": 60, "month": 366}
_MOST_PROSE_SECONDS, _MOST_SELECTION_SECONDS = 16.0, 2.0


@dataclass(frozen=True)
class Recipes:
    recipes: Sequence[Derived | Lookup | NgramScore]

    @property
    def features(self) -> list[Feature]:
        return [feature for recipe in self.recipes for feature in recipe.features]

    def transform(self, rows: pd.DataFrame) -> Array:
        return run_on_shown(rows, self.to_graph)

    def to_graph(self, columns: Columns) -> Node:
        """Recipes of one kind are worked out together, and then put in their order."""
        parts, owners = [columns[[]]], []
        for kind, graph in _GRAPHS.items():
            alike = {at: one for at, one in enumerate(self.recipes) if isinstance(one, kind)}
            parts += [graph(list(alike.values()), columns)] if alike else []
            owners += [at for at, one in alike.items() for _ in one.features]
        return concat(parts)[:, np.argsort(owners, kind="stable")]

    def state(self) -> dict[str, Any]:
        return to_state(self)


class Generated:
    """Scores of prose, parts of dates, and the ratios and crosses that a quick test favours."""

    def declines(self, rows: pd.DataFrame) -> str | None:
        return None if rows.shape[1] else "there is no column to make features from"

    def fit(self, request: FeatureRequest) -> tuple[Recipes, Array]:
        # Work is sized by the time allowed, in steps too coarse for the clock's jitter to matter.
        seconds = float(2 ** np.round(np.log2(max(request.deadline - time.monotonic(), 0.06))))
        rows = request.rows
        prose, dates = columns_of(rows, "str"), columns_of(rows, "datetime")
        with np.errstate(all="ignore"):
            recipes: list[Any] = list(_derived(rows, prose, dates[:_MOST_DATES]))
            plain = rows.shape[1] - len(prose) - len(dates)
            if np.count_nonzero(request.weights) >= _FEWEST_ROWS and (recipes or plain):
                allowed = min(seconds, _MOST_SELECTION_SECONDS)
                recipes += Selection(request, recipes, allowed).chosen()
            fitted = [recipe.fit(request) for recipe in recipes]
            each = min(seconds, _MOST_PROSE_SECONDS) / max(len(prose), 1)
            fitted += [NgramScore.fit(name, request, each) for name in prose]
            values = _side_by_side([values for _, values in fitted], len(rows))
        return Recipes([recipe for recipe, _ in fitted]), values

    def load(self, state: Mapping[str, Any]) -> Recipes:
        return from_state(Recipes, state)


def _derived(rows: pd.DataFrame, prose: list[str], dates: list[str]) -> Iterator[Derived]:
    """The features that need no test: they show a learner what it cannot see in the columns."""
    formulas = [Derived("days", (end, start)) for start, end in combinations(dates, 2)]
    for name in dates:
        days = (rows[name].max() - rows[name].min()) / pd.Timedelta(days=1)
        formulas += [Derived(part, (name,)) for part in _CYCLE_DAYS if days > _CYCLE_DAYS[part]]
    formulas += [Derived(count, (name,)) for name in prose for count in ("length", "digits")]
    sample = rows.iloc[:: len(rows) // 5_000 + 1] if len(rows) > 5_000 else rows
    if rows.shape[1] <= _MOST_COUNTED and len(gappy := sample.columns[sample.isna().any()]) > 2:
        formulas.append(Derived("missing", tuple(gappy)))
    return (f for f in formulas if pd.Series(f.transform(sample)).nunique() > 1)


def _side_by_side(blocks: list[Array], n_rows: int) -> Array:
    columns = [block if block.ndim == 2 else block[:, None] for block in blocks]
    return np.concatenate([np.empty((n_rows, 0)), *columns], axis=1, dtype=np.float32)
