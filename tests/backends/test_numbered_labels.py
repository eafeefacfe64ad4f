import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.model_selection import cross_val_predict

import csopt

X, y = make_classification(400, n_features=6, weights=[0.75], flip_y=0.15, random_state=0)


ENSEMBLES = {
    "voting": lambda model: VotingClassifier([("model", model)]),
    "stacking": lambda model: StackingClassifier([("model", model)], stack_method="predict", cv=2),
    "bagging": lambda model: BaggingClassifier(model, 1, bootstrap=False),
}
pytestmark = pytest.mark.filterwarnings("ignore:Took")


def by_outcome(**named):
    costs = {"fn": 5, "fp": 1}
    return csopt.CostSensitiveClassifier(costs, backend="linear", random_state=0, **named)


@pytest.mark.parametrize("kind", ENSEMBLES)
@pytest.mark.parametrize(
    ("names", "position"), [(["no", "yes"], None), (["clean", "fraud"], None), (["ok", "bad"], 0)]
)
def test_an_ensemble_prices_a_miss_of_the_same_class(kind, names, position):
    labels = np.array(names)[y]
    inside = ENSEMBLES[kind](by_outcome(pos_label=position)).fit(X, labels).estimators_[0]
    alone = by_outcome().fit(X, labels)
    assert np.mean(alone.classes_[inside.predict(X)] == alone.predict(X)) > 0.98


@pytest.mark.parametrize("kind", ENSEMBLES)
@pytest.mark.parametrize("pos_label", [None, "bad"])
def test_an_ensemble_that_hides_the_positive_class_is_refused(kind, pos_label):
    with pytest.raises(csopt.CsoptError, match="pos_label=0 if the positive class sorts first"):
        ENSEMBLES[kind](by_outcome(pos_label=pos_label)).fit(X, np.array(["ok", "bad"])[y])


def test_costs_by_label_are_refused_on_numbers():
    model = csopt.CostSensitiveClassifier({"ok": {"bad": 1}, "bad": {"ok": 5}}, backend="linear")
    with pytest.raises(csopt.CsoptError, match="matrix in that order"):
        cross_val_predict(model, X, np.array(["ok", "bad"])[y], cv=2, method="predict_proba")
    with pytest.raises(csopt.CsoptError):
        model.fit(X, y)


def test_a_users_own_1_is_positive_even_if_it_is_the_commoner():
    expected = by_outcome(pos_label=1).fit(X, 1 - y).predict(X)
    np.testing.assert_array_equal(by_outcome().fit(X, 1 - y).predict(X), expected)
    np.testing.assert_array_equal(clone(by_outcome()).fit(X, pd.Series(1 - y)).predict(X), expected)
