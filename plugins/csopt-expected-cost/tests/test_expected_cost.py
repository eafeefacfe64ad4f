import numpy as np
import pytest
from scipy.special import expit
from sklearn.datasets import make_classification
from xgboost import XGBClassifier

import csopt
from csopt.testing import LossContract

plugin = pytest.importorskip(
    "csopt_expected_cost", reason="needs plugins/csopt-expected-cost installed"
)

COSTS = np.array([[0.0, 1.0], [5.0, 0.0]])


class TestExpectedCost(LossContract):
    @pytest.fixture
    def loss(self):
        return plugin.ExpectedCost()


def test_with_two_classes_it_is_the_usual_expected_cost_of_a_shifted_margin():
    margins, labels = np.linspace(-4, 4, 8), np.arange(8) % 2
    flagged = expit(margins + np.log(5))
    value = plugin.ExpectedCost().value(expit(np.outer(margins, [-1, 1])), labels, COSTS)
    np.testing.assert_allclose(value, np.where(labels, 5 * (1 - flagged), flagged))


def test_it_works_by_name_in_a_booster_objective():
    X, y = make_classification(1000, weights=[0.8], random_state=0)
    objective = csopt.xgboost_objective(COSTS, loss="expected_cost", ramp=0)
    model = XGBClassifier(objective=objective, n_estimators=20, max_depth=2).fit(X[:500], y[:500])
    assert COSTS[y[500:], objective.decide(model, X[500:])].mean() < 0.5


@pytest.mark.parametrize("field", ["sharpness", "warmup"])
def test_a_bad_field_is_named(field):
    with pytest.raises(csopt.CsoptError, match=field):
        plugin.ExpectedCost(**{field: -1})
