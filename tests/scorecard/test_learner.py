from dataclasses import replace
from importlib.metadata import entry_points

import numpy as np
import pandas as pd
import pytest
from registered import Bregman, CrossEntropy
from sklearn.datasets import load_iris

from csopt._base.math.link import softmax
from csopt._learners.scorecard.solver import CardLoss
from csopt.protocols import FitRequest, Rows
from csopt.testing import BackendContract

Scorecard = entry_points(group="csopt.backends")["scorecard"].load()
COSTS = np.array([[0.0, 1.0], [3.0, 0.0]])


class TestScorecard(BackendContract):
    @pytest.fixture
    def backend(self):
        return Scorecard()


def fit(rows, monotone=None, **params):
    request = FitRequest(rows, Bregman(), Scorecard.defaults | params, monotone=monotone)
    return Scorecard().fit(request).model


def wavy(n_rows=800, seed=0):
    random = np.random.default_rng(seed)
    values = random.uniform(-3, 3, (n_rows, 3)).astype(np.float32)
    risk = 2 * np.sin(2 * values[:, 0]) + values[:, 0] - values[:, 1] + values[:, 2] ** 2 - 3
    values[::10, 0] = np.nan
    return Rows(pd.DataFrame(values), (risk > random.logistic(size=n_rows)).astype(int), COSTS)


@pytest.mark.parametrize("loss", [CrossEntropy(), Bregman(1.5), Bregman(40.0)], ids=repr)
def test_the_fast_objective_agrees_with_the_losss_own_methods(loss):
    random = np.random.default_rng(0)
    rows = Rows(None, np.arange(30) % 3, random.uniform(0, 5, (30, 3, 4)), random.uniform(size=30))
    targets, slopes = random.dirichlet(np.ones(3), 30), np.array([-1.0, 0.2, 0.8])
    plugin = type("Plugin", (type(loss),), {})(**vars(loss))
    first, second = random.normal(size=(2, 3, 30))
    fast, slow = (CardLoss(each, rows, targets) for each in (loss, plugin))
    np.testing.assert_allclose(fast.at(first, slopes)[1], slow.at(first, slopes)[1], atol=1e-9)
    rises = [each.at(first, slopes)[0] - each.at(second, slopes)[0] for each in (fast, slow)]
    assert rises[0] == pytest.approx(rises[1])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("direction", [1, -1])
def test_directions_hold_through_rounding_even_against_the_data(seed, direction):
    rows, grid = wavy(seed=seed), np.linspace(-4, 4, 400, dtype=np.float32)

    def steps(model, column):
        table = np.zeros((len(grid), 3), dtype=np.float32)
        table[:, column] = grid
        return direction * np.diff(model.margins(pd.DataFrame(table)) @ [-1, 1])

    free, bound = fit(rows), fit(rows, np.full(3, direction), max_points=3, conditions=12)
    assert min(steps(free, column).min() for column in range(3)) < 0
    assert min(steps(bound, column).min() for column in range(3)) == 0
    assert max(steps(bound, column).max() for column in range(3)) > 0


def test_it_follows_the_teacher_or_the_labels_as_asked():
    rows = wavy()
    rows = replace(rows, taught=softmax(np.outer(rows.features[1], [0, 1])))
    assert {each.column for each in fit(rows).conditions} == {1}
    assert {each.column for each in fit(rows, label_share=1.0).conditions} == {0, 1, 2}


def test_a_range_is_one_condition_unless_ranges_are_off():
    values = np.random.default_rng(0).integers(0, 30, 600).astype(np.float32)
    rows = Rows(pd.DataFrame(values), ((values >= 10) & (values < 20)).astype(int), COSTS)
    assert [(each.low, each.high) for each in fit(rows, conditions=1).conditions] == [(10, 20)]
    sides = fit(rows, conditions=2, ranges=False).conditions
    assert {(each.low, each.high) for each in sides} == {(-np.inf, 10), (20, np.inf)}


def test_rounding_keeps_a_condition_that_parts_one_class_cleanly():
    X, labels = load_iris(return_X_y=True)
    rows = Rows(pd.DataFrame(X, dtype=np.float32), labels, 1 - np.eye(3))
    assert (fit(rows).margins(rows.features).argmax(axis=1) == labels).mean() > 0.94


def test_a_sample_of_many_rows_keeps_a_rare_class_at_its_rate():
    random = np.random.default_rng(0)
    features = pd.DataFrame(random.integers(2, size=(30_000, 400), dtype=np.int8), dtype=np.float32)
    labels = (random.random(30_000) < 0.002 + 0.02 * features[7]).to_numpy().astype(int)
    model = fit(Rows(features, labels, 30 ** np.array([[0], [1]]) * COSTS), conditions=1)
    assert model.conditions[0].column == 7
    assert softmax(model.margins(features))[:, 1].mean() == pytest.approx(labels.mean(), rel=0.15)
