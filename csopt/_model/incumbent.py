"""Today's rule: a column of decisions, or a column of scores with cut-offs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any, Self

import numpy as np
import scipy

from csopt._base.errors import CsoptError, listing
from csopt._base.math.labels import Label, find_label
from csopt._base.matrices import is_sparse
from csopt._data.costs.costs import Costs
from csopt._data.io.cells import distinct, value_key
from csopt._data.table.dataset import Dataset
from csopt._data.table.frames import column_of
from csopt._data.table.schema import Schema
from csopt._data.table.target import Target
from csopt._decide.constraints import Constraints
from csopt._decide.goals.goal import Goal
from csopt.protocols import Array

_MOST_CUTS_TRIED = 2_000


@dataclass(frozen=True)
class Incumbent:
    column: str
    meanings: Mapping[str, Any] = field(default_factory=dict)
    """The decision that each value of a column of decisions stands for, if not its namesake."""
    cuts: tuple[float, ...] = ()
    """Rising. A score gets the decision after the last cut that it reaches."""
    bands: tuple[int, ...] = ()
    """The decision of each band of scores, then that of a missing score. Empty for decisions."""

    @classmethod
    def of_score(
        cls, column: str, rows: Dataset, schema: Schema, goal: Goal, limits: Constraints
    ) -> Self:
        """The cut-offs that serve the goal best on these rows, added one at a time."""
        scores = _scores(rows, column, schema)
        values = np.unique(scores[~np.isnan(scores)])
        cuts = ((values[:-1] + values[1:]) / 2)[:: len(values) // _MOST_CUTS_TRIED + 1]
        terms = _terms_by_bin(rows, _bins(scores, cuts), len(cuts) + 2, goal, limits)
        n_decisions, n_bins = terms.shape[:2]

        def merit(sums: Array) -> Array:
            scored, spent = np.hsplit(sums, [sums.shape[1] - len(limits.amounts)])
            return np.where(
                (spent <= 1e-9).all(axis=1), goal.scale.sign * goal.score_of(scored), -np.inf
            )

        chosen = np.full(n_bins, merit(terms.sum(axis=1)).argmax())
        for _ in range(n_decisions - 1):
            chosen = _with_another_cut(chosen, terms, merit)
        if np.isnan(scores).any():
            rest = terms[chosen[:-1], np.arange(n_bins - 1)].sum(axis=0)
            chosen[-1] = merit(rest + terms[:, -1]).argmax()
        changes = np.flatnonzero(np.diff(chosen[:-1]))
        bands = chosen[[0, *(changes + 1), -1]]
        return cls(column, {}, tuple(cuts[changes].tolist()), tuple(bands.tolist()))

    def decide(self, rows: Dataset, schema: Schema, target: Target, costs: Costs) -> Array:
        if self.bands:
            return np.array(self.bands)[_bins(_scores(rows, self.column, schema), self.cuts)]
        codes, texts = distinct(column_of(rows.beside, self.column))
        meanings = {value_key(str(value)): made for value, made in self.meanings.items()}
        found = []
        for text in texts:
            meant = meanings.get(value_key(text), text)
            position = target.find(meant) if target.merged is None else _merged(meant, target)
            meant = meant if position is None else target.classes[position]
            found.append(find_label(meant, costs.decisions))
        if unknown := [text for text, at in zip(texts, found, strict=True) if at is None]:
            raise CsoptError(
                f"baseline.decision is {self.column!r}, but its values {listing(unknown)} are not "
                f"among the decisions {listing(costs.decisions)}. Fill any empty cells, and say "
                "what the others mean with baseline.meanings={VALUE:DECISION,...}."
            )
        return np.array(found)[codes]

    def in_words(self, decisions: Sequence[Label]) -> str:
        if not self.bands:
            return f"the decisions in {self.column}"
        lowest, *higher = (str(decisions[band]) for band in self.bands[:-1])
        steps = [f"{made} from {cut:,.6g}" for made, cut in zip(higher, self.cuts, strict=True)]
        return f"{self.column} at its best cut-off in training: {', then '.join([lowest, *steps])}"


def _merged(label: Any, target: Target) -> int | None:
    return (target.merged or {}).get(value_key(str(label), target.case_sensitive))


def _scores(rows: Dataset, column: str, schema: Schema) -> Array:
    number, values = schema.measured(rows.beside, column)
    if number is None:
        raise CsoptError(
            f"baseline.score is {column!r}, which does not hold numbers. For a column of "
            "decisions, use baseline.decision."
        )
    return values


def _bins(scores: Array, cuts: Any) -> Array:
    return np.where(np.isnan(scores), len(cuts) + 1, np.searchsorted(cuts, scores, side="right"))


def _terms_by_bin(
    rows: Dataset, bins: Array, n_bins: int, goal: Goal, limits: Constraints
) -> Array:
    """(decisions, bins, terms): the goal's sums, then the limits', were a bin to get a decision."""
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    by_bin = scipy.sparse.csr_matrix((weights, (bins, np.arange(len(rows)))), (n_bins, len(rows)))
    terms = []
    for made in range(rows.costs.shape[-1]):
        sums = by_bin @ goal.tally(rows.labels, np.full(len(rows), made), rows.costs)
        spent = [by_bin @ amount[rows.labels, made] for amount in limits.amounts]
        terms.append(np.column_stack([sums.toarray() if is_sparse(sums) else sums, *spent]))
    return np.array(terms)


def _with_another_cut(chosen: Array, terms: Array, merit: Callable[[Array], Array]) -> Array:
    """Give the low or the high end of one band another decision, if that helps."""
    now = terms[chosen, np.arange(len(chosen))]
    best, highest = chosen, merit(now.sum(axis=0)[None])[0]
    for band in np.split(np.arange(len(chosen) - 1), np.flatnonzero(np.diff(chosen[:-1])) + 1):
        for end, made in product((band, band[::-1]), range(len(terms))):
            merits = merit(now.sum(axis=0) + np.cumsum(terms[made, end] - now[end], axis=0))
            if merits.max() > highest + 1e-12 * abs(merits.max()):
                best, highest = chosen.copy(), merits.max()
                best[end[: merits.argmax() + 1]] = made
    return best
