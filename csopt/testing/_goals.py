"""The contract of a `Measure`, as pytest tests."""

import pickle
from typing import Any

import numpy as np
import pytest

from csopt._base.math.costs import cheapest, zero_one
from csopt._decide.goals.goal import Forecast
from csopt._decide.goals.over_costs import CheckedMeasure, search_costs
from csopt.protocols import Array


class GoalContract:
    """Subclass as `TestMyMeasure`, with a fixture `goal` that returns an instance.

    Override the fixture `n_classes` if the measure serves only some numbers of classes.
    """

    @pytest.fixture(params=[2, 4])
    def n_classes(self, request: Any) -> int:
        return int(request.param)

    def test_has_a_title_and_can_reach_a_worker(self, goal: Any, n_classes: int) -> None:
        assert isinstance(goal.title, str)
        assert goal.title.strip()
        counts = _counts(n_classes)
        assert pickle.loads(pickle.dumps(goal))(counts) == goal(counts)

    def test_depends_on_the_matrix_alone_and_leaves_it(self, goal: Any, n_classes: int) -> None:
        counts = _counts(n_classes)
        first = goal(counts)
        assert np.array_equal(counts, _counts(n_classes))
        goal(counts[::-1].copy())
        assert goal(counts) == first

    def test_is_higher_for_no_mistakes_than_for_chance(self, goal: Any, n_classes: int) -> None:
        real, measure = _counts(n_classes).sum(axis=1), _checked(goal, n_classes)
        assert measure(np.diag(real)) > measure(np.outer(real, real) / real.sum())

    def test_is_finite_with_an_unused_decision_or_class(self, goal: Any, n_classes: int) -> None:
        counts, measure = _counts(n_classes), _checked(goal, n_classes)
        for only in np.eye(n_classes):
            assert np.isfinite(measure(np.outer(counts.sum(axis=1), only)))
            assert np.isfinite(measure(counts * (1 - only[:, None])))

    def test_a_gradient_matches_the_scores(self, goal: Any, n_classes: int) -> None:
        own, probed = (_checked(each, n_classes) for each in (goal, lambda counts: goal(counts)))
        counts = _counts(n_classes)
        assert own.implied_costs(counts) == pytest.approx(probed.implied_costs(counts), abs=0.02)

    def test_searched_costs_keep_up_with_the_likeliest_class(
        self, goal: Any, n_classes: int
    ) -> None:
        rng, measure = np.random.default_rng(0), _checked(goal, n_classes)
        proba = rng.dirichlet(1 / np.arange(1, n_classes + 1), 10_000)
        labels, even = rng.multinomial(1, proba).argmax(axis=1), zero_one(n_classes)
        found = search_costs(measure, Forecast(proba, labels, even, None)).costs
        truth = np.eye(n_classes)[labels].T
        searched, plain = (
            measure(truth @ np.eye(n_classes)[cheapest(proba, costs)]) for costs in (found, even)
        )
        assert searched >= plain - 0.02 * abs(plain)


def _counts(n_classes: int) -> Array:
    return np.random.default_rng(0).uniform(5, 40, (n_classes,) * 2) + 60 * np.eye(n_classes)


def _checked(goal: Any, n_classes: int) -> CheckedMeasure:
    return CheckedMeasure(type(goal).__name__, goal, tuple(range(n_classes)))
