"""Tables: finding a row's key among the stored ones, and picking the values that go with it."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from csopt._graph.nodes import Node
from csopt.protocols import Array


class Pick(Node):
    """For each column of codes, the entry of its own table.

    Parameters
    ----------
    codes : Node
        Whole numbers from 0, never missing.
    tables : list of 1-d arrays
        One for each column. Its last entry also serves all higher codes.
    """

    def __init__(self, codes: Node, tables: Sequence[Array]) -> None:
        super().__init__(codes.width, codes)
        self.tables, self.entries = tables, np.concatenate(tables)
        sizes = np.array([len(table) for table in tables])
        self.starts, self.lasts = sizes.cumsum() - sizes, sizes - 1

    def run(self, codes: Array) -> Array:
        return self.entries.take(np.minimum(codes.astype(np.intp), self.lasts) + self.starts)


class Index(NamedTuple):
    """All the keys of a `Find` as whole numbers, so that two searches serve all its columns."""

    values: Array
    """Every value that some key has, in rising order. Any other has the rank `len(values)`."""
    base: int
    offsets: Array
    numbers: Array
    """Of every key, sorted: its two ranks as digits in `base`, plus its column's offset."""
    positions: Array
    """The position of each of `numbers` among its own keys."""


class Find(Node):
    """The position of each row's pair of values among the known pairs, or else their number.

    Parameters
    ----------
    first, second : Node
        Values that are never missing, with a column for each table. For a key of one value, give
        it twice.
    keys : list of arrays of shape (n_keys, 2)
        One for each column.
    """

    def __init__(self, first: Node, second: Node, keys: Sequence[Array]) -> None:
        super().__init__(first.width, first, second)
        self.keys, self.sizes = keys, np.array([len(pairs) for pairs in keys])

    @cached_property
    def index(self) -> Index:
        pairs = np.concatenate([*self.keys, np.zeros((1, 2))])
        values, places = np.unique(pairs, return_inverse=True)
        base = len(values) + 1
        offsets = np.arange(self.width + 1) * base**2
        # The pair of zeros belongs to no column. It keeps the arrays from being empty.
        sizes = [*self.sizes, 1]
        numbers = places.reshape(-1, 2) @ [base, 1] + offsets.repeat(sizes)
        order, positions = numbers.argsort(), np.concatenate([np.arange(size) for size in sizes])
        return Index(values, base, offsets[:-1], numbers[order], positions[order])

    def run(self, first: Array, second: Array) -> Array:
        index = self.index
        numbers = ranks(index.values, first) * index.base + index.offsets
        numbers += ranks(index.values, second)
        found = ranks(index.numbers, numbers)
        is_known = found < len(index.numbers)
        return np.where(is_known, index.positions.take(found, mode="clip"), self.sizes)


def ranks(known: Array, values: Array) -> Array:
    """Each value's position in `known`, or its length."""
    at = known.searchsorted(values)
    if not len(known):
        return at
    return np.where(known.take(at, mode="clip") == values, at, len(known))
