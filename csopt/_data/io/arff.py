"""ARFF, dense or sparse, and its dialect KEEL. SciPy reads neither KEEL nor text columns."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import islice
from pathlib import Path

import pyarrow as pa

from csopt._base import limits
from csopt._base.errors import CsoptError
from csopt._base.notes import Notes, shortened
from csopt._data.io.cells import find_name, tidy
from csopt._data.io.delimited import numbered_rows
from csopt._data.io.layout import Hints, Row
from csopt._data.io.packed import open_text, read_line
from csopt._data.io.source import CHUNK_CELLS, Source, table_of_rows

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.I)
_FIELD = re.compile(rf"\s*(\d+)\s+({_QUOTED}|[^,]*)\s*,?")
# In a row, a percent sign straight after a digit is taken as part of the number.
_CONTENT = re.compile(rf"(?:{_QUOTED}|[^%]|(?<=\d)%(?=\s*(?:,|$)))*+")
_WEIGHT = re.compile(r",\s*\{\s*([\d.eE+-]+)\s*\}$")
_JAVA_DATE = {"yy": "%y", "MMM": "%b", "MMMM": "%B", "E": "%a", "a": "%p", "X": "%z", "Z": "%z"}
_JAVA_DATE |= {letter: f"%{code}" for letter, code in zip("yMdHhmsS", "YmdHIMSf", strict=True)}


class Arff(Source):
    decimal = "."
    encoding: str

    def __init__(self, path: Path, encoding: str, hints: Hints, notes: Notes) -> None:
        self.path, self.encoding = path, encoding
        attributes, output, lines = [], None, self._lines()
        for self._lines_above, line in lines:
            if line.lower().startswith("@data"):
                break
            if attribute := _ATTRIBUTE.fullmatch(line):
                attributes.append((_unquoted(attribute[1]), attribute[2]))
            elif outputs := re.fullmatch(r"@outputs?\s+([^,]+)", line, re.I):
                output = _unquoted(outputs[1])
        else:
            raise CsoptError(f"{path} starts as ARFF but has no @data line; add it.")
        if not attributes:
            raise CsoptError(f"{path} starts as ARFF but has no @attribute lines; add them.")
        weighted = any(_WEIGHT.search(line) for _, line in lines)
        header = [name for name, _ in attributes] + ["row_weight"] * weighted
        super().__init__(path, header, len(header), notes)
        kinds = dict(zip(self.names, (kind for _, kind in attributes), strict=False))
        self.target = None if output is None else find_name(output, self.names)
        if weighted:
            self.target, self.weight = self.target or self.names[-2], self.names[-1]
            notes.repair(f"Read the rows' weights as the column {self.weight!r}.")
        self.categorical = {name for name, kind in kinds.items() if kind.startswith("{")}
        # A sparse row leaves out zeros, and the first value of a nominal attribute.
        self._zeros = [
            _fields(kind[1:].rpartition("}")[0])[0] if name in self.categorical else "0"
            for name, kind in kinds.items()
        ]
        self._layouts = {
            at: re.sub(r"'(.*?)'|(\w)\2*", _strftime, _unquoted(kind[4:]))
            for at, (name, kind) in enumerate(kinds.items())
            if re.match(r"date\s.*y", kind, re.I) and (hints.dates is None or name in hints.dates)
        }

    def chunks(self, notes: Notes) -> Iterator[pa.Table]:
        rows = (self._row(line, at) for at, line in self._lines() if at > self._lines_above)
        while batch := list(islice(rows, CHUNK_CELLS // len(self.names))):
            yield table_of_rows(batch, self.names)

    def _lines(self) -> Iterator[tuple[int, str]]:
        with open_text(self.path, self.encoding) as text:
            for number, line in enumerate(iter(lambda: read_line(text, self.path), ""), 1):
                if content := (_CONTENT.findall(line)[0] if "%" in line else line).strip(
                    " \t\n\x1a"
                ):
                    yield number, content

    def _row(self, line: str, number: int) -> Row:
        line, weight, *_ = [*_WEIGHT.split(line), "1"] if self.weight else (line, "")
        if line.startswith("{") and line.endswith("}"):
            limits.check_spread(self.path, (number - self._lines_above) * len(self.names))
            given = {int(at): _unquoted(value) for at, value in _FIELD.findall(line[1:-1])}
            row = [given.pop(at, zero) for at, zero in enumerate(self._zeros)] + [*given.values()]
        else:
            row = _fields(line)
        if len(row) == len(self._zeros) + 1 and not row[-1]:
            row.pop()
        if len(row) != len(self._zeros):
            raise CsoptError(
                f"In {self.path}, line {number:,} has {len(row)} values for {len(self._zeros)} "
                f"attributes: {shortened(line)!r}. Correct it."
            )
        for at, layout in self._layouts.items():
            with suppress(ValueError, re.error):
                row[at] = datetime.strptime(row[at], layout).isoformat()
        return [*row, weight] if weight else row


def _strftime(part: re.Match[str]) -> str:
    return part[1] or _JAVA_DATE.get(part[0]) or _JAVA_DATE.get(part[2], part[0])


def _fields(line: str) -> Row:
    quote = re.search("['\"]", line)
    separator = "," if "," in line else " "
    if quote is None:
        return [cell.strip() for cell in line.split(separator.strip() or None)] or [""]
    _, row = next(numbered_rows([line], separator, quotechar=quote[0], escapechar="\\"))
    return [_unquoted(cell) for cell in row]


def _unquoted(text: str) -> str:
    text = tidy(text)
    return re.sub(r"\\(.)", r"\1", text[1:-1]) if re.fullmatch(_QUOTED, text) else text
