"""The nodes that stand for a table: typed for a learner, and by name for a feature step."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from csopt._graph.nodes import Node, Opaque, apply, concat
from csopt.protocols import Array

T = TypeVar("T")


class Table(Node):
    """The typed columns: a number as float32 holds it, and a category as its position from 0.

    `words` gives, for columns of numbers, the position from 1 of the word in each cell, or 0.
    `frame` stands for the same rows in pandas, which only an `Opaque` node can read.
    """

    def __init__(
        self,
        values: Node,
        names: Sequence[str],
        is_text: Array,
        words: Callable[[Any], Node],
        frame: Node,
        categories: Node | None = None,
    ) -> None:
        super().__init__(values.width, values)
        self.is_sparse, self.names, self.is_text = values.is_sparse, names, is_text
        self.words, self.frame = words, frame
        self.shared: dict[Hashable, Any] = {}
        self._categories = categories or apply("filled", self[:, np.flatnonzero(is_text)] + 1, 0.0)

    def run(self, values: Any) -> Any:
        return values

    def once(self, key: Hashable, build: Callable[[], T]) -> T:
        """The members of a blend share what they would each make of the table."""
        if key not in self.shared:
            self.shared[key] = build()
        return self.shared[key]

    def changed(self, values: Node) -> Table:
        """With other values in its columns, after which further columns of numbers may come."""
        is_text = np.pad(self.is_text, (0, values.width - self.width))
        return Table(values, self.names, is_text, self.words, self.frame, self._categories)

    def codes(self, columns: Sequence[int]) -> Node:
        """The position from 1 of each cell's category or word, and 0 for neither."""
        wanted = np.array(columns, dtype=int)
        texts, numbers = np.flatnonzero(self.is_text), np.unique(wanted[~self.is_text[wanted]])
        both = concat([self._categories, *([self.words(numbers.tolist())] if len(numbers) else [])])
        places = {column: at for at, column in enumerate([*texts, *numbers])}
        return both[:, [places[column] for column in wanted]]


class Columns:
    """The columns that a feature step sees. ``columns[["a", "b"]]`` is a node of those two.

    A number is in the user's units, a date in seconds since 1899-12-30, and a category is its
    position from 0.
    """

    def __init__(
        self,
        values: Node,
        names: Sequence[str],
        is_text: Array,
        frame: Node,
        places: Mapping[str, int] | None = None,
    ) -> None:
        self._values, self._is_text, self._frame = values, is_text, frame
        self._positions = {name: at for at, name in enumerate(names)}
        self._places = places or self._positions
        self.shared: dict[Hashable, Node] = {}

    def __getitem__(self, names: Sequence[str]) -> Node:
        return self._values[:, [self._places[name] for name in names]]

    def is_text(self, name: str) -> bool:
        return bool(self._is_text[self._positions[name]])

    def opaque(
        self, what: str, transform: Callable[[Any], Array], sources: Sequence[Sequence[str]]
    ) -> Node:
        """Columns that Python makes of the rows as a frame, each from the columns of `sources`."""
        made = [[self._positions[name] for name in each] for each in sources]
        return Opaque(what, transform, len(made), self._frame, sources=made)
