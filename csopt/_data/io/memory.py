"""A table that is in memory already."""

from collections.abc import Callable, Collection, Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa

from csopt._base import limits
from csopt._base.notes import Notes
from csopt._data.io.cells import as_text
from csopt._data.io.source import Source

_HEAD_ROWS = 400


class InMemory(Source):
    def __init__(self, frame: pd.DataFrame, named: bool, notes: Notes) -> None:
        self._frame = frame
        header = [str(name) for name in frame.columns] if named else None
        super().__init__(Path("data"), header, frame.shape[1], notes)
        self.spellings = list(frame.columns)

    def chunks(self, notes: Notes) -> Iterator[pa.Table]:
        for start in range(0, len(self._frame), _HEAD_ROWS):
            rows = self._frame.iloc[start : start + _HEAD_ROWS].astype(object)
            yield pa.table([list(map(as_text, cells)) for _, cells in rows.items()], self.names)

    def columns(self, verbatim: Collection[str], notes: Notes) -> Callable[[str], pd.Series]:
        limits.check_shape(self.path, *self._frame.shape)
        frame = self._frame.set_axis(self.names, axis=1).reset_index(drop=True)
        return frame.__getitem__
