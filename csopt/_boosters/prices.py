"""The costs of a booster objective, matched to whichever rows the booster hands over."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from csopt._base.errors import CsoptError, listing
from csopt._base.math.costs import regrets
from csopt._base.math.labels import Label, class_numbers, sorted_labels
from csopt._data.costs.alone import costs_for
from csopt._data.costs.costs import Costs
from csopt._data.costs.parsing import classes_named, count_classes
from csopt.protocols import Array

_ROWS_FOR_A_GLANCE = 10_000


@dataclass(frozen=True)
class Prices:
    """`values` is (J, K) or (n, J, K); per-row costs may be a Dask array."""

    values: Any
    classes: tuple[Label, ...]
    decisions: tuple[Label, ...]

    @classmethod
    def read(cls, costs: Any, classes: tuple[Label, ...] | None = None) -> Self:
        """Costs in any form. Unless they or `classes` give labels, classes count from 0."""
        classes = classes or classes_named(costs) or tuple(range(count_classes(costs) or 0))
        if len(classes) < 2:
            raise CsoptError(
                "An objective needs the costs of two classes or more: a matrix [true][decision] "
                "such as [[0, 1], [5, 0]], a mapping {true: {decision: cost}}, or an array of "
                f"shape (rows, classes, decisions). Got {costs!r:.80}."
            )
        if is_lazy(costs):
            costs = costs.compute_chunk_sizes() if np.isnan(costs.shape[0]) else costs
            decisions = costs_for(np.zeros((1, *costs.shape[1:])), classes).decisions
            return cls(costs.rechunk({1: -1, 2: -1}), classes, decisions)
        parsed = costs_for(costs, classes)
        values = parsed.bind() if parsed.by_row is None else parsed.by_row
        return cls(values, classes, parsed.decisions)

    @property
    def per_row(self) -> bool:
        return bool(self.values.ndim == 3)

    def varies(self) -> bool:
        """Whether some rows' costs differ from others'. Those on a cluster are taken to."""
        return self.per_row and (is_lazy(self.values) or (self.values != self.values[0]).any())

    def glance(self) -> Array:
        """The costs, or those of enough rows to judge them by."""
        if is_lazy(self.values):
            first = int(np.argmax(self.values.chunks[0]))
            return self._checked(self.values.blocks[first][:_ROWS_FOR_A_GLANCE].compute())
        return self.values[:: len(self.values) // _ROWS_FOR_A_GLANCE + 1]

    def typical_regret(self) -> float:
        return float(regrets(self.glance()).max(axis=(-2, -1)).mean())

    def doubts(self) -> list[str]:
        costs = self.glance()
        typical = costs.mean(axis=0) if self.per_row else costs
        return Costs(self.classes, self.decisions, ()).with_matrix(typical).doubts(costs)

    def of_rows(self, n_rows: int, numbers: Array | None, remedy: str) -> Array:
        """The costs of `n_rows` rows: those with these `numbers`, or else all, in order."""
        if not self.per_row:
            return self.values
        if not n_rows:
            return np.empty((0, *self.values.shape[1:]))
        known = len(self.values)
        if (n_rows != known) if numbers is None else (numbers.max() >= known):
            found = f"{n_rows:,} rows" if numbers is None else f"row number {numbers.max():,}"
            raise CsoptError(f"The per-row costs are for {known:,} rows, not {found}. {remedy}")
        if not is_lazy(self.values):
            return self.values if numbers is None else self.values[numbers]
        return self._checked(_fetch(self.values, np.arange(known) if numbers is None else numbers))

    def numbers(self, labels: Any) -> Array:
        """Class numbers from labels, which may be those numbers already."""
        labels = np.asarray(labels).ravel()
        try:
            return class_numbers(labels, self.classes)
        except CsoptError:
            found = sorted_labels(labels.tolist())
            if set(found) <= set(range(len(self.classes))):
                return labels.astype(np.intp)
            if self.classes == tuple(range(len(found))):
                return class_numbers(labels, found)
            raise

    def booster_labels(self, labels: Array) -> Array:
        """The labels that a booster holds, which must be class numbers."""
        known = np.arange(len(self.classes))
        with np.errstate(invalid="ignore"):
            numbers = labels.astype(np.intp)
        is_known = (numbers == labels) & (labels >= 0) & (labels < len(known))
        if not is_known.all():
            unknown = [f"{label:g}" for label in np.unique(labels[~is_known])]
            raise CsoptError(
                f"The costs are for {len(known)} classes, so labels must be 0 to {known[-1]}, "
                f"in sorted order of the classes; found {listing(unknown)}. "
                "Number them with numpy.unique(y, return_inverse=True)."
            )
        return numbers

    def _checked(self, costs: Array) -> Array:
        return costs_for(costs, self.classes).bind(len(costs))


def is_lazy(values: Any) -> bool:
    return hasattr(values, "__dask_graph__")


def _fetch(costs: Any, numbers: Array) -> Array:
    """Compute only the blocks of a Dask array that hold these rows."""
    edges = np.cumsum([0, *costs.chunks[0]])
    block_of_row = np.searchsorted(edges, numbers, side="right") - 1
    blocks, place = np.unique(block_of_row, return_inverse=True)
    starts = np.cumsum([0, *np.diff(edges)[blocks]])
    return _computed(costs.blocks[blocks.tolist()])[numbers - edges[block_of_row] + starts[place]]


def _computed(array: Any) -> Array:
    import distributed

    try:
        worker = distributed.get_worker()
    except ValueError:
        return np.asarray(array.compute())
    # Training holds every worker's thread, and `worker_client` frees only this one's. A task
    # sent to another worker would wait for ever, since that worker waits for our gradients.
    with distributed.worker_client() as client:
        return np.asarray(client.compute(array, workers=[worker.address]).result())
