"""The seams that plugins implement: `Loss`, `Backend`, `FeatureStep`, `Strategy`, `Measure`.

Shapes use n for rows, J for classes and K for decisions. Labels are class numbers from 0.
Costs are `[true][decision]`: (J, K) when all rows share them and (n, J, K) otherwise.
"""

from __future__ import annotations

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol, TypeAlias

from numpy.typing import NDArray

if TYPE_CHECKING:
    import pandas as pd

__all__ = [
    "Backend",
    "Choice",
    "Feature",
    "FeatureMaker",
    "FeatureRequest",
    "FeatureStep",
    "Fit",
    "FitRequest",
    "Float",
    "History",
    "Int",
    "Loss",
    "Measure",
    "Model",
    "Problem",
    "Rows",
    "Step",
    "Strategy",
]

Array: TypeAlias = NDArray[Any]
Params: TypeAlias = Mapping[str, Any]


@dataclass(frozen=True)
class Float:
    """A range of real values. With `log`, `value - origin` is searched on a log scale."""

    low: float
    high: float
    log: bool = False
    origin: float = 0.0
    _stored_kind: ClassVar[str] = "float"


@dataclass(frozen=True)
class Int:
    """A range of whole numbers, both ends included."""

    low: int
    high: int
    log: bool = False
    _stored_kind: ClassVar[str] = "int"


@dataclass(frozen=True)
class Choice:
    """A few unordered options: text, numbers or booleans."""

    options: tuple[Any, ...]
    _stored_kind: ClassVar[str] = "choice"


Range: TypeAlias = Float | Int | Choice
Space: TypeAlias = Mapping[str, Range]


class Loss(Protocol):
    """A loss on class probabilities: a frozen dataclass whose fields all have defaults."""

    space: ClassVar[Space]
    """The fields that the search varies."""

    uses_costs: ClassVar[bool]
    """Whether the loss reads `costs`. If not, the F-measure search weights the classes."""

    def value(self, proba: Array, labels: Array, costs: Array) -> Array:
        """Each row's loss, (n,): never negative, and in any unit."""

    def gradient(self, proba: Array, labels: Array, costs: Array) -> Array:
        """The derivative by each probability, (n, J), up to a constant in each row."""

    def curvature(self, proba: Array, costs: Array) -> Array:
        """(n, J), never negative: `proba**2 * curvature` is a booster's Hessian."""

    def at(self, progress: float) -> Loss:
        """The loss to train with when this share of training, from 0 to 1, is done."""


@dataclass(frozen=True)
class Problem:
    """What a backend may know of the data before it sees any."""

    task: str
    """The name of the goal, such as `cost` or `fmeasure`."""
    n_rows: int
    n_features: int
    n_classes: int
    sparse: bool = False


@dataclass(frozen=True)
class Rows:
    """Encoded rows. `features` is a float32 array, or a SciPy CSR matrix."""

    features: Any
    labels: Array
    costs: Array
    weights: Array | None = None
    cache: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)
    """Outlives the fit: the place for work that depends on `features` and `labels` alone."""
    taught: Array | None = None
    """A teacher's probabilities, (n, J), if the backend has one. It never saw `valid`."""
    n_made_up: int = 0
    """How many of the rows, the last ones, are made up. Their labels are those of their sources."""

    @property
    def n_classes(self) -> int:
        return int(self.costs.shape[-2])


class Model(Protocol):
    """A fitted learner.

    It should also have `to_graph(features)`, which is given a `csopt.graph.Node` and returns the
    node of its margins. That brings reasons, ONNX and SQL.

    A model that no graph can describe may have `contributions(features)`, for reasons alone. That
    returns each feature column's part in each margin, (n, n_features, J), and the base, (J,): they
    sum to `margins`. For sparse features the parts may be a sparse matrix, (n, n_features * J).
    """

    def margins(self, features: Any) -> Array:
        """Scores, (n, J), whose softmax estimates the class probabilities."""

    def arrays(self) -> Mapping[str, Array]:
        """The whole state as numeric arrays, for `Backend.load`."""


@dataclass(frozen=True)
class FitRequest:
    """Everything one fit depends on."""

    train: Rows
    loss: Loss
    params: Params
    """A value for every name in the backend's `defaults`."""
    valid: Rows | None = None
    """Rows for early stopping and the learning curve; absent in a final refit."""
    seed: int = 0
    n_threads: int = 1
    deadline: float = math.inf
    """A `time.monotonic()` reading. Once it passes, return the model as it stands."""
    warm: Model | None = None
    """A fit to the same rows under nearby costs, which may serve as the starting point."""
    monotone: Array | None = None
    """For each feature column, 1 if the log-odds of class 1 over class 0 must never fall as it
    rises, -1 if they must never rise, and 0 if they are free. Only a backend whose class says
    `keeps_monotone = True` is ever given any."""

    def is_overdue(self) -> bool:
        return time.monotonic() > self.deadline


@dataclass(frozen=True)
class Fit:
    """What a backend hands back."""

    model: Model
    curve: Sequence[float] = ()
    """The loss as training went on, on the validation rows if there were any."""
    settled: Params = field(default_factory=dict)
    """Numeric params that early stopping fixed; they let a refit do without `valid`."""


class Backend(Protocol):
    """A family of learners, built without arguments."""

    space: ClassVar[Space]
    """The params that the search varies."""

    defaults: ClassVar[Params]
    """A strong value for every param, searched or not."""

    encoding: ClassVar[Literal["scaled", "squashed", "trees", "raw"]]
    """`scaled`: standardised and imputed. `squashed`: the same, with long tails pulled in.
    `trees`: as measured, with NaN where missing. `raw`: the typed columns, not yet encoded."""

    own_loss: ClassVar[str | None]
    """The name of the loss that the learner is tied to, or None if it trains with any."""

    flexible: ClassVar[bool]
    """Whether it can fit its training rows so well that their errors say nothing."""

    def declines(self, problem: Problem) -> str | None:
        """Why this backend cannot serve the problem, or None if it can."""

    def fit(self, request: FitRequest) -> Fit:
        """Train one model. The same request gives the same model."""

    def load(self, arrays: Mapping[str, Array]) -> Model:
        """Rebuild a model from `Model.arrays`."""


@dataclass(frozen=True)
class Feature:
    """A column that a feature step adds."""

    name: str
    """In words, for the report. Columns that share a name, such as one a class, count as one."""
    sources: tuple[str, ...]
    """The input columns that it is made from."""


@dataclass(frozen=True)
class FeatureRequest:
    """The training rows of one fold, and all else that a feature step may depend on."""

    rows: pd.DataFrame
    """Numbers are floats, categories `category`, dates `datetime64` and prose `str`."""
    labels: Array
    n_classes: int
    weights: Array
    splits: Sequence[tuple[Array, Array]]
    """Pairs of rows to learn from and rows to give values to, which has each row once. They
    keep groups whole and learn from earlier rows only, so the first of a pair may be empty."""
    groups: Array | None = None
    times: Array | None = None
    seed: int = 0
    deadline: float = math.inf
    """A `time.monotonic()` reading. Once it passes, return the features found so far."""
    min_text_rows: int = 5
    """The fitted step must hold no text, or piece of one, that fewer rows share."""

    def is_overdue(self) -> bool:
        return time.monotonic() > self.deadline


class FeatureMaker(Protocol):
    """A fitted feature step.

    It should also have `to_graph(columns)`, which is given `csopt.graph.Columns` and returns the
    node of the added columns. Without that, its models cannot be exported.
    """

    @property
    def features(self) -> Sequence[Feature]:
        """One for each added column; there may be none."""

    def transform(self, rows: pd.DataFrame) -> Array:
        """The added columns, (n, m), with NaN for missing values. No row affects another."""

    def state(self) -> Mapping[str, Any]:
        """Nested dicts and lists of JSON values and numeric arrays, for `FeatureStep.load`."""


class FeatureStep(Protocol):
    """A way to add numeric columns to a table, built without arguments."""

    def declines(self, rows: pd.DataFrame) -> str | None:
        """Why it has nothing to add to columns of these types, or None if it may have."""

    def fit(self, request: FeatureRequest) -> tuple[FeatureMaker, Array]:
        """The fitted step, and the added columns of the request's rows.

        No value may depend on its own row's label: learn from labels through `request.splits`.
        """

    def load(self, state: Mapping[str, Any]) -> FeatureMaker:
        """Rebuild the fitted step from `FeatureMaker.state`."""


@dataclass(frozen=True)
class Step:
    """One fit under the costs a(t): `1 + beta**2 - t` for a miss and `t` for a false alarm."""

    t: float
    fn: float
    fp: float
    f_measure: float
    epsilon: float
    """How far its total cost under a(t) is taken to lie above the best of its model class."""


@dataclass(frozen=True)
class History:
    """A search over t so far. Counts are sums of row weights."""

    positives: float
    negatives: float
    """The most false positives there can be: the negative rows, or all rows under micro-F."""
    beta: float = 1.0
    steps: Sequence[Step] = ()
    pending: Sequence[float] = ()
    """Values of t that are taken, but have no result."""
    reached: float = 0.0
    """The best F of any fit, at any threshold on its scores."""
    bound: float = 1.0
    """No model of the class has a higher F, if every step's `epsilon` is true."""

    @property
    def taken(self) -> list[float]:
        """Every t that is fitted or pending, in rising order."""
        return sorted([*(step.t for step in self.steps), *self.pending])


class Strategy(Protocol):
    """A way to search t: a frozen dataclass whose fields all have defaults."""

    @property
    def max_fits(self) -> int:
        """The most fits in one search."""

    @property
    def tolerance(self) -> float | None:
        """The search ends once the bound is this close to the best F; never, if None."""

    @property
    def threshold(self) -> bool:
        """Whether a fit is judged at the best threshold on its scores, rather than at its own."""

    def propose(self, history: History) -> float | None:
        """A t between 0 and `1 + beta**2` that is not yet taken, or None if none is worth a fit."""


class Measure(Protocol):
    """A goal for `task=metric`, registered in `csopt.goals`: a class built without arguments.

    Two members are optional. With `ordered = True`, classes whose labels are text need
    `dataset.order`. `gradient(confusion)` gives the derivative by each cell, up to a constant in
    each row; without it the cells are probed one by one, which serves up to 50 classes.

    Examples
    --------
    >>> class WorstRecall:
    ...     title = "worst recall"
    ...
    ...     def __call__(self, confusion):
    ...         return (confusion.diagonal() / confusion.sum(axis=1)).min()
    """

    title: ClassVar[str]
    """Its name as it stands in a sentence."""

    def __call__(self, confusion: Array) -> float:
        """The score of weighted counts, `[true][decision]`; higher is better."""
