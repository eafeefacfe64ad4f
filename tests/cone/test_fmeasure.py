import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import fbeta_score

from csopt import CsoptError
from csopt._base.math.costs import cheapest, paid
from csopt._decide.cone.fmeasure import FMeasure, decision_t, smoothed_f


@st.composite
def problems(draw):
    n_classes = draw(st.integers(2, 4))
    background = draw(st.integers(0, n_classes - 1))
    beta = draw(st.sampled_from([0.5, 1, 3]))
    rng = np.random.default_rng(draw(st.integers(0, 10_000)))
    labels = np.append(np.arange(n_classes), rng.integers(n_classes, size=40))
    weights = draw(st.sampled_from([None, rng.integers(1, 4, len(labels)) / 2]))
    proba = rng.dirichlet(np.ones(n_classes), len(labels))
    return FMeasure(beta, n_classes, background), labels, weights, proba


@given(problems())
def test_score_is_scikit_learns_micro_f(problem):
    measure, labels, weights, proba = problem
    decisions = proba.argmax(axis=1)
    foreground = np.delete(np.arange(measure.n_classes), measure.background)
    expected = fbeta_score(
        labels,
        decisions,
        beta=measure.beta,
        labels=foreground,
        average="micro",
        sample_weight=weights,
    )
    assert measure.score(labels, decisions, weights) == pytest.approx(expected)


def test_a_confusion_is_both_a_miss_and_a_false_alarm():
    labels, decisions = np.array([0, 0, 1, 1, 2, 2]), np.array([0, 1, 1, 2, 2, 0])
    assert FMeasure(1, 3).score(labels, decisions) == pytest.approx(4 / 8)


def test_costs_are_true_class_first():
    assert FMeasure(2).costs(0.25).tolist() == [[0, 0.25], [4.75, 0]]
    assert FMeasure(1, 3, 1).costs(0.5).tolist() == [[0, 1.5, 2], [0.5, 0, 0.5], [2, 1.5, 0]]


@given(problems(), st.floats(0.01, 0.99))
def test_the_cost_matrix_charges_a_of_t_for_the_errors(problem, t):
    measure, labels, _, proba = problem
    decisions = proba.argmax(axis=1)
    errors = measure.errors(labels, decisions)
    total = measure.totals(labels).cost(t, errors.fn, errors.fp)
    assert paid(labels, decisions, measure.costs(t)).sum() == pytest.approx(total)


@given(problems(), st.floats(0.01, 0.99))
def test_flags_are_the_cheapest_decisions(problem, t):
    measure, _, _, proba = problem
    picks, scores = measure.flags_of_proba(proba, t)
    decisions = np.where(scores > 0, picks, measure.background)
    assert (decisions == cheapest(proba, measure.costs(t))).all()


@given(problems(), st.floats(0.01, 0.99))
def test_kept_thresholds_are_real_and_no_other_is_cheaper(problem, t):
    measure, labels, weights, proba = problem
    picks, scores = measure.flags_of_margins(proba)
    scores = scores.round(1)
    found = measure.scored_errors(labels, picks, scores, weights)

    def errors_at(cut):
        errors = measure.errors(labels, np.where(scores > cut, picks, measure.background), weights)
        return errors.fn, errors.fp

    np.testing.assert_allclose([errors_at(cut) for cut in found.cuts], found.others)
    every = np.array([errors_at(cut) for cut in [-np.inf, *scores]])
    totals = measure.totals(labels, weights)
    assert totals.cost(t, *found.others.T).min() == pytest.approx(totals.cost(t, *every.T).min())
    assert found.best_cut(totals)[0] == pytest.approx(totals.f_measure(*every.T).max())


@pytest.mark.parametrize("beta", [0, -1, float("nan"), float("inf"), "2", True])
def test_beta_must_be_a_positive_number(beta):
    with pytest.raises(CsoptError, match="beta must be a number above 0"):
        FMeasure(beta)


@pytest.mark.parametrize(("beta", "n_classes"), [(1, 2), (2, 2), (1, 4)])
def test_on_true_probabilities_the_decision_t_is_the_best_f(beta, n_classes):
    rng = np.random.default_rng(0)
    proba = rng.dirichlet([2.0] + [0.3] * (n_classes - 1), 20_000)
    labels = (rng.random((len(proba), 1)) > proba.cumsum(axis=1)).sum(axis=1)
    measure = FMeasure(beta, n_classes)
    t = decision_t(measure, proba, None)
    errors = measure.scored_errors(labels, *measure.flags_of_proba(proba, t))
    best = errors.best_cut(measure.totals(labels))[0]
    assert t == pytest.approx(best, abs=0.015)
    assert measure.score(labels, cheapest(proba, measure.costs(t))) > best - 0.005
    assert smoothed_f(measure, t, proba, labels, None) == pytest.approx(best, abs=0.025)
