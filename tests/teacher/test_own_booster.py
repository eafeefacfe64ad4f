"""`tune_xgboost` with a teacher."""

import pickle

import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from scipy import sparse

import csopt

pytestmark = pytest.mark.slow

PARAMS = {"max_depth": 3, "eta": 0.3, "subsample": 0.9, "nthread": 1}
TWO, THREE = np.array([[0.0, 1], [4, 0]]), np.array([[0.0, 1, 2], [3, 0, 1], [6, 3, 0]])


def slanted(n_rows, n_classes=2, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 5)).round(2)
    score = 1.4 * X.sum(axis=1) + rng.logistic(size=n_rows)
    return X, np.digitize(score, [1.5] if n_classes == 2 else [-1.5, 1.5])


def framed(X):
    frame = pd.DataFrame(X, columns=list("abcde"))
    return frame.assign(e=pd.cut(frame["e"], [-9, -0.5, 0.5, 9], labels=["low", "mid", "high"]))


def tune(X, y, costs, **more):
    settings = {"n_trials": 3, "cv": 2, "tracking": False, "num_boost_round": 40} | more
    return csopt.tune_xgboost(PARAMS, X, y, costs, **settings)


@pytest.mark.parametrize(
    ("form", "costs"), [(framed, TWO), (np.asarray, THREE), (sparse.csr_matrix, TWO)]
)
def test_a_taught_booster_is_plain_repeatable_and_cheaper(form, costs):
    (X, y), (new, truth) = slanted(300, len(costs)), slanted(5_000, len(costs), seed=1)
    taught, alone = (tune(form(X), y, costs, teacher=one) for one in ("linear", None))
    assert type(taught.booster) is xgb.Booster
    assert (taught.booster.num_features(), taught.num_boost_round) == (5, 40)
    assert (taught.data.num_row(), alone.data.num_row()) == (2_100, 300)
    for tuned in (taught, alone):
        again = xgb.train(
            tuned.params,
            tuned.data,
            tuned.num_boost_round,
            obj=pickle.loads(pickle.dumps(tuned)).objective,
            callbacks=tuned.callbacks,
        )
        assert again.save_raw() == tuned.booster.save_raw()
    ours, theirs = (costs[truth, tuned.decide(form(new))].mean() for tuned in (taught, alone))
    assert ours < 0.95 * theirs


def test_per_row_costs_and_weights_follow_the_made_up_rows():
    X, y = slanted(300)
    costs = TWO * np.exp(X[:, 0])[:, None, None]
    tuned = tune(X, y, costs, teacher="auto", sample_weight=np.arange(300) % 3)
    assert tuned.data.get_weight().sum() == pytest.approx(2 * 300, rel=0.1)
    assert "Both learned from a teacher" in tuned.verdict
    assert (tuned.decide(X, costs) == y).mean() > 0.75
    with pytest.raises(csopt.CsoptError, match="Train on the result's data"):
        xgb.train(tuned.params, xgb.DMatrix(X, y), 1, obj=tuned.objective)


@pytest.mark.parametrize(("teacher", "message"), [(3, "teacher must be"), ("atuo", "auto")])
def test_a_bad_teacher_is_refused(teacher, message):
    with pytest.raises(csopt.CsoptError, match=message):
        tune(*slanted(100), TWO, teacher=teacher)
