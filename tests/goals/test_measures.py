"""The built-in measures against scikit-learn, and the contract that they share with plugins."""

from functools import partial
from importlib.metadata import entry_points

import numpy as np
import pytest
from sklearn import metrics

from csopt import CsoptError
from csopt.testing import GoalContract

BUILT_IN = {
    point.name: point.load()
    for point in entry_points(group="csopt.goals")
    if point.value.startswith("csopt.")
}


def gmean(labels, made, sample_weight):
    options = {"labels": np.unique(labels), "average": None, "sample_weight": sample_weight}
    recalls = metrics.recall_score(labels, made, **options)
    return recalls.prod() ** (1 / len(recalls))


ORACLES = {
    "macro_f1": partial(metrics.f1_score, average="macro"),
    "mcc": metrics.matthews_corrcoef,
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "gmean": gmean,
    "kappa": metrics.cohen_kappa_score,
    "quadratic_kappa": partial(metrics.cohen_kappa_score, weights="quadratic", labels=range(4)),
    "jaccard": lambda *given, **more: metrics.jaccard_score(*np.equal(given, 3), **more),
    "precision": lambda *given, **more: metrics.precision_score(*np.equal(given, 3), **more),
    "recall": lambda *given, **more: metrics.recall_score(*np.equal(given, 3), **more),
}


class TestBuiltIn(GoalContract):
    @pytest.fixture(params=ORACLES)
    def goal(self, request):
        return BUILT_IN[request.param]()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("case", ["usual", "constant", "class absent", "class unseen"])
@pytest.mark.parametrize("name", ORACLES)
def test_a_measure_is_scikit_learns(name, case):
    rng = np.random.default_rng(0)
    labels, weights = rng.integers(4, size=200), rng.exponential(size=200)
    labels[labels == 1] = 0 if case.startswith("class") else 1
    made = np.where(rng.random(200) < 0.6, labels, rng.integers(4, size=200))
    made = {"constant": 0 * made + 2, "class unseen": made + (made == 1)}.get(case, made)
    counts = metrics.confusion_matrix(labels, made, labels=range(4), sample_weight=weights)
    expected = ORACLES[name](labels, made, sample_weight=weights)
    assert BUILT_IN[name]()(counts) == pytest.approx(expected, abs=1e-6)


class WrongSlope(BUILT_IN["macro_f1"]):
    def gradient(self, confusion):
        return np.eye(len(confusion)) * np.arange(1, len(confusion) + 1) ** 2


@pytest.mark.parametrize(
    ("goal", "check"),
    [
        (lambda counts: counts.sum() - counts.trace(), "is_higher_for_no_mistakes_than_for_chance"),
        (
            lambda counts: np.log(counts.diagonal()).sum(),
            "is_finite_with_an_unused_decision_or_class",
        ),
        (WrongSlope(), "a_gradient_matches_the_scores"),
    ],
)
def test_the_contract_catches_a_faulty_measure(goal, check):
    with pytest.raises((AssertionError, CsoptError)):
        getattr(GoalContract(), f"test_{check}")(goal, 4)
