"""Which columns, and which of the features made from them, the final model leans on."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from csopt._base.math.smoothing import smoothed_cost
from csopt._decide.goals.goal import Forecast
from csopt._features.extended import Extended
from csopt._search.final import Final
from csopt._search.search import Search
from csopt.protocols import Array

_MOST_ROWS = 1_500
_MOST_CELLS = 2_000_000
_MOST_COLUMNS = 300


def feature_importances(
    search: Search, final: Final, costs: Array | None
) -> dict[str, dict[str, float]]:
    """How much the blend's smoothed cost rises on the last fold's validation rows, when a column
    or a generated feature is shuffled. Empty for sparse or very wide data, where that would take
    longer than the search.
    """
    data = search.folds.data
    if not isinstance(data.features, pd.DataFrame) or data.features.shape[1] > _MOST_COLUMNS:
        return {}
    trials = [search.model_of(record).component for record, _ in final.parts]
    parts = tuple(replace(trial, members=trial.members[-1:]) for trial in trials)
    model = replace(final.predictor, components=parts)
    encoders = [member.encoder for member in model.members]
    steps = {e.step.key: e.step for e in encoders if isinstance(e, Extended)}
    rng = np.random.default_rng(search.plan.seed)
    rows = rng.permutation(search.folds.splits.pairs[-1][1])
    n_rows = _MOST_CELLS // (data.features.shape[1] * max(data.features.shape[1], 10 * len(parts)))
    held = data.take(rows[: min(_MOST_ROWS, max(n_rows, 100))])
    costs, order = held.costs if costs is None else costs, rng.permutation(len(held))

    def cost(proba: Array) -> float:
        if search.job.limited_goal.limits:
            return search.job.limited_goal.criterion(
                Forecast(proba, held.labels, costs, held.weights)
            )
        return smoothed_cost(proba, held.labels, costs, held.weights)

    def rises(
        names: Sequence[str], proba: Callable[[Callable[[str], Array]], Array]
    ) -> dict[str, float]:
        """One table holds the rows as they are, then once more for each shuffled name."""

        def picks(name: str) -> Array:
            return np.concatenate([order if n == name else np.sort(order) for n in [None, *names]])

        intact, *shuffled = map(cost, np.split(proba(picks), len(names) + 1))
        found = {str(name): value - intact for name, value in zip(names, shuffled, strict=True)}
        return dict(sorted(found.items(), key=lambda item: -item[1]))

    def by_column(picks: Callable[[str], Array]) -> Array:
        table = {name: cells.array[picks(name)] for name, cells in held.features.items()}
        return model.proba(pd.DataFrame(table))

    def by_feature(picks: Callable[[str], Array]) -> Array:
        added = {}
        for key, step in steps.items():
            columns = zip(step.values(held.features).T, step.maker.features, strict=True)
            added[key] = np.column_stack([values[picks(each.name)] for values, each in columns])
        return model.proba_given(held.features.iloc[picks("")], added)

    made = dict.fromkeys(f.name for each in steps.values() for f in each.maker.features)
    return {
        "features": rises(list(held.features), by_column),
        "generated": rises(list(made), by_feature) if made else {},
    }
