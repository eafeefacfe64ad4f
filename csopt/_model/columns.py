"""The costs and capacity groups that come with the rows to be decided."""

from typing import Any

import numpy as np

from csopt._base import CsoptError
from csopt._costs import CostTable
from csopt._table import Schema
from csopt.protocols import Array


class Columns:
    """Reads one input, whole or chunk by chunk."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._spellings: dict[str, Any] = {"": None}

    def costs(self, rows: Any, table: CostTable) -> Array:
        return table.array({name: self._schema.numbers(rows, name) for name in table.columns})

    def groups(self, rows: Any, per: Any, n_rows: int) -> Any:
        """`per` names a column or holds the values. A group keeps the spelling it first had."""
        if per is None or np.shape(per) == (n_rows,):
            return per
        if np.ndim(per):
            raise CsoptError(
                f"per has shape {np.shape(per)}; name a column, or give one value for each of "
                f"the {n_rows:,} rows."
            )
        pairs = zip(self._schema.groups(rows, per), self._schema.cells(rows, per), strict=True)
        return np.array([self._spellings.setdefault(key, cell) for key, cell in pairs], object)
