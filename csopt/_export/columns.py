"""Raw columns, read as the schema reads them."""

import string
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np
import pandas as pd

from csopt._base.errors import CsoptError
from csopt._base.notes import Notes
from csopt._data.io.cells import find_name, value_keys
from csopt._data.table.columns import Text
from csopt._data.table.frames import match_names
from csopt._data.table.numeric import Number
from csopt._data.table.schema import Schema
from csopt._export.graph import Node, call, checked

OPEN_YEARS = ("0000", "0001", "4712", "9999")
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


class Columns:
    """The nodes that read a table, each made once. `names` are as that table spells them."""

    def __init__(self, schema: Schema, names: Sequence[str]) -> None:
        self.schema, self._names = schema, names
        found = match_names(schema.columns, names)
        self._spelt = {one: names[found[one]] if one in found else one for one in schema.columns}
        self.feature = cache(self._feature)
        self.number, self.equals = cache(self._number), cache(self._equals)
        self._compared: set[str] = set()

    def spelt(self, name: str) -> str:
        return self._spelt.get(name) or find_name(name, self._names) or name

    def inputs(self, amounts: Sequence[str]) -> dict[str, bool]:
        """The features and these columns of costs, each with whether it comes as text."""
        is_text = {one.name: isinstance(one, Text) or one.dates for one in self.schema.features}
        if both := [name for name in self._compared if is_text.get(name) is False]:
            raise CsoptError(
                f"The costs compare {both[0]!r} with a text, but it is a number to the model, and "
                "an ONNX input has one type. Compare it with a number."
            )
        is_text |= dict.fromkeys(sorted(self._compared), True)
        return {self.spelt(name): is_text.get(name, False) for name in (*is_text, *amounts)}

    def _feature(self, at: int) -> Node:
        """A number as float32 holds it, or a category's number from 1, with 0 for none."""
        column = self.schema.features[at]
        if isinstance(column, Text):
            key = call("key", self._text(column.name, column.case_sensitive))
            return call("code", key, data=column)
        return call("single", (self.number(column.name) - column.origin) / column.scale)

    def _equals(self, name: str, text: str) -> Node:
        """1 where the column holds the text, and otherwise 0."""
        is_cased = self.schema.style.case_sensitive
        self._compared.add(name)
        column = Text(name, tuple(value_keys([text], is_cased)), is_cased, (text,))
        return call("code", call("key", self._text(name, is_cased)), data=column)

    def group(self, name: str) -> Node:
        name = find_name(name, self.schema.file_columns or self.schema.columns) or name
        text = self._text(name, self.schema.style.case_sensitive)
        return checked(text, text > "", f"column {name} of decide.per needs a value in every row")

    def _text(self, name: str, case_sensitive: bool) -> Node:
        return call("text", data=Text(self.spelt(name), (), case_sensitive))

    def _number(self, name: str) -> Node:
        dates = (one.name for one in self.schema.features if isinstance(one, Number) and one.dates)
        cell = call("cell", data=self.spelt(name))
        return call("date" if name in dates else "number", cell, data=name)


def threshold(value: float) -> float:
    """Splits float32 numbers as `value` does, even where a parser gets its last digit wrong."""
    single = np.float32(value)
    if single.is_integer() and abs(single) < 2**53:
        return float(single)
    return float(f"{(float(single) + float(np.nextafter(single, -np.inf))) / 2:.10g}")


def codes_by_spelling(column: Text, fold: Callable[[str], str]) -> dict[str, int]:
    """Each category's number under its likely spellings, which make up for a runtime's folding.

    `fold` does what the runtime does, apart from putting A to Z in lower case.
    """
    texts = list(dict.fromkeys(_spellings(column)))
    codes = column.read(pd.Series(texts, dtype=object), Notes()).codes.tolist()
    return {
        fold(text if column.case_sensitive else text.translate(_ASCII_LOWER)): code + 1
        for text, code in zip(texts, codes, strict=True)
        if code >= 0 and "\0" not in text
    }


def _spellings(column: Text) -> Iterator[str]:
    for text in column.categories + column.spellings:
        for cased in (text, text.lower(), text.upper(), text.title(), text.capitalize()):
            yield from (cased, f"{cased}.", unicodedata.normalize("NFD", cased))
        if text[-1:].isdigit():
            yield from (f"{text}.0", f"{text}.00", f"{text}0")
