"""Which columns the best trial's decisions lean on."""

import numpy as np
import pandas as pd

from csopt._goals import Forecast
from csopt._math import smoothed_cost
from csopt._model import Component
from csopt._tuning.final import Final
from csopt._tuning.search import Search
from csopt.protocols import Array

_MOST_ROWS = 1_500
_MOST_CELLS = 2_000_000
_MOST_COLUMNS = 300


def feature_importances(search: Search, final: Final, costs: Array | None) -> dict[str, float]:
    """How much the smoothed cost of the first fold's validation rows rises when a column is
    shuffled. Empty for sparse or very wide data, where that would take longer than the search.
    """
    data = search.folds.data
    n_columns = data.features.shape[1]
    if not isinstance(data.features, pd.DataFrame) or n_columns > _MOST_COLUMNS:
        return {}
    rng = np.random.default_rng(search.plan.seed)
    rows = rng.permutation(search.folds.splits.pairs[0][1])
    rows = rows[: min(_MOST_ROWS, max(_MOST_CELLS // n_columns**2, 100))]
    held = data.take(rows)
    costs = held.costs if costs is None else costs
    trial = search.model_of(final.best).component
    model = Component(trial.members[:1], trial.calibrator)

    # One table holds the rows as they are, then once more for each shuffled column.
    picks = np.tile(np.arange(len(rows)), (n_columns, n_columns + 1, 1))
    picks[np.arange(n_columns), np.arange(n_columns) + 1] = rng.permutation(len(rows))
    table = pd.DataFrame(
        {
            name: held.features[name].array[picks[at].ravel()]
            for at, name in enumerate(held.features)
        }
    )

    def cost(proba: Array) -> float:
        if search.job.aim.limits:
            return search.job.aim.criterion(Forecast(proba, held.labels, costs, held.weights))
        return smoothed_cost(proba, held.labels, costs, held.weights)

    intact, *shuffled = map(cost, np.split(model.proba(table), n_columns + 1))
    rises = {str(name): value - intact for name, value in zip(table, shuffled, strict=True)}
    return dict(sorted(rises.items(), key=lambda item: -item[1]))
