import numpy as np
import pytest

from csopt._base.math.calibration import Calibrator
from csopt._base.math.costs import cheapest, paid
from csopt._base.math.link import softmax
from csopt._base.math.smoothing import smoothed_cost
from csopt._base.math.stacking import fit_shares, pool


def known_posterior(n_rows, n_classes, seed=0):
    rng = np.random.default_rng(seed)
    margins = rng.normal(scale=1.5, size=(n_rows, n_classes))
    labels = (margins + rng.gumbel(size=margins.shape)).argmax(axis=1)
    return margins, softmax(margins), labels


@pytest.mark.parametrize("n_classes", [2, 4])
def test_overconfident_and_shifted_margins_are_mended(n_classes):
    margins, truth, labels = known_posterior(8000, n_classes)
    skewed = 6 * margins + np.arange(n_classes)
    assert np.abs(softmax(skewed) - truth).mean() > 0.1
    assert np.abs(Calibrator.fit(skewed, labels).proba(skewed) - truth).mean() < 0.015


def test_a_bent_score_is_straightened_and_keeps_its_order():
    margins, truth, labels = known_posterior(8000, 2)
    score = margins[:, 1] - margins[:, 0]
    bent = np.column_stack([np.zeros(len(score)), np.where(score > 0, 8 * score, score / 2)])
    proba = Calibrator.fit(bent, labels).proba(bent)
    assert np.abs(proba - truth).mean() < 0.02
    assert (np.diff(proba[np.argsort(score), 1]) >= 0).all()


def test_a_few_rows_move_trusted_margins_less():
    margins, truth, labels = known_posterior(30, 2)
    trusted, free = (
        np.abs(Calibrator.fit(margins, labels, trusted=trust).proba(margins) - truth).mean()
        for trust in (True, False)
    )
    assert trusted < free


def test_constant_margins_give_the_weighted_priors():
    labels = np.repeat([0, 1], [980, 20])
    margins = np.zeros((1000, 2))
    assert Calibrator.fit(margins, labels).proba(margins)[0, 1] == pytest.approx(0.02, abs=0.002)
    weighted = Calibrator.fit(margins, labels, np.where(labels, 49.0, 1.0))
    assert weighted.proba(margins)[0, 1] == pytest.approx(0.5, abs=0.01)


def test_a_blend_joins_two_halves_of_the_truth_and_ignores_noise():
    margins, truth, labels = known_posterior(8000, 3)
    noise = np.random.default_rng(1).normal(size=(2, *margins.shape))
    each = [softmax(margins + noise[0]), softmax(margins - noise[0]), softmax(noise[1])]
    shares = fit_shares(each, labels, None)
    np.testing.assert_allclose(shares, [0.5, 0.5, 0], atol=0.05)
    assert np.abs(softmax(pool(each, shares)) - truth).mean() < 0.01


def test_the_smoothed_cost_ranks_close_models_better_than_the_realised_one():
    costs = np.array([[0.0, 1], [5, 0]])
    right = {"smoothed": 0, "realised": 0}
    for seed in range(300):
        margins, truth, labels = known_posterior(300, 2, seed)
        worse = softmax(margins + np.random.default_rng(seed + 999).normal(0, 0.4, margins.shape))
        smoothed = [smoothed_cost(proba, labels, costs, None) for proba in (truth, worse)]
        realised = [paid(labels, cheapest(p, costs), costs).mean() for p in (truth, worse)]
        right["smoothed"] += smoothed[0] < smoothed[1]
        right["realised"] += realised[0] < realised[1]
    assert right["smoothed"] > right["realised"] + 15
