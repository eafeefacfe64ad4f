import pickle

import numpy as np
import pytest
from sklearn import metrics
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

import csopt
from csopt import CsoptError, MetricSearchCV

GRADES = np.array(["low", "middle", "high", "top"])
QUICK = {"backend": "linear", "n_trials": 1, "cv": 3}


def graded(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    return X, np.digitize(X @ [1, 0.5, 0] + rng.normal(size=n_rows), [0.6, 1.6, 2.6])


X, y = graded(1500)
X_NEW, Y_NEW = graded(8000, seed=1)
LIKELIEST = LogisticRegression().fit(X, y).predict(X_NEW)


def worst_recall(confusion):
    return (confusion.diagonal() / confusion.sum(axis=1)).min()


def plain_macro_f1(confusion):
    precision, recall = (confusion.diagonal() / confusion.sum(axis) for axis in (0, 1))
    return np.mean(2 * precision * recall / (precision + recall))


@pytest.mark.parametrize(
    ("metric", "oracle", "gain"),
    [
        ("macro_f1", lambda *given: metrics.f1_score(*given, average="macro"), 0.03),
        (plain_macro_f1, lambda *given: metrics.f1_score(*given, average="macro"), 0.03),
        ("quadratic_kappa", lambda *g: metrics.cohen_kappa_score(*g, weights="quadratic"), 0.03),
        ("balanced_accuracy", metrics.balanced_accuracy_score, 0.05),
        (worst_recall, lambda *given: metrics.recall_score(*given, average=None).min(), 0.2),
    ],
)
def test_searched_costs_beat_the_likeliest_class(metric, oracle, gain):
    search = MetricSearchCV(metric, **QUICK).fit(X, y)
    made = search.predict(X_NEW)
    assert search.score(X_NEW, Y_NEW) == pytest.approx(oracle(Y_NEW, made))
    assert oracle(Y_NEW, made) > oracle(Y_NEW, LIKELIEST) + gain
    costs = [list(row.values()) for row in search.costs_.values()]
    assert np.array_equal(made, (search.predict_proba(X_NEW) @ costs).argmin(axis=1))
    assert search.history_[-1]["best_score"] > search.history_[0]["score"]


def test_a_measure_without_a_slope_is_still_raised():
    def in_steps(confusion):
        return np.floor(20 * confusion[1, 1] / (confusion.sum() - confusion[0, 0])) / 20

    found = MetricSearchCV(in_steps, **QUICK).fit(X, y > 2).predict(X_NEW)
    best = MetricSearchCV("jaccard", **QUICK).fit(X, y > 2).score(X_NEW, Y_NEW > 2)
    assert metrics.jaccard_score(Y_NEW > 2, found) > best - 0.05


def test_the_order_of_text_labels_is_asked_for_and_used():
    with pytest.raises(CsoptError, match="lowest to highest in order"):
        MetricSearchCV("quadratic_kappa", **QUICK).fit(X, GRADES[y])
    search = MetricSearchCV("quadratic_kappa", order=GRADES, **QUICK).fit(X, GRADES[y])
    by_number = MetricSearchCV("quadratic_kappa", **QUICK).fit(X, y).score(X_NEW, Y_NEW)
    assert search.score(X_NEW, GRADES[Y_NEW]) == pytest.approx(by_number, abs=0.01)


def test_weights_count_in_the_search_and_the_score():
    def accuracy(confusion):
        return confusion.trace() / confusion.sum()

    search = MetricSearchCV(accuracy, **QUICK).fit(X, y, np.where(y == 3, 30.0, 1.0))
    made, weights = search.predict(X_NEW), np.where(Y_NEW == 3, 30.0, 1.0)
    assert (made == 3).mean() > 3 * (LIKELIEST == 3).mean()
    expected = metrics.accuracy_score(Y_NEW, made, sample_weight=weights)
    assert search.score(X_NEW, Y_NEW, weights) == pytest.approx(expected)


@pytest.mark.parametrize(("metric", "held"), [("precision", "recall"), ("recall", "precision")])
def test_a_floor_is_kept_without_giving_much_away(metric, held):
    labels, new = (np.where(each > 0, "flag", "pass") for each in (y, Y_NEW))
    search = MetricSearchCV(metric, pos_label="flag", **{f"at_{held}": 0.8}, **QUICK).fit(X, labels)
    found = metrics.classification_report(new, search.predict(X_NEW), output_dict=True)["flag"]
    assert 0.78 < found[held] < 0.87
    assert search.score(X_NEW, new) == pytest.approx(found[metric])


def test_a_bregman_trial_trains_with_the_implied_costs():
    search = MetricSearchCV("balanced_accuracy", loss="bregman", **QUICK).fit(X, y)
    plain = MetricSearchCV("balanced_accuracy", **QUICK).fit(X, y)
    assert search.score(X_NEW, Y_NEW) > plain.score(X_NEW, Y_NEW) - 0.02


def test_a_function_is_not_saved_but_survives_pickle_and_clone(tmp_path):
    search = MetricSearchCV(worst_recall, **QUICK).fit(X, y)
    score = search.score(X_NEW, Y_NEW)
    assert pickle.loads(pickle.dumps(search)).score(X_NEW, Y_NEW) == score
    assert clone(search).fit(X, y).score(X_NEW, Y_NEW) == score
    loaded = csopt.load(search.model_.save(tmp_path))
    assert np.array_equal(loaded.predict(X_NEW), search.predict(X_NEW))


def test_it_wraps_an_estimator():
    search = MetricSearchCV("gmean", estimator=LogisticRegression(), cv=3).fit(X, y)
    assert search.score(X_NEW, Y_NEW) > 0.4


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"metric": "macro_f"}, "Did you mean 'macro_f1'"),
        ({"metric": 3}, "metric must name a measure"),
        ({"metric": lambda counts: np.nan}, "'custom measure' gave nan"),
        ({"metric": lambda counts: np.inf}, "gave inf"),
        ({"metric": lambda counts: counts.diagonal()}, "returns one finite number"),
        ({"metric": lambda counts: counts[9, 9]}, r"failed \(IndexError"),
        ({"metric": metrics.f1_score}, "takes one array of weighted counts"),
        ({"metric": "precision"}, "needs a floor on recall: set at_recall"),
        ({"metric": "recall", "at_precision": 80}, "got 80"),
        ({"metric": "mcc", "at_recall": 0.8}, "at_recall goes with metric=precision"),
        ({"order": [0, 1, 2]}, "must list each of"),
        ({"order": [0, 1, 2, 7]}, "names '7', which is not a class"),
    ],
)
def test_bad_input_is_named(options, words):
    with pytest.raises(CsoptError, match=words):
        MetricSearchCV(**options, **QUICK).fit(X, y)
