import optuna
import pytest
from sklearn.datasets import make_classification
from sklearn.naive_bayes import GaussianNB

import csopt
from csopt.testing import StrategyContract

csopt_climb = pytest.importorskip("csopt_climb", reason="needs plugins/csopt-climb installed")


class TestClimb(StrategyContract):
    @pytest.fixture
    def strategy(self):
        return csopt_climb.Climb()


def test_it_beats_cone_on_an_overconfident_learner():
    # Naive Bayes counts each repeated column as fresh evidence.
    X, y = make_classification(
        3000, 20, n_informative=3, n_repeated=15, weights=[0.95], class_sep=0.7, random_state=0
    )

    def objective(trial):
        t = trial.suggest_float("t", 0, 2)
        model = GaussianNB().fit(X, y, sample_weight=t + (2 - 2 * t) * y)
        return csopt.ConeSampler.report(trial, y, model.predict(X))

    def best(strategy):
        sampler = csopt.ConeSampler(strategy=strategy)
        study = optuna.create_study(direction="maximize", sampler=sampler)
        study.optimize(objective, n_trials=8)
        return study.best_value

    assert best("climb") > best("cone") + 0.02
