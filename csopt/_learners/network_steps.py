"""Steps of SGD on a block of rows: compiled for the built-in losses, in NumPy for any other."""

from typing import Any

import numpy as np
from scipy import sparse

from csopt._base.math.costs import costs_of_rows
from csopt._base.math.link import margin_gradient, softmax
from csopt._learners import kernels
from csopt._learners.margin_loss import MarginLoss
from csopt._learners.network_model import NetworkModel
from csopt.protocols import Array

LEAST_ERROR = 0.05
BATCH_ROWS = 32


def readable(features: Any) -> Any:
    """The features as `descend` reads them. Those from the encoder need no copy."""
    if not sparse.issparse(features):
        return np.ascontiguousarray(features, dtype=np.float32)
    matrix = sparse.csr_matrix(features, dtype=np.float32)
    matrix.indices = np.ascontiguousarray(matrix.indices, dtype=np.int32)
    return matrix


def descend(
    model: NetworkModel, loss: MarginLoss, features: Any, rows: Array, rates: Array, paces: Array
) -> None:
    """Visit `rows` in order. A layer's step is the row's rate times the layer's pace.

    `loss.weights` are left to the caller, who draws the rows and sizes the rates by them.
    """
    if not loss.is_compiled:
        for start in range(0, len(rows), BATCH_ROWS):
            batch = slice(start, start + BATCH_ROWS)
            _batch_step(model, loss, features, rows[batch], rates[batch], paces)
        return
    if sparse.issparse(features):
        values, columns = features.data, features.indices.view(np.uint32)
        spans = np.array([features.indptr[rows], features.indptr[rows + 1]], dtype=np.int64)
    else:
        # Gathering the block first lets the processor fetch many scattered rows at once.
        values, columns = np.take(features, rows, axis=0).ravel(), np.empty(0, np.uint32)
        starts = np.arange(0, len(values), features.shape[1])
        spans = np.array([starts, starts + features.shape[1]])
    common = (values, columns, spans, loss.labels[rows], loss.gains_of(rows), loss.R)
    if not model.hidden:
        kernels.descend_plain(*common, rates * paces[0], model.n_classes, model.head)
        return
    first, second, *_ = (*model.hidden, np.empty((0, 0), np.float32))
    longest = int((spans[1] - spans[0]).max())
    kernels.descend_deep(
        *common, rates, model.n_classes, model.head, first, second, paces, longest, LEAST_ERROR
    )


def _batch_step(
    model: NetworkModel, loss: MarginLoss, features: Any, rows: Array, rates: Array, paces: Array
) -> None:
    """The sum of the steps that the rows would each take from the same weights."""
    *inputs, scores = model.outputs(features[rows])
    margins = model.pooled(scores)
    units = scores.shape[1] // model.n_classes
    costs = costs_of_rows(loss.costs, rows)
    by_margin = margin_gradient(loss.loss, softmax(margins), loss.labels[rows], costs)
    errors = by_margin.repeat(units, axis=1) * np.exp(scores - margins.repeat(units, axis=1))
    for depth, layer in reversed(list(enumerate(model.layers))):
        below: Any = inputs[depth]
        length = np.sqrt(np.square(errors).sum(axis=1))
        longest = kernels.LARGEST_MOVE / (length * (squared_lengths(below) + 1) + 1e-30)
        steps = errors * np.minimum(rates * paces[depth], longest)[:, None]
        if depth:
            errors = errors @ layer[:-1].T * (below > 0)
        touched: Any = slice(-1)
        if sparse.issparse(below):
            touched = np.unique(below.indices)
            below = below[:, touched]
        layer[touched] -= below.T @ steps.astype(np.float32)
        layer[-1] -= steps.sum(axis=0)


def squared_lengths(features: Any) -> Array:
    if sparse.issparse(features):
        return np.asarray(features.power(2).sum(axis=1)).ravel()
    return np.einsum("ij,ij->i", features, features)
