"""The capacity groups that come with the rows to be decided."""

from typing import Any

import numpy as np

from csopt._base.errors import CsoptError
from csopt._data.table.frames import column_of
from csopt._data.table.schema import Schema


class Groups:
    """Reads one input, whole or chunk by chunk."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._spellings: dict[str, Any] = {"": None}

    def read(self, rows: Any, per: Any, n_rows: int) -> Any:
        """`per` names a column or holds the values. A group keeps the spelling it first had."""
        if per is None or np.shape(per) == (n_rows,):
            return per
        if np.ndim(per):
            raise CsoptError(
                f"per has shape {np.shape(per)}; name a column, or give one value for each of "
                f"the {n_rows:,} rows."
            )
        pairs = zip(self._schema.groups(rows, per), column_of(rows, per), strict=True)
        return np.array([self._spellings.setdefault(key, cell) for key, cell in pairs], object)
