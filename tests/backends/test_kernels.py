"""The compiled loops against the NumPy reference."""

import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from learner_problems import MISS_5, THREE_CLASSES, clouds
from registered import Bregman, CrossEntropy
from scipy import sparse

from csopt._base.math.link import loss_scale, margin_gradient, softmax
from csopt._learners import network_training
from csopt._learners.margin_loss import MarginLoss
from csopt._learners.network_model import NetworkModel
from csopt.protocols import Rows

LOSSES = [CrossEntropy(), Bregman(R=1.001), Bregman(R=2), Bregman(R=40), Bregman(R=1000)]


@pytest.mark.parametrize("loss", LOSSES, ids=str)
@given(
    shape=st.sampled_from([(2, 2), (2, 3), (3, 3), (5, 6), (30, 2, 2), (30, 3, 4)]),
    spread=st.sampled_from([0.1, 2.0, 30.0, 1e4]),
    seed=st.integers(0, 10_000),
)
def test_value_and_gradient_match_the_reference(loss, shape, spread, seed):
    random = np.random.default_rng(seed)
    # Few distinct prices make ties, useless decisions and rows with nothing at stake.
    costs = random.choice([-1.0, 0.0, 0.0, 3.0], shape)
    labels, weights = random.integers(shape[-2], size=30), random.uniform(0, 2, 30)
    margins = random.normal(0, spread, (30, shape[-2])).astype(np.float32)
    value, gradient = MarginLoss(loss, Rows(None, labels, costs, weights)).summed(margins)

    proba = softmax(margins.astype(float))
    weights = weights * loss_scale(loss, labels, costs, weights)
    noise = 1e-6 * weights.sum()
    assert value == pytest.approx(weights @ loss.value(proba, labels, costs), rel=1e-5, abs=noise)
    expected = weights[:, None] * margin_gradient(loss, proba, labels, costs)
    np.testing.assert_allclose(gradient, expected, rtol=1e-3, atol=noise)


def network(n_classes, units, widths):
    random = np.random.default_rng(0)
    priors = np.arange(1, n_classes + 1) / sum(range(n_classes + 1))
    return NetworkModel.initial(priors, units, [7, *widths], 7.0, random)


def flat(model):
    return np.concatenate([layer.ravel() for layer in model.layers])


@pytest.mark.parametrize("as_sparse", [False, True], ids=["dense", "sparse"])
@pytest.mark.parametrize("loss", [CrossEntropy(), Bregman(R=6)], ids=["log", "bregman"])
@pytest.mark.parametrize("costs", [MISS_5, THREE_CLASSES], ids=["binary", "multiclass"])
@pytest.mark.parametrize(("units", "widths"), [(1, []), (3, []), (1, [9]), (2, [9, 9])])
def test_sgd_matches_numpy_step_for_step(monkeypatch, units, widths, costs, loss, as_sparse):
    monkeypatch.setattr(network_training, "BATCH_ROWS", 1)
    monkeypatch.setattr(network_training, "LEAST_ERROR", 1e-12)
    rows = clouds(40, costs / costs.max(), n_columns=7)
    features = rows.features * (rows.features > -0.5)
    features[3] *= 50  # Its step is cut short.
    features = network_training.readable(sparse.csr_matrix(features) if as_sparse else features)
    fast, slow = (network(len(costs), units, widths) for _ in range(2))
    bound, order = MarginLoss(loss, rows), np.arange(40)[::-1]
    rates, paces = np.linspace(0.3, 0.05, 40), np.linspace(1, 0.5, len(widths) + 1)
    network_training.descend(fast, bound, features, order, rates, paces)
    bound.is_compiled = False
    network_training.descend(slow, bound, features, order, rates, paces)
    assert np.abs(flat(fast) - flat(network(len(costs), units, widths))).max() > 0.01
    np.testing.assert_allclose(flat(fast), flat(slow), atol=2e-4)


@pytest.mark.parametrize("least_error", [1e-12, 0.7], ids=["every row", "pooled"])
def test_small_steps_follow_the_slope_of_the_loss(monkeypatch, least_error):
    monkeypatch.setattr(network_training, "LEAST_ERROR", least_error)
    rows, random = clouds(50, THREE_CLASSES, n_columns=7), np.random.default_rng(0)
    bound, start = MarginLoss(Bregman(R=3), rows), network(3, 2, [5, 5])
    start.head[:] = random.normal(size=start.head.shape)
    start.hidden[1][-1] = 0.1  # Off the kink, for rows that leave the first layer silent.
    moved, order = start.copy(), random.integers(50, size=50_000)
    rates = np.full(len(order), 4e-7 * bound.weights[0])
    network_training.descend(moved, bound, rows.features, order, rates, np.ones(3))

    probe, slopes = start.copy(float), []
    for layer in probe.layers:
        for place in np.ndindex(layer.shape):
            values = []
            for nudge in 1e-6, -2e-6, 1e-6:
                layer[place] += nudge
                proba = softmax(probe.margins(rows.features))
                values.append(bound.loss.value(proba, rows.labels, rows.costs).mean())
            slopes.append(bound.scale * (values[0] - values[1]) / 2e-6)
    steps = (flat(start) - flat(moved)) / (4e-7 * len(order))
    assert np.linalg.norm(steps - slopes) < 0.15 * np.linalg.norm(slopes)


@pytest.mark.parametrize("writable", [True, False])
def test_compiles_with_or_without_a_place_for_the_cache(tmp_path, writable):
    (tmp_path / "loop.py").write_text(
        "from csopt._base.compiled import compiled\n"
        "@compiled\n"
        "def double(x): return 2 * x\n"
        "print(double(21))\n"
    )
    # A file where a folder should be stops even root from writing there.
    blocked = tmp_path / "blocked"
    blocked.touch()
    if not writable:
        (tmp_path / "__pycache__").touch()
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "LOCALAPPDATA"], str(blocked))
    environment = os.environ | homes | {"NUMBA_CACHE_DIR": ""}
    command = [sys.executable, tmp_path / "loop.py"]
    assert subprocess.check_output(command, env=environment, text=True).strip() == "42"
    assert bool(list(tmp_path.rglob("*.nbi"))) == writable
