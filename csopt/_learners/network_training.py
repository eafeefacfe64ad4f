"""Training a network: its steps of SGD, and their stages, rates, decay, averaging and stopping."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from csopt._base.math.costs import class_priors, costs_of_rows
from csopt._base.math.link import margin_gradient, softmax, stages
from csopt._base.math.schedules import rate_factors
from csopt._learners import kernels
from csopt._learners.margin_loss import MarginLoss, is_compiled
from csopt._learners.network_model import NetworkModel
from csopt._learners.params import count, number
from csopt.protocols import Array, Fit, FitRequest, Loss

_CHECKS = 50
_PATIENCE = 12
_ROWS_FOR_INPUT_SIZE = 5_000
# With very few columns, a rate divided by a row's squared length would be too noisy.
_LEAST_INPUT_SIZE = 16.0
# Unless `epochs` is given, a fit gets this many steps times weights: about a second.
_WORK = 1e10
# The rest of a step takes as long as this many weights do.
_COMPILED_OVERHEAD, _NUMPY_OVERHEAD = 1_500, 40_000
_EPOCH_LIMITS = (3, 200)
LEAST_ERROR = 0.05
BATCH_ROWS = 32


class NetworkTraining:
    def __init__(self, request: FitRequest) -> None:
        self.request = request
        params, train = request.params, request.train
        self.learning_rate = number(params, "learning_rate", 0)
        self.half_life = number(params, "half_life", 1e-9)
        self.l2 = number(params, "l2", 0)
        self.averaging = number(params, "averaging", 0, 1)
        self.stops = {name: number(params, name, 0, 1) for name in ("first_stop", "last_stop")}
        self.features = readable(train.features)
        weights = np.ones(len(train.labels)) if train.weights is None else train.weights
        # A row of weight 2 is visited twice, unless such weights would make an epoch endless.
        n_rows = np.count_nonzero(weights)
        self.epoch_steps = round(min(max(weights.sum(), n_rows), 3 * n_rows))

        sample = _visits(weights, min(self.epoch_steps, _ROWS_FOR_INPUT_SIZE), 0.5)
        lengths = squared_lengths(self.features[sample]).astype(float)
        # A few wild rows must not set the pace for the rest.
        input_size = float(lengths.clip(max=4 * np.quantile(lengths, 0.95) + 1).mean())
        widths = [count(params, "width", 1)] * count(params, "hidden_layers", 0, 2)
        self.model = NetworkModel.initial(
            class_priors(train.labels, train.n_classes, train.weights),
            count(params, "units", 1),
            [train.features.shape[1], *widths],
            input_size,
            np.random.default_rng(request.seed),
        )
        # Each layer's rate is divided by the squared length of its input, so that one
        # learning rate suits any number of columns and any width.
        self.paces = 1 / np.maximum([input_size, *widths], _LEAST_INPUT_SIZE)
        n_weights = sum(layer.size for layer in self.model.layers)
        if sparse.issparse(train.features):
            # Decay and averaging touch every weight, while a step touches few.
            self.block_steps = min(max(n_weights // 8, 8192), 65_536)
        else:
            self.block_steps = min(max(2**26 // n_weights, 64), 8192)
        epochs = (
            self._affordable_epochs() if params["epochs"] is None else count(params, "epochs", 1)
        )
        self.n_steps = epochs * self.epoch_steps
        self.curve: list[float] = []

    def _affordable_epochs(self) -> int:
        first, *rest = self.model.layers
        # For a sparse matrix, `size` counts the stored values.
        touched = self.features.size / self.features.shape[0] * first.shape[1]
        overhead = _COMPILED_OVERHEAD if is_compiled(self.request.loss.at(1.0)) else _NUMPY_OVERHEAD
        per_step = touched + sum(layer.size for layer in rest) + overhead
        return round(np.clip(_WORK / per_step / self.epoch_steps, *_EPOCH_LIMITS))

    def run(self) -> Fit:
        plan = stages(self.request.loss)
        ends = [start for start, _ in plan[1:]] + [1.0]
        if valid := self.request.valid:
            self.final_loss = MarginLoss(plan[-1][1], valid)
        for index, ((start, loss), end) in enumerate(zip(plan, ends, strict=True)):
            # The stages in between overfit about as soon as the first, so they stop as it did.
            name = "last_stop" if index and end == 1 else "first_stop"
            watched = bool(valid) and (index == 0 or end == 1)
            steps = range(round(start * self.n_steps), round(end * self.n_steps))
            self.stops[name] = self._train_stage(loss, steps, self.stops[name], watched)
        return Fit(self.model, self.curve, self.stops if valid else {})

    def _train_stage(self, loss: Loss, steps: range, stop: float, watched: bool) -> float:
        """Take the share `stop` of the steps. If `watched`, keep the best share, and return it."""
        valid = self.request.valid
        if self.request.is_overdue() or not steps:
            return stop
        judge = MarginLoss(loss, valid) if valid and watched else None
        best, best_share, waited = math.inf, 0.0, 0
        for share, model in self._checkpoints(MarginLoss(loss, self.request.train), steps, stop):
            if not valid:
                self.model = model
                continue
            margins = model.quick_margins(valid.features)
            self.curve.append(self.final_loss.mean(margins))
            if not judge:
                self.model = model
                continue
            value = self.curve[-1] if loss == self.final_loss.loss else judge.mean(margins)
            waited += 1
            if value < best:
                best, best_share, waited, self.model = value, share, 0, model.copy()
            elif waited >= _PATIENCE:
                break
        return best_share if judge else stop

    def _checkpoints(
        self, loss: MarginLoss, steps: range, stop: float
    ) -> Iterator[tuple[float, NetworkModel]]:
        """Train on from `self.model`, pausing with the share done and the averaged weights."""
        live = self.model.copy()
        averaged = live.copy() if self.averaging else live
        yield 0.0, averaged
        # Rows are drawn as often as they weigh, so that every step has the same size.
        weights = loss.weights
        if not weights.any():
            return
        size = weights.sum() / loss.total_weight
        # A stream for each stage lets a refit repeat it, however long the one before it ran on.
        random = np.random.default_rng([self.request.seed, 1, steps.start])
        queue = np.empty(0, dtype=np.int64)
        n_checks = math.ceil(_CHECKS * len(steps) / self.n_steps)
        done, last = 0, round(stop * len(steps))
        for check in range(1, n_checks + 1):
            target = min(len(steps) * check // n_checks, last)
            while done < target and not self.request.is_overdue():
                if not len(queue):
                    queue = _visits(weights, self.epoch_steps, random.random())
                    random.shuffle(queue)
                rows = queue[: min(self.block_steps, target - done)]
                queue = queue[len(rows) :]
                progress = np.arange(steps[done], steps[done] + len(rows), 1.0) / self.n_steps
                factors = rate_factors(self.request.params["schedule"], progress, self.half_life)
                rates = self.learning_rate * factors
                self._decay(live, rates.sum() * self.l2 / loss.total_weight)
                descend(live, loss, self.features, rows, size * rates, self.paces)
                done += len(rows)
                if self.averaging:
                    _move(averaged, live, min(len(rows) / (self.averaging * done), 1.0))
            yield done / len(steps), averaged
            if done == last or done < target:
                return

    def _decay(self, model: NetworkModel, amount: float) -> None:
        for layer, pace in zip(model.layers, self.paces, strict=True) if amount else ():
            layer[:-1] *= math.exp(-amount * pace)
            # Weights that nothing feeds would fade into subnormal numbers, which are slow.
            layer[np.abs(layer) < 1e-15] = 0


def _visits(weights: Array, n_visits: int, phase: float) -> Array:
    """Row numbers in order, each as often as its share of the weight, to within one."""
    if n_visits == len(weights) and weights.min() == weights.max():
        return np.arange(n_visits)
    reached = np.cumsum(weights)
    counts = np.diff(np.floor(reached * (n_visits / reached[-1]) + phase), prepend=0)
    return np.repeat(np.arange(len(weights)), counts.astype(np.int64))


def _move(model: NetworkModel, target: NetworkModel, share: float) -> None:
    for layer, goal in zip(model.layers, target.layers, strict=True):
        layer += share * (goal - layer)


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
