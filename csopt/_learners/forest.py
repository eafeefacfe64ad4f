"""Extra trees or a random forest: grown by scikit-learn, kept as plain arrays."""

import math
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ClassVar, Literal

import numpy as np
from scipy import sparse

from csopt._base.compiled import compiled
from csopt._base.errors import CsoptError, choices_hint
from csopt._base.math.costs import class_priors
from csopt._graph.trees import Ensemble
from csopt._learners.params import count, number
from csopt._learners.trees import ForestModel
from csopt.protocols import Array, Choice, Fit, FitRequest, Float, Int, Params, Problem, Space

_SPLITTERS = ("random", "best")
# Unless `n_trees` is given, a fit gets this many rows times columns tried: under half a second.
_WORK = 3e6
_EFFORT = {"random": 1, "best": 2}
_TREE_LIMITS = (10, 50)
# Fold models are averaged with each other, but a refit stands alone.
_REFIT_FACTOR = 2
# No tree then has more leaves than 16 bits can number.
_MOST_ROWS_PER_TREE = 32_000
_MOST_LEAF_VALUES = 2**23
_TREES_PER_POINT = 10


class Forest:
    """Extra trees or a random forest, which need little tuning."""

    space: ClassVar[Space] = {
        "splitter": Choice(_SPLITTERS),
        "column_power": Float(0.3, 0.9),
        "min_leaf": Int(1, 50, log=True),
        "shrinkage": Float(0.1, 100.0, log=True),
    }
    defaults: ClassVar[Params] = {
        "splitter": "random",
        "column_power": 0.7,
        "min_leaf": 2,
        "shrinkage": 1.0,
        "n_trees": None,
    }
    plain_start: ClassVar[None] = None
    encoding: ClassVar[Literal["trees"]] = "trees"
    own_loss: ClassVar[str | None] = "cross_entropy"
    flexible: ClassVar[bool] = True

    def declines(self, problem: Problem) -> str | None:
        return None

    def starts(self, problem: Problem) -> Sequence[Params]:
        return [{}, {"splitter": "best", "column_power": 0.5, "min_leaf": 3, "shrinkage": 10.0}]

    def fit(self, request: FitRequest) -> Fit:
        grower = _Grower(request)
        valid = request.valid
        votes = np.zeros((len(valid.labels), valid.n_classes)) if valid else None
        grown: list[ForestModel] = []
        curve: list[float] = []
        with ThreadPoolExecutor(request.n_threads) as pool:
            for start in range(0, grower.n_trees, _TREES_PER_POINT):
                numbers = range(start, min(start + _TREES_PER_POINT, grower.n_trees))
                batch = [tree for tree in pool.map(grower.grow, numbers) if tree]
                if not batch:
                    break
                grown += batch
                if valid and votes is not None:
                    votes += np.exp(ForestModel.joined(batch).margins(valid.features)) * len(batch)
                    own = votes[np.arange(len(votes)), valid.labels] / len(grown)
                    curve.append(float(np.average(-np.log(own), weights=valid.weights)))
        return Fit(ForestModel.joined(grown), curve)

    def load(self, arrays: Mapping[str, Array]) -> ForestModel:
        return ForestModel.from_arrays(arrays)


class _Grower:
    """Grows single trees: scikit-learn's forests take longer to set one up than to grow it."""

    def __init__(self, request: FitRequest) -> None:
        self.request = request
        params, train = request.params, request.train
        self.splitter = params["splitter"]
        if self.splitter not in _SPLITTERS:
            hint = choices_hint(self.splitter, _SPLITTERS)
            raise CsoptError(f"There is no splitter {self.splitter!r}. {hint}")
        self.shrinkage = number(params, "shrinkage", 0)
        # A power of the columns' number suits both ten of them and a hundred thousand.
        power = number(params, "column_power", 0, 1)
        self.max_features = round(train.features.shape[1] ** power)
        self.weights = np.ones(len(train.labels)) if train.weights is None else train.weights
        self.rows = np.flatnonzero(self.weights)
        n_rows = min(len(self.rows), _MOST_ROWS_PER_TREE)
        if params["n_trees"] is None:
            work = n_rows * self.max_features * _EFFORT[self.splitter]
            self.n_trees = round(np.clip(_WORK / work, *_TREE_LIMITS))
            self.n_trees *= 1 if request.valid else _REFIT_FACTOR
        else:
            self.n_trees = count(params, "n_trees", 1)
        values = n_rows * train.n_classes * self.n_trees
        self.min_leaf = max(count(params, "min_leaf", 1), math.ceil(values / _MOST_LEAF_VALUES))
        self.priors = class_priors(train.labels, train.n_classes, train.weights)
        self.is_sampled = len(self.rows) > _MOST_ROWS_PER_TREE
        self.features = None if self.is_sampled else _by_column(train.features[self.rows])

    def grow(self, number: int) -> ForestModel | None:
        """The tree with this number, whichever thread grows it; None if time has run out."""
        # Its import takes a second, which a search without forests can spare.
        from sklearn import config_context
        from sklearn.tree import DecisionTreeClassifier

        if number and self.request.is_overdue():
            return None
        train, rows, features = self.request.train, self.rows, self.features
        random = np.random.default_rng([self.request.seed, number])
        if features is None:
            rows = np.sort(random.choice(rows, _MOST_ROWS_PER_TREE, replace=False, shuffle=False))
            features = _by_column(train.features[rows])
        weights = self.weights[rows]
        if self.splitter == "best" and not self.is_sampled:
            draws = random.integers(len(rows), size=len(rows))
            weights = weights * np.bincount(draws, minlength=len(rows))
        tree = DecisionTreeClassifier(
            criterion="log_loss",
            splitter=self.splitter,
            max_features=self.max_features,
            min_samples_leaf=self.min_leaf,
            random_state=int(random.integers(2**31)),
        )
        # The input check is also where scikit-learn finds the columns that have gaps.
        has_gaps = not sparse.issparse(features) and bool(np.isnan(features.min()))
        with config_context(skip_parameter_validation=True):
            tree.fit(features, train.labels[rows], weights, check_input=has_gaps)
        return ForestModel.of(self._as_ensemble(tree))

    def _as_ensemble(self, classifier: Any) -> Ensemble:
        tree = classifier.tree_
        children = np.column_stack([tree.children_left, tree.children_right])
        shares = np.zeros((tree.node_count, len(self.priors)))
        shares[:, classifier.classes_] = tree.value[:, 0]
        shares[0] = self.priors
        sizes = np.array(tree.weighted_n_node_samples)
        return Ensemble.from_nodes(
            n_nodes=[tree.node_count],
            left=tree.children_left,
            right=tree.children_right,
            columns=tree.feature,
            thresholds=tree.threshold,
            gaps_go_right=tree.missing_go_to_left == 0,
            values=_shrunk(shares, children, sizes, self.shrinkage),
            sizes=sizes,
        )


@compiled
def _shrunk(shares: Array, children: Array, sizes: Array, shrinkage: float) -> Array:
    """Each node's class shares, after each split's effect is damped by how few rows it had."""
    proba = shares.copy()
    for node in range(len(shares)):
        if children[node, 0] < 0:
            continue
        trust = sizes[node] / (sizes[node] + shrinkage)
        for side in range(2):
            child = children[node, side]
            for j in range(shares.shape[1]):
                proba[child, j] = proba[node, j] + trust * (shares[child, j] - shares[node, j])
    return proba


def _by_column(features: Any) -> Any:
    if sparse.issparse(features):
        return sparse.csc_matrix(features, dtype=np.float32)
    return np.asfortranarray(features, dtype=np.float32)
