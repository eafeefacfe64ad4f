from dataclasses import dataclass

import numpy as np
import pytest
from registered import Bregman, CrossEntropy

from csopt._base.math.link import loss_scale
from csopt._learners.derivatives import LONGEST_STEP, Derivatives, probabilities, reference


@dataclass(frozen=True)
class Foreign(Bregman):
    """Stands for a plugin's loss: no fast kernel knows it."""


@dataclass(frozen=True)
class Broken(Bregman):
    def gradient(self, proba, labels, costs):
        return np.full_like(proba, np.nan)


def problem(n_rows, shape, per_row, log_odds, spread=3.0):
    rng = np.random.default_rng(0)
    costs = rng.uniform(1, 9, (n_rows, *shape) if per_row else shape) * (1 - np.eye(*shape)) - 2
    costs[..., shape[0] :] /= 4
    margins = rng.normal(0, spread, n_rows if log_odds else (n_rows, shape[0]))
    return margins.astype(np.float32), rng.integers(shape[0], size=n_rows), costs


LAYOUTS = pytest.mark.parametrize(
    ("n_rows", "shape", "per_row", "log_odds"),
    [
        (300, (2, 2), False, True),
        (21_000, (2, 2), False, True),
        (17_000, (2, 2), True, True),
        (300, (2, 3), False, True),
        (300, (2, 3), True, True),
        (300, (2, 2), False, False),
        (9_000, (4, 4), False, False),
        (11_000, (3, 4), True, False),
        (50_001, (2, 2), True, True),
        (50_001, (3, 3), False, False),
        (50_001, (3, 4), True, False),
    ],
)


@LAYOUTS
@pytest.mark.parametrize(
    "loss", [CrossEntropy(), Bregman(1.1), Bregman(2), Bregman(64), Foreign(8)], ids=repr
)
def test_every_path_matches_the_reference(loss, n_rows, shape, per_row, log_odds):
    margins, labels, costs = problem(n_rows, shape, per_row, log_odds)
    weights = np.random.default_rng(1).uniform(0, 2, n_rows)
    scale = loss_scale(loss, labels, costs)
    found = Derivatives(
        loss, labels, costs, weights, scale=scale, anchor=0.5, damping=2.0, log_odds=log_odds
    )(margins)
    gradient, hessian = scale * np.array(reference(loss, margins, labels, costs)) + 0.5 * np.array(
        reference(CrossEntropy(), margins, labels, costs)
    )
    hessian = np.maximum(2 * hessian, np.abs(gradient) / LONGEST_STEP)
    # The table's nearest point is furthest off where the loss is sharp.
    is_tabulated = log_odds and not per_row and (n_rows > 20_000 or shape == (2, 3))
    error = 1e-2 if is_tabulated else 2e-3
    for fast, slow in zip(found, (gradient, hessian), strict=True):
        np.testing.assert_allclose(fast.T, slow.T * weights, rtol=error, atol=5e-4)


@pytest.mark.parametrize("log_odds", [True, False])
def test_the_reference_is_the_slope_of_the_loss(log_odds):
    margins, labels, costs = problem(20, (2, 3), True, log_odds, spread=1)
    loss, step = Bregman(4), 1e-6 if log_odds else np.array([0, 1e-6])
    above, below = (
        loss.value(probabilities(margins.astype(float) + sign * step), labels, costs)
        for sign in (1, -1)
    )
    gradient = reference(loss, margins, labels, costs)[0].reshape(20, -1)[:, -1]
    np.testing.assert_allclose(gradient, (above - below) / 2e-6, atol=1e-6)


@LAYOUTS
@pytest.mark.parametrize(("R", "unit"), [(1.001, 1e-30), (1000, 1e30)])
@pytest.mark.filterwarnings("error")
def test_extremes_give_finite_steps(R, unit, n_rows, shape, per_row, log_odds):
    margins, labels, costs = problem(n_rows, shape, per_row, log_odds, spread=200)
    costs[..., 1] = costs.max()
    if per_row:
        costs[::7] = 0
    costs, loss = costs * unit, Bregman(R)
    scale = loss_scale(loss, labels, costs)
    gradient, hessian = Derivatives(loss, labels, costs, scale=scale, log_odds=log_odds)(margins)
    assert np.isfinite(hessian).all()
    assert (hessian > 0).all()
    assert (np.abs(gradient / hessian) <= LONGEST_STEP * 1.001).all()


@pytest.mark.parametrize("log_odds", [True, False])
def test_a_nan_gradient_is_an_error(log_odds):
    margins, labels, costs = problem(10, (2, 2), False, log_odds)
    with pytest.raises(FloatingPointError, match="Broken"):
        Derivatives(Broken(), labels, costs, log_odds=log_odds)(margins)


@pytest.mark.parametrize("loss", [CrossEntropy(), Bregman(16), Foreign(8)], ids=repr)
@pytest.mark.parametrize(
    ("shape", "per_row", "log_odds"),
    [((2, 2), False, True), ((2, 2), True, True), ((2, 3), True, True), ((3, 4), True, False)],
)
def test_a_teachers_probabilities_mix_the_gradients_of_the_labels(loss, shape, per_row, log_odds):
    margins, _, costs = problem(300, shape, per_row, log_odds)
    taught = np.random.default_rng(1).dirichlet(np.ones(shape[0]), 300)

    def gradient(labels):
        return Derivatives(loss, labels, costs, anchor=0.5, log_odds=log_odds)(margins)[0].T

    mixed = sum(share * gradient(np.full(300, label)) for label, share in enumerate(taught.T))
    np.testing.assert_allclose(gradient(taught), mixed, rtol=5e-3, atol=2e-3)
