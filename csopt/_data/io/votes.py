"""Choosing between two ways of writing, such as 1.234 and 1,234, by the cells that tell."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

# Fewer cells than this are slips, not a style.
_FEWEST = 3


@dataclass
class Votes:
    telling: Counter[Any] = field(default_factory=Counter)
    """For each way, the number of cells that can be read in no other."""
    unclear: Counter[str] = field(default_factory=Counter)
    """The cells whose meaning hangs on the choice."""

    def leader(self) -> Any:
        """The way of nine in ten of the telling cells, if there is one."""
        leaders = (way for way, n in self.telling.items() if n and n >= 0.9 * self.telling.total())
        return next(leaders, None)

    def plain(self) -> Any:
        """The leader, if its cells are too many to be slips among the unclear ones."""
        way = self.leader()
        return way if self.telling[way] >= max(_FEWEST, self.unclear.total() / 4) else None

    def choose(self, expected: Any, all_columns: Counter[Any] | None = None) -> Any:
        """The `expected` way unless another is plain; None if the cells leave it in doubt.

        A column that says too little itself goes by the telling cells of `all_columns`.
        """
        if all_columns and self.plain() is None and not self.telling[expected]:
            return Votes(all_columns, self.unclear).choose(expected)
        if expected is None:
            # Even then, a stray cell among many unclear ones settles nothing.
            return self.leader() if self.telling.total() > self.unclear.total() / 50 else None
        if self.plain() is not None:
            return self.plain()
        against = self.telling.total() - self.telling[expected]
        are_slips = against <= self.telling[expected] + self.unclear.total() / 20
        return expected if are_slips or not self.unclear else None
