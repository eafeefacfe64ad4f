"""A softmax model trained by L-BFGS, one stage of the loss after another."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Literal

import numpy as np
from scipy import linalg, optimize, sparse

from csopt._base.math.costs import class_priors, costs_of_rows
from csopt._base.math.link import margin_curvature, softmax, stages
from csopt._base.math.losses import CrossEntropy
from csopt._learners.margin_loss import MarginLoss, is_compiled
from csopt._learners.models import LinearModel, centre_of
from csopt._learners.params import count, number
from csopt._learners.starts import recall, remember
from csopt.protocols import Array, Fit, FitRequest, Float, Loss, Params, Problem, Space

_BLOCK_VALUES = 2**19
_ROWS_FOR_CURVATURE = 6_000
_MOST_COLUMNS_TO_WHITEN = 400
_ITERATIONS_PER_POINT = 5


class Linear:
    """A linear scorecard: quick, readable, and where the Bregman loss helps most."""

    space: ClassVar[Space] = {"l2": Float(1e-3, 1e3, log=True)}
    defaults: ClassVar[Params] = {"l2": 1.0, "max_iterations": 100, "teacher": "none"}
    encoding: ClassVar[Literal["scaled"]] = "scaled"
    own_loss: ClassVar[str | None] = None
    flexible: ClassVar[bool] = False
    keeps_monotone: ClassVar[bool] = True
    shares_starts: ClassVar[bool] = True
    teacher_param: ClassVar[str] = "teacher"

    def as_student(self) -> "LinearStudent":
        return LinearStudent()

    def declines(self, problem: Problem) -> str | None:
        return None

    def starts(self, problem: Problem) -> Sequence[Params]:
        return [{}, {"l2": 20.0}, {"l2": 0.03}]

    def fit(self, request: FitRequest) -> Fit:
        solver = _LinearSolver(request)
        path = [loss for _, loss in stages(request.loss)]
        # A warm start is only safe where the optimum is unique.
        if path == [CrossEntropy()] and isinstance(request.warm, LinearModel):
            weights = solver.minimise(path[0], request.warm.weights)
        else:
            weights = solver.follow(path)
        solver.record(weights)
        return Fit(LinearModel(weights, centre_of(request.train)), solver.curve)

    def load(self, arrays: Mapping[str, Array]) -> LinearModel:
        return LinearModel.from_arrays(arrays)


class LinearStudent(Linear):
    is_student: ClassVar[bool] = True


class _LinearSolver:
    def __init__(self, request: FitRequest) -> None:
        self.request = request
        self.train = request.train
        self.l2 = number(request.params, "l2", 0)
        self.max_iterations = count(request.params, "max_iterations", 1)
        features = self.train.features
        slices = _blocks(features)
        self.blocks = [(rows, features[rows] if len(slices) > 1 else features) for rows in slices]
        # Softmax ignores a shift of all margins, so J - 1 directions are enough.
        self.contrasts = linalg.helmert(self.train.n_classes)
        # With two classes the one contrast falls as the log-odds rise.
        self.signs = -np.append(
            request.monotone if request.monotone is not None else np.zeros(features.shape[1]), 0
        )
        self.watched = request.valid or self.train
        self.watched_loss = MarginLoss(request.loss.at(1.0), self.watched)
        self.curve: list[float] = []

    def priors(self) -> Array:
        train = self.train
        weights = np.zeros((train.features.shape[1] + 1, train.n_classes))
        weights[-1] = np.log(class_priors(train.labels, train.n_classes, train.weights))
        return weights

    def follow(self, path: Sequence[Loss]) -> Array:
        """Solve each loss from the one before, unless an earlier fit has come the same way."""
        if not path:
            return self.priors()
        if not all(map(is_compiled, path)):
            return self.minimise(path[-1], self.follow(path[:-1]))
        costs = self.train.costs if any(loss.uses_costs for loss in path) else None
        key = (self.l2, self.max_iterations, repr(path), costs)
        if (weights := recall(self.request, "linear", key)) is not None:
            self.record(weights)
            return weights
        weights = self.minimise(path[-1], self.follow(path[:-1]))
        if not self.request.is_overdue():
            remember(self.request, "linear", key, weights)
        return weights

    def record(self, weights: Array) -> None:
        margins = LinearModel(weights).margins(self.watched.features)
        self.curve.append(self.watched_loss.mean(margins))

    def minimise(self, loss: Loss, start: Array) -> Array:
        if self.request.is_overdue():
            return start
        bound = MarginLoss(loss, self.train)
        stretch, stretch_back = self._preconditioner(bound, start)
        origin = start @ self.contrasts.T
        iterations, bounds = 0, None
        if self.signs.any():
            lengths = np.where(self.signs, stretch(np.ones(origin.shape))[:, 0], 1.0)
            edges = -origin[:, 0] / lengths
            bounds = optimize.Bounds(
                np.where(self.signs > 0, edges, -np.inf), np.where(self.signs < 0, edges, np.inf)
            )

        def point(step: Array) -> Array:
            moved = origin + stretch(step.reshape(origin.shape))
            # A weight at its bound may lie a rounding error beyond it.
            return np.where(moved * self.signs[:, None] < 0, 0.0, moved) if bounds else moved

        def objective(step: Array) -> tuple[float, Array]:
            value, gradient = self._objective(bound, point(step))
            return value, stretch_back(gradient).ravel()

        def after_iteration(step: Array) -> None:
            nonlocal iterations
            iterations += 1
            if self.request.is_overdue():
                raise StopIteration
            if self.request.valid and iterations % _ITERATIONS_PER_POINT == 1:
                self.record(point(step) @ self.contrasts)

        result = optimize.minimize(
            objective,
            np.zeros(origin.size),
            jac=True,
            method="L-BFGS-B",
            bounds=bounds,
            callback=after_iteration,
            # The products are in float32, whose noise a finer tolerance would only chase.
            options={"maxiter": self.max_iterations, "ftol": 1e-7, "gtol": 1e-4, "maxls": 12},
        )
        return point(result.x) @ self.contrasts

    def _objective(self, bound: MarginLoss, point: Array) -> tuple[float, Array]:
        """The mean penalised loss and its gradient, where `point` weighs the contrasts."""
        # Two classes need one product a row. With more, each row's contrasts would cost more.
        by_row = self.contrasts.astype(np.float32) if len(self.contrasts) == 1 else None
        single = (point @ self.contrasts if by_row is None else point).astype(np.float32)
        value, gradient = self.l2 / 2 * float(np.square(point[:-1]).sum()), np.zeros(single.shape)
        for rows, features in self.blocks:
            scores = features @ single[:-1] + single[-1]
            part, pull = bound.summed(scores if by_row is None else np.dot(scores, by_row), rows)
            pull = pull if by_row is None else np.dot(pull, by_row.T)
            value += part
            gradient[:-1] += features.T @ pull
            gradient[-1] += pull.sum(axis=0, dtype=float)
        gradient = gradient @ self.contrasts.T if by_row is None else gradient
        gradient[:-1] += self.l2 * point[:-1]
        return value / bound.total_weight, gradient / bound.total_weight

    def _preconditioner(
        self, bound: MarginLoss, weights: Array
    ) -> tuple[Callable[[Array], Array], Callable[[Array], Array]]:
        """A change of variables that evens out the curvature at `weights`, and its transpose.

        On correlated columns L-BFGS then needs tens of iterations instead of hundreds. A weight
        with a sign to keep follows one variable alone, so that its bound stays a bound.
        """
        train = self.train
        n_columns = train.features.shape[1]
        is_sparse = sparse.issparse(train.features)
        rows = slice(None, None, 1 if is_sparse else len(train.labels) // _ROWS_FOR_CURVATURE + 1)
        features = train.features[rows]
        proba = softmax(LinearModel(weights).margins(features))
        bend = margin_curvature(bound.loss, proba, costs_of_rows(train.costs, rows)).sum(axis=1)
        # The floor keeps steps modest along columns whose rows are all far from a boundary.
        bend = bound.scale * bend / len(self.contrasts) + 1e-3
        shares = np.ones(len(bend)) if train.weights is None else train.weights[rows] + 1e-12
        bend = (bend * shares / shares.sum()).astype(np.float32)
        ridge = np.append(np.full(n_columns, self.l2 / bound.total_weight), 0.0) + 1e-6
        if is_sparse or n_columns > _MOST_COLUMNS_TO_WHITEN:
            squares = features.power(2) if is_sparse else np.square(features)
            factors = (np.append(squares.T @ bend, bend.sum()) + ridge)[:, None] ** -0.5
            return factors.__mul__, factors.__mul__
        rooted = np.column_stack([features, np.ones_like(bend)]) * np.sqrt(bend)[:, None]
        curvature, free, held = rooted.T @ rooted + np.diag(ridge), self.signs == 0, self.signs != 0
        values, vectors = np.linalg.eigh(curvature[np.ix_(free, free)])
        matrix = whitening = vectors / np.sqrt(np.maximum(values, 1e-6 * values[-1]))
        if held.any():
            matrix = np.eye(len(free))
            matrix[np.ix_(free, free)] = whitening
            matrix[np.ix_(free, held)] = -whitening @ whitening.T @ curvature[np.ix_(free, held)]
            left = (matrix * (curvature @ matrix)).sum(axis=0)
            matrix[:, held] /= np.sqrt(np.maximum(left[held], 1e-6 * values[-1]))
        return matrix.dot, matrix.T.dot


def _blocks(features: Any) -> list[slice]:
    """Runs of rows that fit the processor's cache. Slicing a sparse matrix would copy it."""
    if sparse.issparse(features):
        return [slice(None)]
    size = max(_BLOCK_VALUES // features.shape[1], 256)
    return [slice(start, start + size) for start in range(0, max(len(features), 1), size)]
