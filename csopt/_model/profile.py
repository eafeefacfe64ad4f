"""How a model's training rows were spread, in counts from which drift can be told."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from csopt._base.math.costs import regrets
from csopt._base.states import stored_fields
from csopt._data.table.columns import OTHERS, codes_of
from csopt._data.table.schema import Schema
from csopt._data.table.tags import tags_of
from csopt._decide.policy import Decided
from csopt.protocols import Array

_QUANTILES = np.array([0, 0.01, *np.arange(1, 10) / 10, 0.99, 1])
_FEWEST_ROWS = 5
_MOST_CATEGORIES = 2_000


@dataclass(frozen=True)
class Histogram:
    marks: Array
    """Of numbers, the values at which a new band begins. Of categories, their codes."""
    counts: Array = field(default_factory=lambda: np.empty(0))
    """The weight in each band and then of each word, or in each category and then in the others.
    Last, that of the missing values.
    """
    unseen: float = 0.0
    """The weight of categories that the model does not list. In training, what to expect."""
    squares: Array = field(default_factory=lambda: np.empty(0))
    """As `counts`, of the squared weights. They say how far the counts can be trusted."""
    tags: Array = field(default_factory=lambda: np.empty(0, int))
    """The words among the numbers."""

    @classmethod
    def of(cls, values: Any, weights: Array | None = None) -> Self:
        if not isinstance(values, pd.Categorical):
            tags, sizes = np.unique(_tags(values[np.isnan(values)]), return_counts=True)
            bins = cls(_marks(values), tags=tags[(tags > 0) & (sizes >= _FEWEST_ROWS)])
            return bins._of_training(values, weights)
        codes = codes_of(values)
        is_pooled = codes == _code_of_others(values)
        is_listed = (codes >= 0) & ~is_pooled
        sizes = np.bincount(codes[is_listed], minlength=1)
        marks = np.argsort(-sizes, kind="stable")[:_MOST_CATEGORIES]
        bins = cls(marks[sizes[marks] >= _FEWEST_ROWS])._of_training(values, weights)
        # After Good and Turing: rows whose category was only just listed stand for new ones.
        barely = max(_FEWEST_ROWS, sizes[sizes > 0].min(initial=len(codes)) * is_pooled.any()) + 1
        like_new = is_listed & (sizes[codes * is_listed] <= barely)
        like_new &= like_new.sum() >= _FEWEST_ROWS
        extra = like_new.sum() if weights is None else weights[like_new].sum()
        return replace(bins, unseen=bins.unseen + float(extra))

    def _of_training(self, values: Any, weights: Array | None) -> Self:
        counted = self.counting(values, weights)
        if weights is None:
            return counted
        # A bin of a few rows would tell their weights, so it takes them to be the usual ones.
        plain = self.counting(values)
        few, mean = plain.counts < _FEWEST_ROWS, weights.mean()
        return replace(
            counted,
            counts=np.where(few, plain.counts * mean, counted.counts),
            unseen=plain.unseen * mean if plain.unseen < _FEWEST_ROWS else counted.unseen,
            squares=np.where(few, plain.counts * (weights**2).mean(), counted.squares),
        )

    def counting(self, values: Any, weights: Array | None = None, unlisted: Any = False) -> Self:
        """Other rows in the same bins. `unlisted` marks categories that were read as missing."""
        weights = np.ones(len(values)) if weights is None else weights
        last, unseen = len(self.marks), 0.0
        if isinstance(values, pd.Categorical):
            places, codes = np.full(len(values.categories) + 1, last), codes_of(values)
            places[self.marks], places[-1] = np.arange(last), last + 1
            bins = np.where(unlisted, last, places[codes])
            unseen = float(weights[(codes == _code_of_others(values)) | unlisted].sum())
        else:
            bins, gaps = np.searchsorted(self.marks, values, side="right"), np.isnan(values)
            words = pd.Index(self.tags).get_indexer(pd.Index(_tags(values[gaps])))
            bins[gaps] = last + 1 + np.where(words < 0, len(self.tags), words)
        n_bins = last + 2 + len(self.tags)
        counts, squares = (np.bincount(bins, each, n_bins) for each in (weights, weights**2))
        return replace(self, counts=counts, unseen=unseen, squares=squares)

    @property
    def shares(self) -> Array:
        return self.counts / self.counts.sum()

    @property
    def size(self) -> float:
        """Kish's effective number of rows."""
        return float(self.counts.sum() ** 2 / self.squares.sum())

    def plus(self, other: Self) -> Self:
        counts, squares = self.counts + other.counts, self.squares + other.squares
        return replace(self, counts=counts, unseen=self.unseen + other.unseen, squares=squares)

    def to_state(self) -> list[Any]:
        return [self.marks, self.counts, self.unseen, self.squares, self.tags]

    @classmethod
    def from_state(cls, state: list[Any]) -> Self:
        marks, counts, unseen, *newer = state
        marks, counts = np.array(marks if len(marks) else np.empty(0, int)), np.array(counts)
        return cls(marks, counts, unseen, *(newer or [counts]))


def _marks(values: Array) -> Array:
    """Tenths, the outer hundredths, and beyond each end a band that training leaves empty."""
    distinct, sizes = np.unique(values[~np.isnan(values)], return_counts=True)
    if not len(distinct):
        return np.empty(0)
    reached = np.cumsum(sizes)
    places = np.searchsorted(reached, _QUANTILES * reached[-1]).clip(max=len(distinct) - 1)
    # A value that fills a band, as zero often does, gets one to itself.
    after_common = np.flatnonzero(sizes[:-1] >= reached[-1] / 10) + 1
    places = np.union1d(places, after_common)
    marks, is_shared = distinct[places].astype(float), sizes[places] >= _FEWEST_ROWS
    gaps = np.diff(marks) if len(marks) > 1 else np.maximum(abs(marks), 1.0) / 10
    kept = len(marks) if is_shared[-1] or len(marks) < 3 else -1
    marks, is_shared = np.append(marks[:kept], marks[-1] + gaps[-1]), [*is_shared[:kept], False]
    # Any other is rounded, since it would be one row's own value.
    gaps = np.diff(marks)
    steps = 10 ** np.floor(np.log10(np.minimum([gaps[0], *gaps], [*gaps, gaps[-1]]) / 2))
    rounded = np.floor(np.round(marks / steps, 3)) * steps
    return np.unique(np.where(is_shared, marks, rounded).astype(values.dtype))


def _tags(gaps: Array) -> Array:
    return tags_of(gaps) if gaps.dtype == np.float32 else np.zeros(len(gaps), int)


def _code_of_others(values: pd.Categorical) -> int:
    """One that no row has, if the column pools no categories."""
    return int(values.categories.get_loc(OTHERS)) if OTHERS in values.categories else -2


@dataclass(frozen=True)
class Answers:
    """Weighted sums over rows of what a model says of them."""

    proba: Array
    decisions: Array
    expected_cost: float
    stakes: Histogram
    """Of the most that a mistake on each row can cost."""

    @classmethod
    def of(
        cls, decided: Decided, costs: Array, weights: Array | None, like: Self | None = None
    ) -> Self:
        stakes = np.zeros(len(decided.proba)) + regrets(costs).max(axis=(-2, -1))
        each = np.ones(len(stakes)) if weights is None else weights
        return cls(
            each @ decided.proba,
            np.bincount(decided.decisions, each, costs.shape[-1]),
            float(each @ decided.expected_cost),
            like.stakes.counting(stakes, weights) if like else Histogram.of(stakes, weights),
        )

    @property
    def weight(self) -> float:
        return float(self.decisions.sum())

    def plus(self, other: "Answers") -> "Answers":
        return Answers(
            self.proba + other.proba,
            self.decisions + other.decisions,
            self.expected_cost + other.expected_cost,
            self.stakes.plus(other.stakes),
        )

    def to_state(self) -> list[Any]:
        return list(stored_fields(self).values())

    @classmethod
    def from_state(cls, state: list[Any]) -> Self:
        return cls(state[0], state[1], state[2], Histogram.from_state(state[3]))


@dataclass(frozen=True)
class Profile:
    columns: Mapping[str, Histogram]
    rows_per_group: float = 1.0
    """Rows of one group are alike, so together they tell hardly more than one does."""
    importance: Mapping[str, float] = field(default_factory=dict)
    answers: Answers | None = None

    @classmethod
    def of(
        cls,
        schema: Schema,
        features: Any,
        groups: Array | None = None,
        weights: Array | None = None,
    ) -> Self:
        columns = {
            one.name: Histogram.of(features[one.name].values, weights) for one in schema.features
        }
        sizes = np.ones(1) if groups is None else np.bincount(groups)
        return cls(columns, float(sizes @ sizes / sizes.sum()))
