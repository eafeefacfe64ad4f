import numpy as np
import pytest
from exact_learner import CASES, exact_learners
from hypothesis import given
from hypothesis import strategies as st

from csopt._decide.cone.bounds import cones, parambath_cones, polygon_bound
from csopt._decide.cone.fmeasure import Totals
from csopt.protocols import Step

some_ts = st.lists(st.integers(1, 120).map(lambda n: n / 100), min_size=1, max_size=8)


def step_of(totals, t, fn, fp, epsilon=0.0):
    return Step(t, fn, fp, float(totals.f_measure(fn, fp)), epsilon)


def exact_steps(learner, ts):
    ts = [min(t, 1 + learner.totals.beta**2 - 0.01) for t in ts]
    return [step_of(learner.totals, t, learner(t).fn, learner(t).fp) for t in ts]


@pytest.mark.parametrize("case", CASES)
def test_slopes_and_polygon_bounds_match_the_reference(case):
    totals = Totals(case["positives"], case["negatives"], case["beta"])
    steps = [step_of(totals, row["t"], row["fn"], row["fp"]) for row in case["steps"]]
    shapes = cones(totals, steps)
    ours = {
        "f_measure": shapes.apex,
        "left_slope": shapes.left,
        "right_slope": shapes.right,
        "polygon_bound_so_far": [polygon_bound(totals, steps[: n + 1]) for n in range(len(steps))],
    }
    for name, values in ours.items():
        np.testing.assert_allclose(values, [row[name] for row in case["steps"]], atol=1e-12)


@given(exact_learners(), some_ts)
def test_no_bound_is_under_the_optimum_and_each_improves_on_the_last(learner, ts):
    steps, totals = exact_steps(learner, ts), learner.totals
    bounds = [
        learner.optimum,
        polygon_bound(totals, steps),
        cones(totals, steps).highest(),
        parambath_cones(totals, steps).highest(),
    ]
    assert (np.diff(bounds) > -1e-9).all(), bounds


@given(exact_learners(), some_ts, st.randoms())
def test_bounds_hold_for_a_poor_learner_given_its_true_epsilon(learner, ts, random):
    totals, steps = learner.totals, []
    for best in exact_steps(learner, ts):
        fn, fp = random.choice(learner.profiles.tolist())
        epsilon = totals.cost(best.t, fn - best.fn, fp - best.fp)
        steps.append(step_of(totals, best.t, fn, fp, epsilon))
    assert polygon_bound(totals, steps) > learner.optimum - 1e-9
    assert cones(totals, steps).highest() > learner.optimum - 1e-9
    assert parambath_cones(totals, steps).highest() > learner.optimum - 1e-9


@given(exact_learners(), some_ts)
def test_the_exact_peaks_agree_with_a_fine_raster(learner, ts):
    shapes = cones(learner.totals, exact_steps(learner, ts))
    peaks, steepest = shapes.peaks(), max(-shapes.left.min(), shapes.right.max())
    for low, high, height, width in zip(*vars(peaks).values(), strict=True):
        raster = shapes.envelope(np.linspace(low, high, 4001))
        assert -1e-9 <= height - raster.max() <= steepest / 4000 + 1e-9
        assert width == pytest.approx((raster > height - 1e-12).mean() * (high - low), abs=1e-3)


def test_parambaths_bound_by_hand():
    totals = Totals(3, 4)
    shapes = parambath_cones(totals, [step_of(totals, 0.5, 2, 1, epsilon=0.3)])
    assert shapes.each(np.array([0.51]))[0, 0] == pytest.approx(0.4 + (0.3 + 4 * 5 * 0.01) / 3)
