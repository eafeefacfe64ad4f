"""Small problems, and one-line fits, for the tests of the linear, network and forest backends."""

import numpy as np

from csopt._base.math.costs import cheapest, paid
from csopt._base.math.link import softmax
from csopt._base.math.losses import CrossEntropy
from csopt.protocols import FitRequest, Rows

MISS_5 = np.array([[0.0, 1.0], [5.0, 0.0]])
THREE_CLASSES = np.array([[0.0, 1.0, 2.0], [6.0, 0.0, 1.0], [3.0, 2.0, 0.0]])


def clouds(n_rows=400, costs=MISS_5, seed=0, n_columns=4):
    random = np.random.default_rng(seed)
    labels = random.integers(costs.shape[-2], size=n_rows)
    features = random.normal(size=(n_rows, n_columns)) + 1.5 * np.eye(n_columns)[labels]
    return Rows(features.astype(np.float32), labels, costs)


def crossed(n_rows=600, seed=0):
    """Opposite quadrants share a class, so no line does better than chance."""
    features = np.random.default_rng(seed).normal(size=(n_rows, 2)).astype(np.float32)
    return Rows(features, (features.prod(axis=1) > 0).astype(np.int64), 1 - np.eye(2))


def fit(backend, train, loss=CrossEntropy(), *, valid=None, request=None, **params):  # noqa: B008
    params = {**backend.defaults, **params}
    return backend.fit(FitRequest(train, loss, params, valid, **(request or {})))


def proba(fitted, rows):
    return softmax(fitted.model.margins(rows.features))


def mean_cost(fitted, rows):
    return paid(rows.labels, cheapest(proba(fitted, rows), rows.costs), rows.costs).mean()


def with_repeats(rows):
    """The same rows twice over: with weights of 0, 1 and 2, and repeated that many times."""
    counts = np.array([0, 1, 2, 2])[np.arange(len(rows.labels)) % 4]
    repeated = Rows(rows.features.repeat(counts, axis=0), rows.labels.repeat(counts), rows.costs)
    return Rows(rows.features, rows.labels, rows.costs, counts.astype(float)), repeated


def run_out_after(monkeypatch, n_looks):
    """Make the deadline pass after this many looks at it; returns the answers given."""
    answers = []

    def is_overdue(request):
        answers.append(len(answers) >= n_looks)
        return answers[-1]

    monkeypatch.setattr(FitRequest, "is_overdue", is_overdue)
    return answers
