"""Parquet, as one file or as a folder of parts."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from csopt._base import limits
from csopt._base.errors import CsoptError
from csopt._base.notes import Notes
from csopt._data.io.cells import TEXT
from csopt._data.io.packed import seekable
from csopt._data.io.source import CHUNK_CELLS, Source

# Without these, one gap would turn a column of long identifiers into rounded floats.
_NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
_TYPES = {**_NULLABLE, pa.string(): TEXT, pa.large_string(): TEXT}
_TEXTS = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())
_NO_NAME = re.compile(r"__(index_level_\d+|null_dask_index)__")


def to_pandas(cells: pa.Table | pa.ChunkedArray) -> pd.DataFrame | pd.Series:
    return cells.to_pandas(types_mapper=_TYPES.get, date_as_object=False, use_threads=False)


def parts_of(folder: Path) -> list[Path]:
    """The files of a table as Spark and Dask write it, with part 2 before part 10."""
    if (folder / "_delta_log").exists():
        raise CsoptError(f"{folder} is a Delta table, which keeps old rows; export it as Parquet.")
    inner = (part.relative_to(folder) for part in folder.rglob("*") if part.is_file())
    parts = [folder / part for part in inner if not any(name[0] in "._" for name in part.parts)]
    return sorted(parts, key=lambda part: re.sub(r"\d+", lambda n: n[0].zfill(20), str(part)))


class Parquet(Source):
    def __init__(self, path: Path, notes: Notes) -> None:
        self.path, self._n_rows = path, 0
        self._parts = parts_of(path) if path.is_dir() else [path]
        self._open = lru_cache(64)(_opened)
        schemas = []
        with self._errors():
            for part in self._parts:
                file, schema = self._open(part)
                if len(set(schema.names)) < len(schema):
                    raise CsoptError(f"{part} has two columns of one name; rename one of them.")
                schemas += [schema, pa.schema(dict.fromkeys(self._keys(part), pa.string()))]
                self._n_rows += file.metadata.num_rows
            self._schema = pa.unify_schemas(schemas, promote_options="permissive")
        index = (schemas[0].pandas_metadata or {}).get("index_columns", [])
        # pandas stores its index last, where the label is expected.
        stored = sorted(self._schema.names, key=lambda name: name not in index)
        self._stored = [name for name in stored if not _NO_NAME.fullmatch(name)]
        super().__init__(path, self._stored, len(self._stored), notes)

    def chunks(self, notes: Notes) -> Iterator[pa.Table]:
        return (pa.table(cells, self.names) for cells in self._batches(self._stored))

    def columns(
        self, verbatim: Collection[str], notes: Notes, only: Collection[str] | None = None
    ) -> Callable[[str], pd.Series]:
        limits.check_shape(self.path, self._n_rows, len(self.names))
        stored = dict(zip(self.names, self._stored, strict=True))

        def take(name: str) -> pd.Series:
            parts = [cells for (cells,) in self._batches([stored[name]])]
            cells = pa.chunked_array(parts, self._schema.field(stored[name]).type)
            if pa.types.is_decimal(cells.type) and name not in verbatim:
                cells = cells.cast(pa.float64())
            return to_pandas(cells).rename(name)

        return take

    def _keys(self, part: Path) -> dict[str, str | None]:
        """The columns that stand in the names of a part's folders, such as year=2024."""
        pairs = re.findall(r"([^/]+?)=([^/]*)/", part.relative_to(self.path).as_posix())
        return {unquote(key): None if "_HIVE_" in text else unquote(text) for key, text in pairs}

    def _batches(self, names: list[str]) -> Iterator[list[pa.Array]]:
        n_rows = max(CHUNK_CELLS // len(names), 1_000)
        with self._errors():
            for part in self._parts:
                keys, n_bytes = self._keys(part), 0
                for batch in self._open(part)[0].iter_batches(n_rows, None, names, False):
                    found = dict(zip(batch.schema.names, batch.columns, strict=True))
                    limits.check_unpacked(part, n_bytes := n_bytes + sum(map(_size, batch.columns)))
                    for name in set(names) - set(found):
                        found[name] = pa.repeat(keys.get(name), len(batch))
                    yield [found[name].cast(self._schema.field(name).type) for name in names]

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError) as error:
            raise CsoptError(f"{self.path} is not a whole Parquet file: {error}") from None


def _opened(path: Path) -> tuple[pq.ParquetFile, pa.Schema]:
    """A file whose texts come as dictionaries, so that their size is known first; and its types."""
    content = seekable(path)
    about = pq.read_metadata(content)
    groups = [about.row_group(at) for at in range(about.num_row_groups)]
    n_cells = sum(one.column(at).num_values for one in groups for at in range(one.num_columns))
    limits.check_unpacked(path, max(sum(group.total_byte_size for group in groups), 4 * n_cells))
    schema = about.schema.to_arrow_schema()
    texts = [field.name for field in schema if field.type in _TEXTS]
    streamed = {"pre_buffer": False, "buffer_size": 2**18}
    return pq.ParquetFile(content, metadata=about, read_dictionary=texts, **streamed), schema


def _size(cells: pa.Array) -> int:
    if not pa.types.is_dictionary(cells.type) or cells.type.value_type not in _TEXTS:
        return 0
    return pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0
