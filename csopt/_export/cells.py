"""The nodes that read a table's cells. Only these differ in meaning from runtime to runtime."""

import unicodedata
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from csopt._data.io.cells import MISSING_TEXT, value_key
from csopt._data.table.columns import GAP, UNLISTED, Text
from csopt._graph.nodes import Node

OPEN_YEARS = ("0000", "0001", "4712", "9999")
COMPACT_DATE = "[12][0-9][0-9][0-9][01][0-9][0-3][0-9]"
BOUND_SIGNS = "<>=≤≥~≈"
SPACES = "".join(each for each in map(chr, range(0x3001)) if each.isspace() and each != " ")
INVISIBLE = "\u00ad\u200b\u200e\u200f\ufeff"


class Vocabulary(NamedTuple):
    """The code of each likely spelling in a column. They make up for what a runtime cannot fold."""

    name: str
    case_sensitive: bool
    codes: dict[str, int]
    otherwise: int

    @classmethod
    def of(cls, name: str, column: Text, gaps: Collection[str] = MISSING_TEXT) -> "Vocabulary":
        """A category has its position from 1, and a gap has 0."""
        texts = list(dict.fromkeys(_spellings([*column.categories, *column.spellings])))
        texts = [*texts[::-1], *column.variants]
        found = dict(zip(texts, column.find(texts).tolist(), strict=True))
        found = dict.fromkeys(_cases(sorted(gaps)), GAP) | found
        codes = {text: at + 1 for text, at in found.items() if at != UNLISTED and "\0" not in text}
        return cls(name, column.case_sensitive, codes, len(column.categories) * column.pooled)

    def folded(self) -> dict[str, int]:
        """With one space between words and, unless case matters, A to Z in lower case."""

        def fold(text: str) -> str:
            text = " ".join(text.translate(dict.fromkeys(map(ord, INVISIBLE))).split())
            return text if self.case_sensitive else text.encode().lower().decode()

        return {fold(text): code for text, code in self.codes.items()}


class Codes(Node):
    """Of columns that agree in whether case matters."""

    def __init__(self, columns: Sequence[Vocabulary]) -> None:
        super().__init__(len(columns))
        self.columns, self.names = columns, [column.name for column in columns]


class Numbers(Node):
    """A text without digits is missing. Digits in a form that only csopt reads stop the runtime.

    Columns with words come with the test for `listed` ones. Those and any text that begins with a
    letter are missing too, and a bound such as <5 is its number.
    """

    fault = "column {} must hold numbers like -1234.5"

    def __init__(self, names: Sequence[str], *listed: Node) -> None:
        super().__init__(len(names), *listed)
        self.names = names


class Timestamps(Node):
    """For each column its clock, in seconds since 1899-12-30; then each one's offset from UTC."""

    fault = "column {} must hold dates like 2024-01-31 or 2024-01-31 17:30:00"

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__(2 * len(names))
        self.names = names


class Checked(Node):
    """Stops the runtime with the message `fault` at a row whose value is missing."""

    def __init__(self, value: Node, fault: str) -> None:
        super().__init__(1, value)
        self.fault = fault


def _cases(texts: Sequence[str]) -> Iterator[str]:
    for text in texts:
        yield from (text, text.lower(), text.upper(), text.title(), text.capitalize())


def _spellings(texts: Sequence[str]) -> Iterator[str]:
    yield from texts
    for text in _cases(texts):
        yield from (text, f"{text}.", unicodedata.normalize("NFD", text))
    for text in (text for text in texts if text[-1:].isdigit()):
        yield from (f"{text}.0", f"{text}.00", f"{text}0", f"0{text}", f"00{text}", value_key(text))
