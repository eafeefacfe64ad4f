"""Costs known only afterwards give way to their expectations (Zadrozny and Elkan, 2001)."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from csopt._base.matrices import take_rows
from csopt._base.registry import component
from csopt._data.loading.training import TrainingData
from csopt._data.table.dataset import Dataset
from csopt._data.table.formula import CostFormula
from csopt._features.encoder import Encoder
from csopt._features.view import calendar_of, inner_splits
from csopt._model.predictor import Expectation, Member
from csopt.protocols import Array

_MOST_ROWS, _FEWEST_FOR_TREES, _WIDEST_FOR_RIDGE = 50_000, 100, 2_000
_PENALTIES = (np.inf, 1e3, 1e2, 10.0, 1.0, 0.01)
_ROUNDS = (10, 20, 40, 80, 160)
_TREES = {"objective": "binary:logistic", "base_score": 0.5, "max_depth": 3, "eta": 0.1}
_TREES |= {"min_child_weight": 10, "nthread": 1}
_PERIOD_STARTS, _FEWEST_IN_THE_PAST = (0.125, 0.25, 0.5, 0.75), 10

_Learn = Callable[[Dataset, Array], tuple[Expectation, Array]]
_Fit = Callable[[Array, Array, Array], list[dict[str, Array]]]
"""From features, amounts and weights to stored models, from the stiffest to the most supple."""


def with_expected_costs(data: TrainingData, seed: int) -> TrainingData:
    """Each row's costs then come from models that saw neither its amounts nor its label."""
    if not (wanted := data.costs.unknowns()):
        return data
    rows, read = data.rows, partial(data.schema.numbers, data.rows.beside)
    models, expected = {}, {}
    with threadpool_limits(1):
        for label, part in wanted:
            amounts = read(CostFormula(part), needed=rows.labels == label)
            learn = partial(_learn, label=label, seed=seed, calendar=calendar_of(data.schema))
            models[label, part], held = learn(rows, amounts)
            if rows.times is not None:
                held = _from_the_past(rows, label, amounts, learn)
            expected[label, part] = held
    costs = data.costs.bind(len(rows), read, expected=expected)
    return replace(data, rows=replace(rows, costs=costs), expectations=models)


def _from_the_past(rows: Dataset, label: int, amounts: Array, learn: _Learn) -> Array:
    """Period by period, from earlier rows alone. The first has only its own other rows."""
    assert rows.times is not None
    own = np.sort(rows.times[rows.labels == label])
    enough = own[min(_FEWEST_IN_THE_PAST, len(own) - 1)]
    starts = np.unique(np.quantile(rows.times, _PERIOD_STARTS, method="higher"))
    periods = np.searchsorted(starts[starts > enough], rows.times, side="right")
    held = np.empty(len(amounts))
    for period in np.unique(periods):
        now, past = np.flatnonzero(periods == period), periods < period
        if not period:
            held[now] = learn(replace(rows.take(now), times=None), amounts[now])[1]
            continue
        if rows.groups is not None:
            apart = past & ~np.isin(rows.groups, rows.groups[now])
            past = apart if (rows.labels[apart] == label).sum() > _FEWEST_IN_THE_PAST else past
        model, _ = learn(rows.take(np.flatnonzero(past)), amounts[past])
        held[now] = model.of(take_rows(rows.features, now))
    return held


def _learn(
    rows: Dataset, amounts: Array, *, label: int, seed: int, calendar: list[int]
) -> tuple[Expectation, Array]:
    """The model that errs least out of fold, refitted, and what its folds expect of their rows."""
    # With times, the latest period is the best guide to the next.
    splits = inner_splits(rows, seed)[slice(None) if rows.times is None else slice(-1, None)]
    own = np.flatnonzero(rows.labels == label)
    own = own[:: len(own) // _MOST_ROWS + 1]
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights / rows.weights.mean()
    mean, spread = np.average(amounts[own], weights=weights[own] + 1e-12), amounts[own].std() or 1.0
    least, most = rounded_down(amounts[own].min()), rounded_up(amounts[own].max())
    scale = [float(x) for x in (mean, spread, least, most)]
    scores, tried = (amounts - mean) / spread, []
    fitters: dict[str, _Fit] = {"linear": _ridge}
    fitters |= {"xgboost": _boosted} if len(own) >= _FEWEST_FOR_TREES else {}
    for name, fit in fitters.items():
        backend = component("backend", name)()
        # Rows with large amounts stand in for a class, so that categories of many values tell.
        large = (scores[own] > 0).astype(int)
        encoder, matrix = Encoder.fit_transform(
            backend.encoding,
            rows.features,
            own,
            large,
            splits=inner_splits(rows, seed, own),
            calendar=calendar,
        )
        folds, errors = [], np.zeros(1)
        for train, _ in splits:
            seen = np.isin(own, train)
            stored = fit(matrix[seen], scores[own[seen]], weights[own[seen]])
            folds.append([backend.load(arrays) for arrays in stored])
            if not seen.all():
                guesses = np.array([model.margins(matrix[~seen])[:, 1] for model in folds[-1]])
                errors = errors + (guesses - scores[own[~seen]]) ** 2 @ weights[own[~seen]]
        tried.append((errors.min(), int(errors.argmin()), name, encoder, matrix, folds))
    _, best, name, encoder, matrix, folds = min(tried, key=lambda entry: entry[0])
    stored = fitters[name](matrix, scores[own], weights[own])
    member = Member(name, encoder, component("backend", name)().load(stored[best]), np.zeros(2))
    expectation, held = Expectation(member, *scale), np.zeros(len(rows))
    for models, (_, valid) in zip(folds, splits, strict=True):
        held[valid] = models[best].margins(encoder.transform(rows.features, valid))[:, 1]
    return expectation, expectation.amounts(held)


def _ridge(features: Array, scores: Array, weights: Array) -> list[dict[str, Array]]:
    total = weights.sum() or 1.0
    centre, mean = weights @ features / total, weights @ scores / total
    root = np.sqrt(weights)
    design = (features - centre)[:, :_WIDEST_FOR_RIDGE] * root[:, None]
    values, vectors = np.linalg.eigh(design.T @ design)
    projected, models = vectors.T @ (design.T @ ((scores - mean) * root)), []
    for penalty in _PENALTIES:
        solved = np.zeros((len(centre) + 1, 2))
        solved[: len(values), 1] = vectors @ (projected / (values + penalty))
        solved[-1, 1] = mean - centre @ solved[:-1, 1]
        models.append({"weights": solved})
    return models


def _boosted(features: Array, scores: Array, weights: Array) -> list[dict[str, Array]]:
    import xgboost as xgb

    def squared_error(margins: Array, _: Any) -> tuple[Array, Array]:
        return (margins - scores) * weights, weights

    booster = xgb.train(_TREES, xgb.DMatrix(features, nthread=1), _ROUNDS[-1], obj=squared_error)
    layout = {"sparse": np.array(False), "indicators": np.empty(0, np.int64)}
    return [layout | {"ubjson": np.frombuffer(booster[:n].save_raw(), np.uint8)} for n in _ROUNDS]


def rounded_down(values: Any, digits: int = 2) -> Any:
    """The greatest numbers of so many significant digits that do not exceed `values`."""
    values = np.asarray(values, dtype=float)
    sizes = np.where(values == 0, 1.0, abs(values))
    step = 10.0 ** (np.floor(np.log10(sizes)) + 1 - digits)
    return np.minimum(np.floor(np.round(values / step, 6)) * step, values)


def rounded_up(values: Any, digits: int = 2) -> Any:
    return 0.0 - rounded_down(np.negative(values), digits)
