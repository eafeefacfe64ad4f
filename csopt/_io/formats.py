"""Parquet, Excel, ARFF and KEEL."""

import re
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from csopt._base import CsoptError, Notes, choices_hint, limits, listing, shortened
from csopt._io.cells import as_text, find_name, name_key, tidy
from csopt._io.delimited import numbered_rows
from csopt._io.layout import Row, find_layout
from csopt._io.packed import open_text, read_line, seekable
from csopt._io.source import Hints, Source, table_of_rows

_CHUNK_CELLS = 500_000
_HEAD_ROWS = 400
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.I)
_FIELD = re.compile(rf"\s*(\d+)\s+({_QUOTED}|[^,]*)\s*,?")
# Without these, one gap would turn a column of long identifiers into rounded floats.
_NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}


def to_pandas(cells: pa.Table | pa.ChunkedArray) -> pd.DataFrame | pd.Series:
    return cells.to_pandas(types_mapper=_NULLABLE.get, date_as_object=False, use_threads=False)


class Parquet(Source):
    def __init__(self, path: Path, notes: Notes) -> None:
        self.path = path
        with self._errors():
            self._file = pq.ParquetFile(seekable(path), pre_buffer=False, buffer_size=2**18)
            schema = self._file.schema_arrow
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        # pandas stores its index last, where the label is expected.
        stored = sorted(schema.names, key=lambda name: name not in index)
        self._stored = [name for name in stored if not name.startswith("__index_level_")]
        if len(set(stored)) < len(stored):
            raise CsoptError(f"{path} has two columns of one name; rename one of them.")
        super().__init__(path, self._stored, len(self._stored), notes)

    def chunks(self, notes: Notes) -> Iterator[pa.Table]:
        with self._errors():
            rows = max(_CHUNK_CELLS // max(len(self.names), 1), 1_000)
            for batch in self._file.iter_batches(rows, columns=self._stored, use_threads=False):
                yield pa.table([batch[name] for name in self._stored], self.names)

    def columns(self, verbatim: Collection[str], notes: Notes) -> Callable[[str], pd.Series]:
        limits.check_shape(self.path, self._file.metadata.num_rows, len(self.names))
        stored = dict(zip(self.names, self._stored, strict=True))

        def take(name: str) -> pd.Series:
            with self._errors():
                cells = self._file.read([stored[name]], use_threads=False)[stored[name]]
            if pa.types.is_decimal(cells.type) and name not in verbatim:
                cells = cells.cast(pa.float64())
            return to_pandas(cells).rename(name)

        return take

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError) as error:
            raise CsoptError(f"{self.path} is not a whole Parquet file: {error}") from None


class Workbook(Source):
    """One sheet, with its cells turned to text so that it shares all the repairs of CSV."""

    usual_decimal = None

    def __init__(self, path: Path, hints: Hints, notes: Notes) -> None:
        rows = sheet_rows(path, hints, notes)[hints.options.skip_rows or 0 :]
        try:
            layout = find_layout(rows[:_HEAD_ROWS], hints.options.header, hints.names, notes)
        except CsoptError as error:
            raise CsoptError(f"Cannot read {path}: {error}") from None
        super().__init__(path, layout.header, layout.width, notes)
        self._table = table_of_rows(rows[layout.start :], self.names)
        self.read_decimal(rows[layout.start : _HEAD_ROWS], hints, notes)

    def raw_chunks(self, notes: Notes) -> Iterator[pa.Table]:
        yield self._table


def sheet_rows(path: Path, hints: Hints, notes: Notes) -> list[Row]:
    """The sheet that was asked for, or else the one with the expected names, or the largest."""
    content, wanted = seekable(path), hints.options.sheet
    try:
        with warnings.catch_warnings(action="ignore"), pd.ExcelFile(content) as book:
            titles = [str(title) for title in book.sheet_names]
            sheets = {
                title: book.parse(title, header=None, dtype=object, na_filter=False).to_numpy()
                for title in (titles if wanted is None else [_sheet_title(wanted, titles, path)])
            }
    except CsoptError:
        raise
    except Exception as error:  # noqa: BLE001 - the readers raise all kinds on a damaged file
        raise CsoptError(
            f"Cannot read {path} as a workbook ({error}). Save it as .xlsx without a password, "
            "or as CSV."
        ) from None
    expected = {name_key(name) for name in hints.names}

    def merit(title: str) -> tuple[int, int]:
        top = {name_key(cell) for cell in sheets[title][:20].flat}
        return len(top & expected), sheets[title].size

    title = max(sheets, key=merit)
    if others := [other for other in sheets if other != title and sheets[other].size]:
        notes.warn(f"Read the sheet {title!r}, not {listing(others)}; dataset.sheet names another.")
    return [[as_text(cell) for cell in row] for row in sheets[title]]


def _sheet_title(wanted: object, titles: list[str], path: Path) -> str:
    if (title := find_name(wanted, titles)) is not None:
        return title
    if str(wanted).isdecimal() and int(str(wanted)) < len(titles):
        return titles[int(str(wanted))]
    raise CsoptError(f"{path} has no sheet {str(wanted)!r}. {choices_hint(wanted, titles)}")


class Arff(Source):
    """ARFF, dense or sparse, and its dialect KEEL. SciPy reads neither KEEL nor text columns."""

    decimal = "."

    def __init__(self, path: Path, encoding: str, notes: Notes) -> None:
        self.encoding = encoding
        attributes: list[tuple[str, str]] = []
        output = None
        self._lines_above = 0
        with open_text(path, encoding) as text:
            while not (line := read_line(text, path)).strip().lower().startswith("@data"):
                if not line:
                    raise CsoptError(f"{path} starts as ARFF but has no @data line; add it.")
                self._lines_above += 1
                if attribute := _ATTRIBUTE.fullmatch(line.strip()):
                    attributes.append((_unquoted(attribute[1]), attribute[2]))
                elif outputs := re.fullmatch(r"@outputs?\s+([^,]+)", line.strip(), re.I):
                    output = _unquoted(outputs[1])
        if not attributes:
            raise CsoptError(f"{path} starts as ARFF but has no @attribute lines; add them.")
        super().__init__(path, [name for name, _ in attributes], len(attributes), notes)
        kinds = dict(zip(self.names, (kind for _, kind in attributes), strict=True))
        self.target = None if output is None else find_name(output, self.names)
        self.categorical = {name for name in self.names if kinds[name].startswith("{")}
        # A sparse row leaves out zeros, and the first value of a nominal attribute.
        self._zeros = [
            _fields(kinds[name][1:].rpartition("}")[0])[0] if name in self.categorical else "0"
            for name in self.names
        ]

    def raw_chunks(self, notes: Notes) -> Iterator[pa.Table]:
        assert self.encoding is not None
        with open_text(self.path, self.encoding) as text:
            lines = islice(enumerate(text, 1), self._lines_above + 1, None)
            rows = (
                self._row(line.strip(), number)
                for number, line in lines
                if line.strip() and not line.lstrip().startswith("%")
            )
            while batch := list(islice(rows, _CHUNK_CELLS // max(len(self.names), 1))):
                yield table_of_rows(batch, self.names)

    def _row(self, line: str, number: int) -> Row:
        if line.startswith("{") and line.endswith("}"):
            given = {int(at): _unquoted(value) for at, value in _FIELD.findall(line[1:-1])}
            row = [given.pop(at, zero) for at, zero in enumerate(self._zeros)] + [*given.values()]
        else:
            row = _fields(line)
        if len(row) == len(self.names) + 1 and not row[-1]:
            row.pop()
        if len(row) != len(self.names):
            raise CsoptError(
                f"In {self.path}, line {number:,} has {len(row)} values for {len(self.names)} "
                f"attributes: {shortened(line)!r}. Correct it."
            )
        return row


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
