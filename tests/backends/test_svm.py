import time

import numpy as np
import pytest
from registered import CrossEntropy, Svm
from scipy import sparse
from sklearn.datasets import make_blobs, make_classification

from csopt import CsoptError
from csopt._base.math.costs import cheapest, zero_one
from csopt._base.math.link import softmax
from csopt.protocols import FitRequest, Rows

X, Y = make_classification(400, n_features=5, weights=[0.8], flip_y=0.1, random_state=0)
X = X.astype(np.float32)
MISS = np.array([[0.0, 1], [8, 0]])


def margins(features=X, labels=Y, costs=MISS, weights=None, deadline=np.inf, **params):
    rows = Rows(features, labels, costs, weights)
    request = FitRequest(rows, CrossEntropy(), {**Svm.defaults, **params}, deadline=deadline)
    return Svm().load(Svm().fit(request).model.arrays()).margins(features)


@pytest.mark.parametrize("hinge", ["squared", "plain"])
def test_dear_misses_raise_recall(hinge):
    def recall(costs):
        return cheapest(softmax(margins(costs=costs, hinge=hinge)), costs)[Y == 1].mean()

    assert recall(MISS) > recall(zero_one(2)) + 0.1


def test_the_form_of_the_input_changes_nothing():
    by_row = np.broadcast_to(MISS, (len(Y), 2, 2))
    for same in (margins(costs=MISS * 1000), margins(costs=by_row), margins(sparse.csr_matrix(X))):
        np.testing.assert_allclose(same, margins(), atol=1e-5)


def test_a_weight_of_two_is_the_row_twice_and_of_zero_no_row():
    weights = np.arange(len(Y)) % 3
    rows = np.repeat(np.arange(len(Y)), weights)
    weighted = margins(weights=weights.astype(float))[rows]
    np.testing.assert_allclose(weighted, margins(X[rows], Y[rows]), atol=0.01)


@pytest.mark.parametrize("present", [[0, 1, 2, 3], [0, 2, 3], [1, 3], [2]])
def test_classes_may_be_absent_and_decisions_more_than_classes(present):
    centres = 5 * np.eye(4)[present]
    features, numbers = make_blobs(200, centers=centres, cluster_std=0.5, random_state=0)
    labels = np.array(present)[numbers]
    costs = np.column_stack([zero_one(4), np.full(4, 0.3)])
    assert (margins(features, labels, costs).argmax(axis=1) == labels).all()


@pytest.mark.parametrize("costs", [[[0, 0], [5, 0]], [[0, 0], [0, 0]]])
def test_free_mistakes_give_finite_scores(costs):
    assert np.isfinite(margins(costs=np.array(costs, dtype=float))).all()


def test_a_passed_deadline_gives_a_rough_model():
    rough, full = margins(hinge="plain", deadline=time.monotonic() - 1), margins(hinge="plain")
    assert np.isfinite(rough).all()
    assert not np.allclose(rough, full)


@pytest.mark.parametrize("params", [{"C": 0}, {"hinge": "cubed"}])
def test_bad_params_are_named(params):
    with pytest.raises(CsoptError, match=next(iter(params))):
        margins(**params)
