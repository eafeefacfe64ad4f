"""Categories, dates and numbers from ONNX's texts, which it can split and join but not trim.

All the columns of a kind are read at once, as one column of cells.
"""

from collections.abc import Sequence
from functools import partial, reduce

import numpy as np

from csopt._export.cells import (
    BOUND_SIGNS,
    COMPACT_DATE,
    INVISIBLE,
    OPEN_YEARS,
    SPACES,
    Codes,
    Numbers,
    Timestamps,
)
from csopt._export.onnx_graph import OnnxGraph

_NUMBER = r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*"
_ZONE = r"Z|[-+]\d\d(:?\d\d)?"
_DATE = rf"\d{{4}}-(0[1-9]|1[012])-[0-3]\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?({_ZONE})?)?"
_MOST_ODD_SPACES = 7


class Texts:
    """The cells of these inputs. One row more keeps every operator from meeting none."""

    def __init__(self, graph: OnnxGraph, names: Sequence[str]) -> None:
        self._graph, self._add, self._names = graph, graph.add, names
        rows = graph.add("Concat", graph.add("Concat", *names, axis=1), [[""] * len(names)], axis=0)
        self._cells = graph.add("Reshape", rows, [-1, 1])

    def codes(self, node: Codes) -> str:
        """A key is a fixed number of words, of which the last holds any that are too many."""
        tables, add = [column.folded() for column in node.columns], self._add
        count = max(key.count(" ") for table in tables for key in table) + 2
        odd = self._matches(self._cells, f"(?s).*[{SPACES}{INVISIBLE}].*")
        cells = self._graph.changed_if(odd, self._cells, self._with_plain_spaces)
        keys = self._joined(self._fields(cells, "", count), " ")
        if not node.columns[0].case_sensitive:
            # Other locales need not be installed.
            lower = {"case_change_action": "LOWER", "is_case_sensitive": 1, "locale": "C"}
            keys = add("StringNormalizer", add("Reshape", keys, [-1]), **lower)
        keys = add("StringConcat", self._as_rows(keys), [str(at) for at in range(node.width)])
        known = {
            key + " " * (count - key.count(" ")) + str(at): code
            for at, table in enumerate(tables)
            for key, code in table.items()
        }
        codes = self._graph.encoded(keys, list(known), list(known.values()), -1)
        otherwise = [column.otherwise for column in node.columns]
        return self._graph.double(add("Where", add("Less", codes, [0]), otherwise, codes))

    def numbers(self, listed: str | None = None) -> str:
        cells, add = self._cells, self._add
        is_word = self._as_rows(
            self._matches(cells, r"(?s)\D*|#DIV/0!" + r"|\s*[A-Za-z].*" * bool(listed))
        )
        if listed:
            bounds = self._matches(cells, rf"\s*[{BOUND_SIGNS}].*|.*\+")
            cells = self._graph.changed_if(bounds, cells, self._without_bounds)
            is_word = add("Or", is_word, listed)
        is_number = self._matches(cells, _NUMBER)
        values = self._as_rows(self._graph.double(add("Where", is_number, cells, ["0"])))
        zeros = self._stops(add("Or", is_word, self._as_rows(is_number)), Numbers.fault)
        return add("Where", is_word, [np.nan], add("Add", values, zeros))

    def moments(self) -> list[str]:
        """The year, month and day; the clock's fields; and the offset as written, such as -530."""
        add, fields = self._add, self._fields
        is_none = self._matches(self._cells, rf"(?s)\D*|({'|'.join(OPEN_YEARS)}).*")
        is_date = self._matches(self._cells, f"{_DATE}|{COMPACT_DATE}")
        text = add("Where", is_date, self._cells, [""])
        year, month, rest, west = fields(text, "-", 4)
        rest, east = fields(fields(rest, "Z", 2)[0], "+", 2)
        day, clock = fields(self._replaced(rest, "T", " ", 1), "", 2)
        zone = self._replaced(add("StringConcat", west, east), ":", "", 1)
        parts = year, month, day, *fields(clock, ":", 3), zone
        year, *others, size = (self._graph.double(add("StringConcat", ["0"], x)) for x in parts)
        offset = add("Where", self._matches(west, ".+"), add("Neg", size), size)
        offset = add("Where", self._matches(text, f".*:.*({_ZONE})"), offset, [np.nan])
        zeros = self._stops(self._as_rows(add("Or", is_none, is_date)), Timestamps.fault)
        year = add("Add", self._as_rows(add("Where", is_none, [np.nan], year)), zeros)
        return [year, *map(self._as_rows, [*others, offset])]

    def _stops(self, is_sound: str, fault: str) -> str:
        each = self._split(is_sound, len(self._names))
        faults = map(fault.format, self._names)
        return self._add("Sum", *map(self._graph.zero_unless, each, faults))

    def _with_plain_spaces(self, cells: str) -> str:
        for odd in SPACES + INVISIBLE:
            cells = self._replaced(cells, odd, " " * (odd in SPACES), _MOST_ODD_SPACES)
        return cells

    def _without_bounds(self, cells: str) -> str:
        ends_in_plus = self._matches(cells, r".*\+")
        cells = self._add("Where", ends_in_plus, self._replaced(cells, "+", "", 1), cells)
        return reduce(lambda cells, sign: self._replaced(cells, sign, "", 1), BOUND_SIGNS, cells)

    def _as_rows(self, cells: str) -> str:
        return self._add("Slice", self._add("Reshape", cells, [-1, len(self._names)]), [0], [-1])

    def _matches(self, cells: str, pattern: str) -> str:
        return self._add("RegexFullMatch", cells, pattern=pattern)

    def _replaced(self, cells: str, old: str, new: str, most: int) -> str:
        """`new` also comes at the end, where it must do no harm."""
        return self._joined(self._fields(cells, old, most + 1), new)

    def _joined(self, fields: Sequence[str], ending: str) -> str:
        concat = partial(self._add, "StringConcat")
        return reduce(concat, [concat(each, [ending]) for each in fields] if ending else fields)

    def _fields(self, cells: str, delimiter: str, count: int) -> list[str]:
        """Empty where a cell has fewer. An empty delimiter means runs of spaces."""
        widest = (delimiter or " ").join("x" * count)
        cells = self._add("Concat", self._add("Reshape", cells, [-1]), [widest], axis=0)
        options = {"delimiter": delimiter, "maxsplit": count - 1}
        fields, _ = self._graph.several("StringSplit", 2, cells, **options)
        return self._split(self._add("Slice", fields, [0], [-1]), count)

    def _split(self, matrix: str, count: int) -> list[str]:
        return self._graph.several("Split", count, matrix, axis=1, num_outputs=count)
