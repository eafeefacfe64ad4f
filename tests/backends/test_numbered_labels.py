from functools import partial

import numpy as np
import pytest
from joblib import parallel_config
from sklearn.datasets import make_classification
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.model_selection import cross_val_predict

import csopt

X, y = make_classification(400, n_features=6, weights=[0.75], flip_y=0.15, random_state=0)


def test_cross_val_predict_takes_costs_by_label_but_fit_refuses_other_labels():
    def proba(costs):
        model = csopt.CostSensitiveClassifier(costs, backend="linear", random_state=0)
        return cross_val_predict(model, X, np.array(["ok", "bad"])[y], cv=2, method="predict_proba")

    by_label = {"ok": {"bad": 1}, "bad": {"ok": 5}}
    with pytest.warns(csopt.CsoptWarning, match="read as"):
        np.testing.assert_array_equal(proba(by_label), proba([[0, 5], [1, 0]]))
    with pytest.raises(csopt.CsoptError):
        csopt.CostSensitiveClassifier(by_label).fit(X, y)


def by_outcome(**named):
    costs = {"fn": 5, "fp": 1}
    return csopt.CostSensitiveClassifier(costs, backend="linear", random_state=0, **named)


@pytest.mark.filterwarnings("ignore:Took")
@pytest.mark.parametrize("ensemble", [VotingClassifier, partial(StackingClassifier, cv=2)])
@pytest.mark.parametrize(
    ("names", "pos_label"),
    [(["ok", "bad"], None), (["ok", "bad"], "ok"), ([2, 1], 1), ([1, 0], None)],
)
def test_numbered_labels_keep_their_positive_class(ensemble, names, pos_label):
    labels, model = np.array(names)[y], by_outcome(pos_label=pos_label)
    inside = ensemble([("model", model)]).fit(X, labels).estimators_[0]
    alone = model.fit(X, labels)
    np.testing.assert_array_equal(alone.classes_[inside.predict(X)], alone.predict(X))


def test_cross_val_predict_finds_the_positive_class_or_says_that_it_is_hidden():
    def proba(model, **options):
        labels = np.array(["ok", "bad"])[y]
        return cross_val_predict(model, X, labels, cv=2, method="predict_proba", **options)

    with pytest.warns(csopt.CsoptWarning, match="Took 'bad'"):
        found = proba(by_outcome())
    with parallel_config("threading"):
        np.testing.assert_allclose(proba(by_outcome(pos_label=0), n_jobs=2), found)
        with pytest.raises(csopt.CsoptError, match="pos_label=0 if it sorts first"):
            proba(by_outcome(), n_jobs=2)
