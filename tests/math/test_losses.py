"""The Bregman loss against 60-digit values, and the properties that its paper claims."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from learner_problems import MISS_5, THREE_CLASSES
from scipy import optimize
from sklearn.metrics import log_loss
from sklearn.svm import SVC

from csopt._base.errors import CsoptError
from csopt._base.math.costs import cheapest, paid, regrets, zero_one
from csopt._base.math.link import margin_curvature, margin_gradient, softmax
from csopt._base.math.losses import Bregman, CrossEntropy
from csopt._data.costs.alone import bregman_divergence

REFERENCE = Path(__file__).parents[1] / "reference" / "bregman.jsonl"
CASES = [json.loads(line) for line in REFERENCE.read_text().splitlines()]
SHARES = np.linspace(0.0005, 0.9995, 1000)
ALONG = np.column_stack([1 - SHARES, SHARES])
ACROSS = np.array([-1, 1]) / np.sqrt(2)

any_R = st.floats(-6, 3).map(lambda power: 1 + 10**power)
shapes = st.sampled_from([(2, 2), (2, 3), (3, 3), (4, 5)])
generators = st.integers(0, 10_000).map(np.random.default_rng)


def expected_loss(loss, truth, estimates, costs):
    labels = (np.full(len(estimates), label) for label in range(len(truth)))
    return truth @ [loss.value(estimates, label, costs) for label in labels]


@pytest.mark.parametrize("case", CASES, ids=range(len(CASES)))
def test_matches_the_reference(case):
    loss, costs = Bregman(case["R"]), np.array(case["costs"], dtype=float)
    proba, labels = softmax(np.array([case["margins"]])), np.array([case["label"]])
    found = {
        "proba": proba,
        "divergence": loss.value(proba, labels, costs),
        "gradient": margin_gradient(loss, proba, labels, costs),
        "expected_hessian": margin_curvature(loss, proba, costs),
    }
    for name, values in found.items():
        assert values[0] == pytest.approx(case[name], rel=1e-8, abs=1e-13 * np.ptp(costs)), name


@given(any_R, shapes, generators)
def test_is_finite_at_the_corners_whatever_the_costs(R, shape, random):
    n_classes = shape[0]
    proba = np.concatenate([np.eye(n_classes), softmax(random.normal(0, 300, (20, n_classes)))])
    labels = random.integers(n_classes, size=len(proba))
    costs = random.choice([0.0, 0.0, -1e6, 1e-6, 1.0], (len(proba), *shape))
    for loss in Bregman(R), CrossEntropy():
        assert np.isfinite(loss.value(proba, labels, costs)).all()
        assert np.isfinite(loss.gradient(proba, labels, costs)).all()
        assert np.isfinite(loss.curvature(proba, costs)).all()


@given(any_R, shapes, generators)
def test_the_true_posterior_has_the_least_expected_loss(R, shape, random):
    costs, estimates = random.uniform(-2, 9, shape), random.dirichlet(np.ones(shape[0]), 200)
    values = expected_loss(Bregman(R), estimates[0], estimates, costs)
    assert values[0] <= values.min() + 1e-11


@given(any_R, shapes, generators)
def test_a_certain_and_right_estimate_loses_nothing(R, shape, random):
    n_classes, costs = shape[0], random.uniform(0, 9, shape)
    # As R nears 1 the loss becomes as steep at a corner as the floor on probabilities allows.
    values = Bregman(max(R, 1.5)).value(np.eye(n_classes), np.arange(n_classes), costs)
    assert values == pytest.approx(0, abs=1e-9)


@given(shapes, generators)
def test_tends_to_the_regret_of_the_decision_taken(shape, random):
    costs, proba = random.uniform(-2, 9, shape), random.dirichlet(np.ones(shape[0]), 200)
    labels = random.integers(shape[0], size=200)
    regret = paid(labels, cheapest(proba, costs), regrets(costs))
    assert Bregman(1e9).value(proba, labels, costs) == pytest.approx(regret, abs=1e-6)


@given(st.floats(1.1, 30), shapes, generators)
def test_sensitivity_is_the_second_derivative_of_the_expected_loss(R, shape, random):
    loss, costs = Bregman(R), random.uniform(0, 9, shape)
    truth, direction = random.dirichlet(np.full(shape[0], 8)), random.normal(size=shape[0])
    direction -= direction.mean()
    direction /= np.linalg.norm(direction)
    estimates = truth + np.outer([-1e-4, 0, 1e-4], direction)
    bend = expected_loss(loss, truth, estimates, costs) @ [1, -2, 1] / 1e-8
    assert loss.sensitivity(truth[None], costs, direction) == pytest.approx(
        bend, rel=1e-3, abs=1e-5
    )


def test_sensitivity_moves_to_the_boundary_and_narrows():
    curves = [Bregman(R).sensitivity(ALONG, MISS_5, ACROSS) for R in (2, 8, 32, 128, 1000)]
    peaks = [SHARES[curve.argmax()] for curve in curves]
    widths = [(curve > curve.max() / 2).mean() for curve in curves]
    assert peaks[0] == pytest.approx(0.81, abs=0.005)
    assert peaks[-1] == pytest.approx(1 / 6, abs=0.001)
    assert peaks == sorted(peaks, reverse=True)
    assert widths[1:] == sorted(widths[1:], reverse=True)
    assert widths[-1] < 0.02


def test_at_a_boundary_only_crossing_it_is_felt():
    costs = zero_one(3)
    on_boundary, inside = np.array([[0.45, 0.45, 0.1]]), np.array([[0.7, 0.2, 0.1]])
    across, along = np.array([1, -1, 0]) / np.sqrt(2), np.array([1, 1, -2]) / np.sqrt(6)
    low, high = (Bregman(R).sensitivity(on_boundary, costs, across)[0] for R in (100, 1000))
    assert high / low == pytest.approx(10, rel=0.02)
    assert Bregman(100).sensitivity(on_boundary, costs, along) < 1e-20
    assert Bregman(100).sensitivity(inside, costs, across) < 1e-20


def test_on_separable_rows_the_boundary_tends_to_the_widest_margin():
    # A crowd to one side pulls any loss that is not led by the nearest rows.
    random = np.random.default_rng(0)
    crowd = random.normal([2.0, 2.0], 0.3, (60, 2))
    points = np.concatenate([[[-0.5, 0.0], [-0.5, 1.0], [-3.0, -2.0], [0.5, 0.5]], crowd])
    labels = (points[:, 0] > 0).astype(int)

    def margin(angle, offset):
        distances = points @ [np.cos(angle), np.sin(angle)] + offset
        return np.where(labels, distances, -distances)

    def narrowest_margin(loss):
        def log_total(line):
            # The weights have length 1, as the paper's argument requires.
            toward_truth = np.column_stack([np.zeros(len(points)), margin(*line)])
            values = loss.value(softmax(toward_truth), np.ones_like(labels), zero_one(2))
            return np.log(values.sum())

        return margin(*optimize.minimize(log_total, [0.3, 0.1], method="Nelder-Mead").x).min()

    widest = 1 / np.linalg.norm(SVC(kernel="linear", C=1e6).fit(points, labels).coef_)
    found = [narrowest_margin(loss) for loss in (CrossEntropy(), Bregman(4), Bregman(40))]
    assert found == sorted(found)
    assert found[0] < 0.5 * widest
    assert found[-1] == pytest.approx(widest, rel=0.02)


def test_only_regrets_matter_and_the_loss_grows_with_them():
    proba, labels = np.random.default_rng(0).dirichlet(np.ones(3), 30), np.arange(30) % 3
    values = Bregman().value(proba, labels, THREE_CLASSES)
    repriced = 7 * THREE_CLASSES + [[-4], [0], [11]]
    assert Bregman().value(proba, labels, repriced) == pytest.approx(7 * values)


def test_cross_entropy_is_the_log_loss():
    proba, labels = np.random.default_rng(0).dirichlet(np.ones(3), 30), np.arange(30) % 3
    loss = CrossEntropy()
    assert loss.value(proba, labels, THREE_CLASSES).mean() == pytest.approx(log_loss(labels, proba))
    gradient = margin_gradient(loss, proba, labels, THREE_CLASSES)
    assert gradient == pytest.approx(proba - np.eye(3)[labels])
    assert margin_curvature(loss, proba, THREE_CLASSES) == pytest.approx(proba * (1 - proba))


@pytest.mark.parametrize(
    "params",
    [{"R": 1}, {"R": np.inf}, {"R": np.nan}, {"R": "8"}, {"warmup": 1.0}, {"ramp": -0.1}],
)
def test_a_bad_param_is_named(params):
    with pytest.raises(CsoptError, match=f"^{next(iter(params))} "):
        Bregman(**params)


def test_the_public_divergence_takes_labels_and_one_column():
    case = CASES[0]
    by_label = {"a": {"a": 0, "b": 1}, "b": {"a": 5, "b": 0}}
    for proba in [case["proba"]], [case["proba"][1]]:
        found = bregman_divergence(["ab"[case["label"]]], proba, by_label, case["R"])
        assert found == pytest.approx([case["divergence"]])


@pytest.mark.parametrize(
    ("proba", "message"), [([[2.0, -1.0], [0.0, 3.0]], "not margins"), ([0.5], "one row for each")]
)
def test_the_public_divergence_refuses_other_things_than_probabilities(proba, message):
    with pytest.raises(CsoptError, match=message):
        bregman_divergence([0, 1], proba, MISS_5, R=2)
