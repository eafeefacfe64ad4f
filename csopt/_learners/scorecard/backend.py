"""The scorecard as a backend."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal, Self

import numpy as np

from csopt._base.errors import CsoptError
from csopt._base.math.costs import costs_of_rows, regrets
from csopt._base.math.link import stages
from csopt._base.matrices import take_rows
from csopt._data.table.columns import Column
from csopt._learners.params import count, number
from csopt._learners.scorecard.candidates import Bins, Candidates
from csopt._learners.scorecard.model import ScorecardModel, indicators
from csopt._learners.scorecard.solver import CardLoss, RealCard, Solver, unit_of
from csopt.protocols import Array, Choice, Fit, FitRequest, Float, Params, Problem, Rows, Space

_MOST_CONDITIONS = 100
_MOST_SPARSE_COLUMNS = 2_000
_MOST_CELLS = 5_000_000
_ENOUGH_ROWS = 10_000
_BLENDS_OF_AXES = np.array([[0, 1], [1, 1], [-1, 1]])


@dataclass(frozen=True)
class Scorecard:
    """A short table of conditions with whole points, taught by a stronger model."""

    columns: Sequence[Column] = ()
    """What the features stand for, so that cuts are round in the user's units."""
    cuts: Mapping[int, Sequence[float]] = field(default_factory=dict)
    """The only cuts that some columns may have."""

    space: ClassVar[Space] = {
        "l2": Float(0.1, 30.0, log=True),
        "label_share": Float(0.0, 1.0),
        "class_weights": Choice((False, True)),
    }
    defaults: ClassVar[Params] = {
        "conditions": 8,
        "teacher": "auto",
        "max_points": 10,
        "max_values": 6,
        "ranges": True,
        "l2": 1.0,
        "label_share": 0.0,
        "class_weights": False,
    }
    encoding: ClassVar[Literal["raw"]] = "raw"
    own_loss: ClassVar[str | None] = None
    flexible: ClassVar[bool] = False
    keeps_monotone: ClassVar[bool] = True
    calibrates_at_cutoffs: ClassVar[bool] = True
    teacher_param: ClassVar[str] = "teacher"
    size_param: ClassVar[str] = "conditions"

    def declines(self, problem: Problem) -> str | None:
        if problem.sparse and problem.n_features > _MOST_SPARSE_COLUMNS:
            return f"it takes at most {_MOST_SPARSE_COLUMNS:,} sparse columns"
        return None

    def starts(self, problem: Problem) -> Sequence[Params]:
        return [{}, {"class_weights": True}]

    def for_columns(self, columns: Sequence[Column]) -> Self:
        return replace(self, columns=columns)

    def fit(self, request: FitRequest) -> Fit:
        params, rows = request.params, _sample(request.train)
        _check_choices(params)
        size = count(params, "conditions", 1, _MOST_CONDITIONS)
        most_points = count(params, "max_points", 1, 1_000)
        if "scorecard" not in rows.cache:
            rows.cache["scorecard"] = Bins(rows.features, rows.labels, self.columns, self.cuts)
        free = np.zeros(rows.features.shape[1], dtype=int)
        monotone = free if request.monotone is None else np.asarray(request.monotone)
        shapes = count(params, "max_values", 1), bool(params["ranges"])
        candidates = Candidates(rows.cache["scorecard"], monotone, *shapes)
        targets = np.eye(rows.n_classes)[rows.labels]
        if rows.taught is not None:
            targets += (1 - number(params, "label_share", 0, 1)) * (rows.taught - targets)
        is_weighted = params["class_weights"] and not request.loss.uses_costs
        stakes = _stakes(rows, targets) if is_weighted else np.ones(rows.n_classes)
        targets *= stakes
        losses = [loss for _, loss in stages(request.loss)]
        cards = _blanks(rows, targets)
        if isinstance(warm := request.warm, ScorecardModel) and warm.conditions:
            cards, losses = [_resumed(warm, rows, np.log(stakes))], losses[-1:]
        l2 = max(number(params, "l2", 0), 1e-6)
        for loss in losses:
            objective = CardLoss(loss, rows, targets)
            solver = Solver(rows.features, candidates, objective, l2, request.is_overdue)
            cards = [min((solver.improve(card, size) for card in cards), key=solver.loss)]
            if request.is_overdue():
                break
        model = solver.rounded(cards[0], most_points)
        weights = np.ones(len(rows.labels)) if rows.weights is None else rows.weights
        usual = indicators(model.conditions, rows.features) @ weights / (weights.sum() or 1.0)
        intercepts = model.intercepts - np.log(stakes)
        return Fit(replace(model, intercepts=intercepts, usual=usual, cuts=self.cuts))

    def load(self, arrays: Mapping[str, Array]) -> ScorecardModel:
        return ScorecardModel.from_arrays(arrays)


def _check_choices(params: Params) -> None:
    for name in ("ranges", "class_weights"):
        if params[name] not in (True, False):
            raise CsoptError(f"{name} must be true or false; got {params[name]!r}.")


def _sample(rows: Rows) -> Rows:
    """A few weights need no more rows than this. Rare classes stay whole, and weights make up."""
    enough = max(_MOST_CELLS // rows.features.shape[1], _ENOUGH_ROWS)
    if len(rows.labels) <= enough:
        return rows
    chances = (enough / rows.n_classes / np.bincount(rows.labels)[rows.labels]).clip(max=1)
    kept = np.flatnonzero(np.random.default_rng(0).random(len(chances)) < chances)
    weights = (1 / chances if rows.weights is None else rows.weights / chances)[kept]
    return replace(
        rows,
        features=take_rows(rows.features, kept),
        labels=rows.labels[kept],
        costs=costs_of_rows(rows.costs, kept),
        weights=weights,
        taught=None if rows.taught is None else rows.taught[kept],
    )


def _stakes(rows: Rows, targets: Array) -> Array:
    """Class weights in proportion to what a mistake on each class costs, and 1 on average."""
    mass = (targets if rows.weights is None else targets * rows.weights[:, None]) + 1e-12
    stakes = (mass * regrets(rows.costs).sum(axis=-1)).sum(axis=0) / mass.sum(axis=0)
    stakes = np.maximum(stakes, 1e-6 * (stakes.max() or 1.0))
    return stakes * mass.sum() / (mass @ stakes).sum()


def _blanks(rows: Rows, targets: Array) -> list[RealCard]:
    """No conditions yet. Several classes start in a few of the orders that part them best."""
    weights = np.ones(len(targets)) if rows.weights is None else rows.weights
    mass = np.maximum(weights @ targets, 1e-9 * weights.sum())
    orders = np.array([[-0.5, 0.5]])
    if rows.n_classes > 2:
        # The two leading axes of a correspondence analysis of the bins against the classes.
        table = rows.cache["scorecard"].sums(targets.T * weights).reshape(-1, len(mass))
        in_slot = table.sum(axis=1, keepdims=True) + 1e-9
        excess = (table - in_slot * mass / mass.sum()) / np.sqrt(in_slot * (mass + 1))
        axes = np.linalg.eigh(excess.T @ excess)[1][:, -2:].T / np.sqrt(mass + 1)
        orders = _BLENDS_OF_AXES @ (axes - axes.mean(axis=1, keepdims=True))
    constant, priors = np.ones((1, len(targets))), np.log(mass / mass.sum())
    return [RealCard((), constant, np.zeros(1), each / unit_of(each), priors) for each in orders]


def _resumed(model: ScorecardModel, rows: Rows, offset: Array) -> RealCard:
    design = np.vstack([np.ones(len(rows.labels)), indicators(model.conditions, rows.features)])
    unit = unit_of(model.slopes)
    weights = np.append(0.0, unit * model.points)
    return RealCard(
        model.conditions, design, weights, model.slopes / unit, model.intercepts + offset
    )
