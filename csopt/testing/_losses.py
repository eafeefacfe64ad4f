"""The contract of a `Loss`, as pytest tests."""

import pickle
from collections.abc import Iterator
from dataclasses import FrozenInstanceError, fields, replace
from typing import Any

import numpy as np
import pytest

from csopt._base.math.costs import cheapest, paid
from csopt._base.math.link import loss_scale, margin_curvature, margin_gradient, softmax, stages
from csopt.protocols import Array, Choice, Loss, Space

_N_ROWS = 40
COSTS = {
    "two classes": np.array([[0.0, 1.0], [5.0, 0.0]]),
    "three classes": np.array([[0.0, 1.0, 2.0], [6.0, 0.0, 1.0], [3.0, 2.0, 0.0]]),
    "extra decision": np.array([[0.0, 3.0, 0.6], [8.0, 0.0, 0.6]]),
    "profits": np.array([[-2.0, 0.0], [7.0, 0.0]]),
}
_ODD_COSTS = {
    "free false alarm": np.array([[0.0, 0.0], [5.0, 0.0]]),
    "useless decision": np.array([[0.0, 5.0, 5.0], [5.0, 0.0, 5.0]]),
    "nothing at stake": np.zeros((2, 2)),
}


def _each(costs: dict[str, Array]) -> pytest.MarkDecorator:
    return pytest.mark.parametrize("costs", costs.values(), ids=list(costs))


class LossContract:
    """Subclass as `TestMyLoss`, with a fixture `loss` that returns an instance."""

    def test_is_a_frozen_dataclass_with_defaults(self, loss: Any) -> None:
        type(loss)()
        assert isinstance(loss.uses_costs, bool)
        assert set(loss.space) <= {field.name for field in fields(loss)}
        assert pickle.loads(pickle.dumps(loss)) == loss
        with pytest.raises(FrozenInstanceError):
            loss.anything = 1

    def test_training_ends_on_the_loss_itself(self, loss: Loss) -> None:
        margins, labels = _rows(2)
        arguments = softmax(margins), labels, COSTS["two classes"]
        assert loss.at(1.0).value(*arguments) == pytest.approx(loss.value(*arguments))
        # A backend solves each stage in turn, so they must be few.
        assert len(stages(loss)) <= 16

    @_each(COSTS | _ODD_COSTS)
    def test_is_finite_even_when_saturated(self, loss: Any, costs: Array) -> None:
        margins, labels = _rows(len(costs))
        proba = softmax(margins * np.geomspace(0.01, 1000, _N_ROWS)[:, None])
        variants = [loss, *(replace(loss, **end) for end in ends_of(loss.space))]
        for stage in (stage for variant in variants for _, stage in stages(variant)):
            value, curvature = stage.value(proba, labels, costs), stage.curvature(proba, costs)
            assert value.shape == labels.shape
            assert curvature.shape == stage.gradient(proba, labels, costs).shape == proba.shape
            assert value.min() >= 0
            assert curvature.min() >= 0
            assert np.isfinite(value).all()
            assert np.isfinite(margin_gradient(stage, proba, labels, costs)).all()
            assert np.isfinite(margin_curvature(stage, proba, costs)).all()
            assert 0 < loss_scale(stage, labels, costs) < np.inf

    @_each(COSTS)
    def test_gradient_is_the_slope_of_the_value(self, loss: Loss, costs: Array) -> None:
        margins, labels = _rows(len(costs))
        slopes = [
            loss.value(softmax(margins + nudge), labels, costs)
            - loss.value(softmax(margins - nudge), labels, costs)
            for nudge in 1e-6 * np.eye(len(costs))
        ]
        gradient = margin_gradient(loss, softmax(margins), labels, costs)
        np.testing.assert_allclose(gradient, np.transpose(slopes) / 2e-6, rtol=1e-4, atol=1e-6)

    @_each(COSTS)
    def test_each_row_may_have_its_own_costs(self, loss: Loss, costs: Array) -> None:
        margins, labels = _rows(len(costs))
        proba = softmax(margins)
        by_row = costs * np.random.default_rng(0).uniform(0.2, 5, (_N_ROWS, *costs.shape))
        together = _terms(loss, proba, labels, by_row)
        apart = [_terms(loss, proba[[i]], labels[[i]], by_row[i]) for i in range(_N_ROWS)]
        np.testing.assert_allclose(together, np.concatenate(apart), rtol=1e-6, atol=1e-9)

    @_each(COSTS)
    def test_the_currency_does_not_matter(self, loss: Loss, costs: Array) -> None:
        margins, labels = _rows(len(costs))
        cents, thousands = (
            loss_scale(loss, labels, priced) * _terms(loss, softmax(margins), labels, priced)
            for priced in (costs * 100, costs / 1000)
        )
        np.testing.assert_allclose(cents, thousands, rtol=1e-5, atol=1e-8)

    def test_says_whether_it_uses_costs(self, loss: Loss) -> None:
        margins, labels = _rows(2)
        costs = COSTS["two classes"]
        one, other = (loss.value(softmax(margins), labels, given) for given in (costs, costs.T))
        assert loss.uses_costs == (not np.allclose(one, other))

    @pytest.mark.parametrize("share", [0.05, 0.3, 0.8])
    def test_its_minimum_leads_to_the_cheapest_decision(self, loss: Loss, share: float) -> None:
        costs = COSTS["two classes"]
        proba = softmax(np.outer(np.linspace(-8, 8, 801), [0, 1]))
        labels = np.array([0, 1])
        truth = np.array([1 - share, share])
        expected = truth @ [loss.value(proba, np.full(len(proba), j), costs) for j in labels]
        decision = cheapest(proba[[expected.argmin()]], costs).repeat(2)
        assert truth @ paid(labels, decision, costs) == pytest.approx((truth @ costs).min())

    def test_leaves_its_arguments_alone(self, loss: Loss) -> None:
        margins, labels = _rows(3)
        arguments = softmax(margins), labels, COSTS["three classes"].copy()
        for argument in arguments:
            argument.flags.writeable = False
        np.testing.assert_array_equal(_terms(loss, *arguments), _terms(loss, *arguments))


def ends_of(space: Space) -> Iterator[dict[str, Any]]:
    """Settings that each put one param at an end of its range."""
    for name, values in space.items():
        for value in values.options if isinstance(values, Choice) else (values.low, values.high):
            yield {name: value}


def _rows(n_classes: int) -> tuple[Array, Array]:
    random = np.random.default_rng(0)
    return random.normal(0, 1.5, (_N_ROWS, n_classes)), np.arange(_N_ROWS) % n_classes


def _terms(loss: Loss, proba: Array, labels: Array, costs: Array) -> Array:
    """All that a backend takes from a loss, side by side."""
    gradient = margin_gradient(loss, proba, labels, costs)
    curvature = margin_curvature(loss, proba, costs)
    return np.column_stack([loss.value(proba, labels, costs), gradient, curvature])
