"""Coverage is simulated on two Gaussians, where any threshold's true rates are known."""

import numpy as np
import pytest
from oracles import gaussians
from scipy.stats import norm

from csopt import CsoptError
from csopt._decide.floors import Scored, precision_threshold, recall_threshold

REPEATS = 400
# Three standard errors above a true rate of 5%.
MOST_MISSES = 0.083


def true_recall(threshold):
    return norm.sf(np.subtract(threshold, 2))


def true_precision(threshold, share=0.3):
    found = share * true_recall(threshold)
    return found / (found + (1 - share) * norm.sf(threshold))


def samples(n_rows=600):
    rng = np.random.default_rng(0)
    for _ in range(REPEATS):
        scores, labels = gaussians(n_rows, 0.3, rng)
        yield Scored(scores, labels == 1)


def test_a_recall_floor_holds_as_often_as_stated_and_wastes_little():
    reached = true_recall([recall_threshold(rows, 0.8, 0.95) for rows in samples()])
    assert 0.01 < (reached < 0.8).mean() < MOST_MISSES
    assert reached.mean() < 0.86


def test_a_plain_threshold_misses_half_the_time():
    reached = true_recall([recall_threshold(rows, 0.8, 0) for rows in samples()])
    assert (reached < 0.8).mean() > 0.4


@pytest.mark.parametrize(("share", "floor"), [(0.3, 0.7), (0.1, 0.4), (0.6, 0.9)])
def test_a_precision_floor_holds_under_any_balance(share, floor):
    ratio = share / (1 - share) / (0.3 / 0.7)
    thresholds = [precision_threshold(rows, floor, 0.95, ratio) for rows in samples(2_000)]
    reached = true_precision(thresholds, share)
    assert (reached < floor).mean() < MOST_MISSES
    assert reached.mean() < floor + 0.13


def test_trying_many_thresholds_does_not_certify_a_useless_score():
    rng, certified = np.random.default_rng(0), 0
    for _ in range(REPEATS):
        try:
            precision_threshold(Scored(rng.random(600), rng.random(600) < 0.499), 0.5, 0.95)
            certified += 1
        except CsoptError:
            pass
    assert certified / REPEATS < MOST_MISSES


@pytest.mark.parametrize("dependence", ["groups", "weights"])
def test_repeated_rows_are_no_more_evidence(dependence):
    scores, labels = gaussians(300, 0.3, np.random.default_rng(0))
    once = Scored(scores, labels == 1)
    many = Scored(scores, labels == 1, weights=np.full(300, 10.0))
    if dependence == "groups":
        many = Scored(
            *np.tile(scores, (1, 10)), np.tile(once.hits, 10), None, np.arange(3000) % 300
        )
    for threshold in (recall_threshold, precision_threshold):
        assert threshold(many, 0.7, 0.95) == threshold(once, 0.7, 0.95)


def test_too_few_positives_are_refused_with_the_number_needed():
    rows = Scored(np.arange(20.0), np.arange(20) >= 10)
    with pytest.raises(CsoptError, match=r"cannot support.*10 independent.*0\.741.*bring 29"):
        recall_threshold(rows, 0.9, 0.95)


@pytest.mark.parametrize("floor", [0.99, 1.0])
def test_a_precision_out_of_reach_is_refused(floor):
    with pytest.raises(CsoptError, match="cannot support a precision"):
        precision_threshold(next(samples()), floor, 0.95)


def test_tied_scores_are_flagged_together():
    rows = Scored(np.array([3.0, 2, 2, 2, 1]), np.array([True, True, False, False, False]))
    assert precision_threshold(rows, 0.9, 0) == 3
