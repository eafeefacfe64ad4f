"""Each learner's margins, from the columns through its encoder."""

import json
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from csopt._export.columns import Columns, threshold
from csopt._export.graph import Node, Split, Value, call, clip, total, where
from csopt._features.encoder import Encoder
from csopt._learners.scorecard.model import Condition, OneOf, ScorecardModel, as_feature
from csopt.protocols import Array, Model

LARGEST_SCORE = 1e4


def margins_of(backend: str, model: Model, encoder: Encoder, columns: Columns) -> list[Value]:
    """One for each class. Of two classes, the first has the margin 0."""
    return EXPORTED[backend](model.arrays(), encoder, columns)


def _relative(weights: Array) -> Array:
    return weights - weights[..., :1] if weights.shape[-1] == 2 else weights


def _scorecard(arrays: Any, _: Encoder, columns: Columns) -> list[Value]:
    card = ScorecardModel.from_arrays(arrays)
    points = total(
        _points(condition, float(each), columns)
        for condition, each in zip(card.conditions, card.points, strict=True)
    )
    lines = _relative(np.array([card.slopes, card.intercepts])).T.tolist()
    return [points * slope + intercept for slope, intercept in lines]


def _points(condition: Condition, points: float, columns: Columns) -> Value:
    value = columns.feature(condition.column)
    if isinstance(condition, OneOf):
        codes = np.arange(-1, max(condition.codes, default=0) + 2)
        return call("pick", value, data=(points * condition.holds(codes)).tolist())
    ends = np.array([condition.low, condition.high])
    low, high = as_feature(ends, condition.origin, condition.scale).tolist()
    earned = points if low < high else 0.0
    if earned and high < math.inf:
        earned = where(value < threshold(high), earned, 0.0)
    if earned and low > -math.inf:
        earned = where(value >= threshold(low), earned, 0.0)
    return where(call("missing", value), points * condition.missing, earned)


def _linear(arrays: Any, encoder: Encoder, columns: Columns) -> list[Value]:
    weights = _relative(arrays["weights"]).T
    return [total([*_terms(each[:-1], encoder, columns), each[-1]]) for each in weights]


def _svm(arrays: Any, encoder: Encoder, columns: Columns) -> list[Value]:
    return _linear({"weights": np.vstack([arrays["slopes"], arrays["biases"]])}, encoder, columns)


def _terms(slopes: Array, encoder: Encoder, columns: Columns) -> Iterator[Value]:
    """One term for each column, so that no encoded column needs a place of its own."""
    rest = iter(slopes.tolist())
    for at, scaling in zip(encoder.numbers, encoder.scaling.tolist(), strict=True):
        median, width, mean, deviation = scaling
        centre, spread, slope = median + mean * width, width * deviation, next(rest)
        if width < math.inf:
            filled = call("filled", columns.feature(at), median) - centre
            yield clip(filled, -LARGEST_SCORE * spread, LARGEST_SCORE * spread) * (slope / spread)
    for at in encoder.numbers[encoder.gappy]:
        if slope := next(rest):
            yield where(call("missing", columns.feature(at)), slope, 0.0)
    for text in encoder.texts:
        frequent, rates = text["frequent"], text["rates"]
        by_code = np.zeros(max(len(rates), frequent.max(initial=0) + 2))
        by_code[frequent] = [next(rest) for _ in frequent]
        by_code[: len(rates)] += rates @ np.array([next(rest) for _ in rates.T])
        if by_code.any():
            yield call("pick", columns.feature(text["column"]), data=by_code.tolist())


def _xgboost(arrays: Any, encoder: Encoder, columns: Columns) -> list[Value]:
    import xgboost

    booster = xgboost.Booster(model_file=bytearray(arrays["ubjson"].tobytes()))
    learner = json.loads(booster.save_raw("json"))["learner"]
    stored, params = learner["gradient_booster"]["model"], learner["learner_model_param"]
    n_margins, bases = int(params["num_class"]) or 1, np.array(json.loads(params["base_score"]))
    bases = np.broadcast_to(np.log(bases / (1 - bases)) if n_margins == 1 else bases, n_margins)
    encoded, indicators = list(_encoded(encoder, columns)), set(arrays["indicators"].tolist())
    margins: list[Value] = [0.0] * (n_margins == 1)
    for label, base in enumerate(bases.tolist()):
        arguments: dict[Node, int] = {}
        trees = [
            _tree(tree, encoded, indicators, arguments)
            for tree, group in zip(stored["trees"], stored["tree_info"], strict=True)
            if group == label
        ]
        base += sum(tree for tree in trees if not isinstance(tree, Split))
        grown = [tree for tree in trees if isinstance(tree, Split)]
        margins.append(call("trees", *arguments, data=grown) + base if grown else base)
    return margins


def _encoded(encoder: Encoder, columns: Columns) -> Iterator[tuple[Node, int | None]]:
    """Each column that trees see: a value and, for an indicator, the code that it marks."""
    yield from ((columns.feature(at), None) for at in encoder.numbers)
    for text in encoder.texts:
        codes = columns.feature(text["column"])
        yield from ((codes, code) for code in text["frequent"].tolist())
        yield from ((call("pick", codes, data=each), None) for each in text["rates"].T.tolist())


def _tree(
    tree: Any, encoded: list[Any], indicators: set[int], arguments: dict[Node, int]
) -> Split | float:
    def branch(at: int) -> Split | float:
        value, column = tree["split_conditions"][at], tree["split_indices"][at]
        if tree["left_children"][at] < 0:
            return value
        left, right = branch(tree["left_children"][at]), branch(tree["right_children"][at])
        node, code = encoded[column]
        argument, missing_left = (
            arguments.setdefault(node, len(arguments)),
            tree["default_left"][at],
        )
        if code is None and column not in indicators:
            return Split(argument, "<", threshold(value), left, right, bool(missing_left))
        # XGBoost sees the zeros of `indicators` as missing values.
        zero = left if (missing_left if column in indicators else value > 0) else right
        one = left if value > 1 else right
        if code is None:
            return Split(argument, "<", 0.5, zero, one, True)
        return Split(argument, "=", code, one, zero)

    return branch(0)


EXPORTED: dict[str, Callable[[Any, Encoder, Columns], list[Value]]] = {
    "scorecard": _scorecard,
    "linear": _linear,
    "xgboost": _xgboost,
    "svm": _svm,
}
