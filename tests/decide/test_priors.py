import numpy as np
import pytest
from oracles import both, gaussians, posterior

from csopt._decide.fitted_limits import estimate_priors, shifted

OLD = np.array([0.7, 0.3])


def test_shifting_gives_the_posterior_under_the_new_balance():
    x = np.linspace(-3, 5, 50)
    moved = shifted(both(posterior(x, 0.3)), np.array([0.95, 0.05]) / OLD)
    np.testing.assert_allclose(moved, both(posterior(x, 0.05)))


@pytest.mark.parametrize("share", [0.02, 0.3, 0.9])
def test_the_estimate_is_unbiased_and_knows_its_error(share):
    rng = np.random.default_rng(0)
    samples = (both(posterior(gaussians(2_000, share, rng)[0], 0.3)) for _ in range(150))
    shares, errors = np.array([estimate_priors(proba, OLD) for proba in samples])[:, :, 1].T
    assert shares.mean() == pytest.approx(share, abs=0.003)
    assert errors.mean() == pytest.approx(shares.std(), rel=0.2)


def test_the_estimate_is_where_em_ends_for_many_classes():
    rng = np.random.default_rng(0)
    proba, old = rng.dirichlet([0.2, 1, 0.05, 2], 300), np.array([0.4, 0.3, 0.2, 0.1])
    shares = old
    for _ in range(2_000):
        shares = (shifted(proba, shares / old).sum(axis=0) + old) / (len(proba) + 1)
    np.testing.assert_allclose(estimate_priors(proba, old)[0], shares, atol=1e-5)


def test_a_model_that_knows_nothing_keeps_the_old_balance():
    shares, errors = estimate_priors(np.tile(OLD, (500, 1)), OLD)
    np.testing.assert_allclose(shares, OLD)
    assert errors.min() > 0.3
