"""A limit on how many rows may get one decision."""

import numpy as np

from csopt.protocols import Array


def next_best(expected: Array, limited: int) -> tuple[Array, Array]:
    """Each row's cheapest other decision, and what `limited` would save over it."""
    others = expected.copy()
    others[:, limited] = np.inf
    return others.argmin(axis=1), others.min(axis=1) - expected[:, limited]


class Shortlist:
    """The rows with the greatest savings in each group; the earlier row wins a tie.

    It holds `capacity + 1` rows of a group at most, however many are offered.
    """

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.n_offered = 0
        self._rows = self._groups = self._ranks = np.empty(0, dtype=np.intp)
        self._savings = np.empty(0)

    def offer(self, rows: Array, savings: Array, groups: Array) -> None:
        """`rows` are positions in the whole input, and `groups` whole numbers."""
        self.n_offered += len(rows)
        rows = np.concatenate([self._rows, rows])
        savings = np.concatenate([self._savings, savings])
        groups = np.concatenate([self._groups, groups])
        order = np.lexsort((rows, -savings, groups))
        ranks = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
        kept, self._ranks = order[ranks <= self.capacity], ranks[ranks <= self.capacity]
        self._rows, self._savings, self._groups = rows[kept], savings[kept], groups[kept]

    def admitted(self) -> Array:
        """The positions of the rows that fit, in rising order."""
        return np.sort(self._rows[self._ranks < self.capacity])

    def worth_of_one_more(self) -> dict[int, float]:
        """For each group that turned a row away, the saving of the best such row."""
        first = self._ranks == self.capacity
        return dict(zip(self._groups[first].tolist(), self._savings[first].tolist(), strict=True))
