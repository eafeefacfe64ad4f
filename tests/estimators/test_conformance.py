import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import parametrize_with_checks

from csopt import ConeSearchCV, CostSearchCV, CostSensitiveClassifier

pytestmark = pytest.mark.slow

SCALED = "weights are scaled to a mean of 1, and encoders and folds count each row once"


def expected_failures(estimator):
    failures = {
        f"check_sample_weight_equivalence_on_{kind}_data": SCALED for kind in ("dense", "sparse")
    }
    if isinstance(estimator, ConeSearchCV):
        failures["check_classifiers_train"] = (
            "the class that is best for F may not be the likeliest"
        )
    return failures


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [
        CostSensitiveClassifier(params={"learning_rate": 0.5}),
        CostSearchCV(backend="linear", n_trials=1, cv=2),
        CostSearchCV(estimator=LogisticRegression(), cv=2),
        ConeSearchCV(n_trials=2, n_candidates=1, cv=2),
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learns_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    check(estimator)
