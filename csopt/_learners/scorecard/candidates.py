"""Every condition that a scorecard may use, scored all at once from histograms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from csopt._data.io.dates import as_moments, days
from csopt._data.table.columns import Column
from csopt._data.table.numeric import Number
from csopt._data.table.tags import tags_of
from csopt._learners.scorecard.model import Condition, Interval, OneOf, as_feature, values_of
from csopt.protocols import Array

_BINS = 32
MOST_CUTS = _BINS - 1
_SLOTS = _BINS + 2
_STARTS, _ENDS = np.triu_indices(_SLOTS + 1, 1)
_FEWEST_ROWS = 5
_THRIFT = 0.98
"""What a gain counts for with each further value that a condition has to name."""
_STEPS = np.outer(10.0 ** -np.arange(17), [1, 0.5, 0.2]).ravel()
_DATE_UNITS = ("Y", "M", "D", "h", "15m", "m", "s")


class Bins:
    """Each column is a row of slots, and a condition is a run of neighbouring slots.

    The first slot holds the missing values. Then come a number's bins in order, or a text
    column's commonest categories. The last slot takes the rarer categories, and counts for nothing.
    The words and special codes among numbers get a further row, as if they were a text column.
    """

    def __init__(
        self,
        features: Any,
        labels: Array,
        columns: Sequence[Column],
        cuts: Mapping[int, Sequence[float]],
    ) -> None:
        n_rows, n_inputs = features.shape
        self._cuts = cuts
        self._columns: Sequence[Any] = columns or [Number("")] * n_inputs
        with_words = [at for at, column in enumerate(columns) if getattr(column, "tag_names", ())]
        self.sources = [*range(n_inputs), *with_words]
        """For each row of slots, the column that it comes from."""
        n_columns = len(self.sources)
        # Each class has an equal say, so the cuts are fine where a rare class lies.
        shares = 1 / np.bincount(labels)[labels]
        self._marks: list[Array] = []
        """For each column, the edges of its bins or the code in each of its slots."""
        self.is_text = np.zeros(n_columns, dtype=bool)
        slots = np.empty((n_rows, n_columns), dtype=np.int32)
        for at, source in enumerate(self.sources):
            values = values_of(features, source)
            if at < n_inputs:
                own = self._slots(at, values, shares)
            else:
                own = self._slots(at, tags_of(values) - 1, shares)
                # Numbers and gaps have their conditions in the column's own row.
                own[own == 0] = _SLOTS - 1
            slots[:, at] = at * _SLOTS + own
        starts = np.arange(n_rows + 1) * n_columns
        self._members = sparse.csc_matrix(
            (np.ones(slots.size), slots.ravel(), starts), (n_columns * _SLOTS, n_rows)
        )
        self.counts = self.sums(np.ones((1, n_rows)))[:, :, 0]

    def sums(self, terms: Array) -> Array:
        """Terms for each row, (m, n), summed in each slot: (n_columns, slots, m)."""
        sums = (self._members @ terms.T).reshape(-1, _SLOTS, len(terms))
        sums[:, -1] = 0
        return sums

    def condition(self, at: int, slots: Array) -> Condition:
        marks, column = self._marks[at], self._columns[self.sources[at]]
        missing = bool(0 in slots and self.counts[at, 0])
        inner = np.sort(slots[(slots > 0) & (slots < len(marks))])
        if self.is_text[at]:
            return OneOf(self.sources[at], missing, tuple(sorted(marks[inner].tolist())))
        ends = marks[[inner[0] - 1, inner[-1]]].tolist() if len(inner) else [0.0, 0.0]
        return Interval(at, missing, ends[0], ends[1], column.origin, column.scale)

    def _slots(self, at: int, values: Array, shares: Array) -> Array:
        self.is_text[at] = values.dtype.kind == "i"
        if self.is_text[at]:
            codes = values.astype(int) + 1
            counts = np.bincount(codes)
            common = 1 + np.argsort(-counts[1:], kind="stable")[:_BINS]
            kept = np.append(0, common[counts[common] >= _FEWEST_ROWS])
            slot_of = np.full(len(counts), _SLOTS - 1)
            slot_of[kept] = np.arange(len(kept))
            self._marks.append(kept - 1)
            return slot_of[codes]
        column = self._columns[at]
        own = self._cuts.get(at)
        cuts = round_cuts(values, shares, column, MOST_CUTS) if own is None else np.array(own)
        self._marks.append(np.array([-np.inf, *cuts, np.inf]))
        bins = np.searchsorted(as_feature(cuts, column.origin, column.scale), values, "right")
        return np.where(np.isnan(values), 0, bins + 1)


@dataclass
class Candidates:
    """The runs of slots that one fit may use."""

    bins: Bins
    monotone: Array
    most_values: int
    ranges: bool

    def __post_init__(self) -> None:
        is_text, before = self.bins.is_text[:, None], _running(self.bins.counts)
        monotone = self.monotone[self.bins.sources][:, None] * ~is_text
        n_missing, n_rows = before[:, 1:2], before[:, -1:]
        inside = before[:, _ENDS] - before[:, _STARTS]
        from_lowest, to_highest = _STARTS == 1, before[:, _ENDS] == n_rows
        # Where training saw no missing value, a later one goes with the larger side.
        one_sided = (from_lowest != to_highest) & ((n_missing > 0) | (2 * inside <= n_rows))
        between = ~from_lowest & ~to_highest & self.ranges & (monotone == 0)
        numbers = np.where(_STARTS == 0, _ENDS == 1, one_sided | between)
        numbers &= np.minimum(inside, n_rows - inside) >= _FEWEST_ROWS
        texts = ((_STARTS == 0) | (_ENDS == _SLOTS)) & (self.most_values >= _ENDS - _STARTS)
        self._column, self._run = allowed = np.nonzero(np.where(is_text, texts, numbers))
        rises = (to_highest * 1 - from_lowest) * (_STARTS > 0)
        self._signs = (rises * monotone)[allowed]
        self._thrift = _THRIFT ** np.where(is_text, _ENDS - _STARTS - 1, between)[allowed]
        offsets = self._column * (_SLOTS + 1)
        self._from, self._to = offsets + _STARTS[self._run], offsets + _ENDS[self._run]

    def best(self, pull: Array, bend: Array, overlap: Array, l2: float) -> Condition | None:
        """The condition whose Newton step gains most.

        For each slot, `pull` is the gradient that the chosen conditions leave, `bend` the
        curvature, and the squares of `overlap` the part of it that they account for.
        """
        if not len(self._run):
            return None
        order = np.tile(np.arange(_SLOTS), (len(pull), 1))
        is_text = self.bins.is_text
        effects = pull[is_text] / (bend[is_text] + l2 + bend[is_text].mean(axis=1, keepdims=True))
        order[is_text] = np.argsort(effects, axis=1, kind="stable")
        terms = np.dstack([pull, bend, overlap])[np.arange(len(pull))[:, None], order]
        running = _running(terms).reshape(-1, terms.shape[2])
        runs = running.take(self._to, axis=0) - running.take(self._from, axis=0)
        left = runs[:, 1] - np.einsum("rm,rm->r", runs[:, 2:], runs[:, 2:])
        gains = runs[:, 0] ** 2 / (left.clip(0) + l2) / 2 * (runs[:, 0] * self._signs <= 0)
        best = int((gains * self._thrift).argmax())
        at, run = int(self._column[best]), self._run[best]
        return self.bins.condition(at, order[at, _STARTS[run] : _ENDS[run]])

    def sign(self, condition: Condition) -> int:
        """The sign that its points must have, or 0 if they are free."""
        if isinstance(condition, OneOf):
            return 0
        rises = int(condition.high == np.inf) - int(condition.low == -np.inf)
        return rises * int(self.monotone[condition.column])


def _running(terms: Array) -> Array:
    """For each column, the sum over the slots before each place."""
    return np.concatenate([0 * terms[:, :1], terms.cumsum(axis=1)], axis=1)


def round_cuts(values: Array, shares: Array, column: Number, most: int) -> Array:
    """In the user's units, rising: the roundest value between each quantile and the next.

    `shares` weigh the rows. Only these cuts are ever tried, so none is rounded after the fact.
    """
    present = ~np.isnan(values)
    marks, inverse = np.unique(values[present], return_inverse=True)
    if len(marks) > most + 1:
        mass = np.bincount(inverse, shares[present])
        # A value that many rows share, such as 0, gets a cut on each side.
        common = np.flatnonzero(mass > 2 * mass.sum() / most)
        sides = np.concatenate([common - 1, common, common + 1]).clip(0, len(marks) - 1)
        mass[common] = 0
        levels = np.linspace(0, mass.sum(), max(most + 1 - len(sides), 0))
        quantiles = np.searchsorted(mass.cumsum(), levels).clip(max=len(marks) - 1)
        marks = marks[np.union1d(sides, quantiles)[: most + 1]]
    return _roundest(marks[:-1], marks[1:], column)


def _roundest(lows: Array, highs: Array, column: Number) -> Array:
    """For each pair of features, the roundest value above the low and not above the high."""
    exact = highs.astype(float) * column.scale + column.origin
    # float32 may have put a round value, such as 0.7, just below itself.
    tops = exact + np.spacing(abs(highs)).astype(float) * column.scale / 2
    if column.dates:
        floors = [as_moments(tops).astype(f"datetime64[{unit}]") for unit in _DATE_UNITS]
        ladder = np.array([days(floor.astype("datetime64[s]")) for floor in floors])
    else:
        steps = np.outer(_STEPS, 10 ** np.ceil(np.log10(np.maximum(abs(tops), 1e-300))))
        ladder = np.vstack([0 * exact, np.floor(tops / steps) * steps])
    ladder = np.vstack([ladder, exact])
    features = as_feature(ladder, column.origin, column.scale)
    cuts = ladder[((features > lows) & (features <= highs)).argmax(axis=0), np.arange(len(lows))]
    return cuts if column.dates else np.array([float(f"{cut:.15g}") for cut in cuts])
