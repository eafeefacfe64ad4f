import numpy as np
import pytest
from scipy.stats import binomtest

from csopt._decide.cone.fmeasure import FMeasure
from csopt._decide.goals.fmeasure import lower_bound


@pytest.mark.parametrize(("tp", "fn", "fp"), [(30, 10, 20), (5, 0, 0), (1, 40, 3), (0, 4, 4)])
def test_f1_of_independent_rows_gets_the_exact_bound(tp, fn, fp):
    labels, made = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], [tp, fn, fp, 50], axis=1)
    jaccard = binomtest(tp, tp + fn + fp, alternative="greater").proportion_ci(0.95).low
    found = lower_bound(FMeasure(), labels, made, None, np.arange(len(labels)))
    assert found == pytest.approx(2 * jaccard / (1 + jaccard))


@pytest.mark.parametrize("beta", [0.5, 1, 3])
@pytest.mark.parametrize(("spread", "copies"), [(0, 1), (1, 1), (0, 8), (1, 8)])
def test_it_holds_with_weights_and_groups_and_is_not_idle(beta, spread, copies):
    rng, measure, bounds = np.random.default_rng(0), FMeasure(beta), []
    for _ in range(500):
        cells = rng.choice(4, 300, p=[0.7, 0.1, 0.05, 0.15]).repeat(copies)
        weights, units = rng.lognormal(0, spread, len(cells)), np.arange(len(cells)) // copies
        bounds.append(lower_bound(measure, cells // 2, cells % 2, weights, units))
    truth = (1 + beta**2) * 0.15 / (beta**2 * 0.2 + 0.25)
    assert np.mean(np.array(bounds) <= truth) >= 0.93
    assert np.median(bounds) > truth - 0.22
