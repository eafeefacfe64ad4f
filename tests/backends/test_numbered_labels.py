import numpy as np
import pytest
from sklearn.datasets import make_classification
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
