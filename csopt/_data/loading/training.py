"""What a search learns from, whether it came as a file, a frame or `X` and `y`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from csopt._base.errors import CsoptError, listing
from csopt._base.notes import Notes
from csopt._data.costs.costs import Costs
from csopt._data.table.audit import audit, betrays_a_class
from csopt._data.table.bands import measured
from csopt._data.table.dataset import Dataset
from csopt._data.table.schema import Schema
from csopt._data.table.target import Target
from csopt.protocols import Array


@dataclass(frozen=True)
class TrainingData:
    rows: Dataset
    schema: Schema
    target: Target
    costs: Costs
    """The prices behind `rows.costs`."""
    headers: Mapping[str, Any] = field(default_factory=dict)
    """For each column's tidied name, the one that it came with."""
    rule: str | None = None
    """The column of today's rule."""
    sliced_by: tuple[str, ...] = ()
    expectations: Mapping[tuple[int, str], Any] = field(default_factory=dict)
    """The models behind `rows.costs`, for each of `Costs.unknowns`. `tune` learns them."""

    def audit(self, n_folds: int, notes: Notes) -> list[str]:
        """Note what would make a result mislead. Returns the doubts that a verdict must share."""
        audit(self.rows, self.schema, self.target, n_folds, notes)
        doubts = []
        priced, labels = self._priced_columns(), self.rows.labels
        if leaks := [name for name in priced if betrays_a_class(priced[name], labels)]:
            doubts.append(
                f"The cost column {listing(leaks)} gives the label away, as an amount that is "
                "known only afterwards does, so the decisions read the label. Name it in "
                "dataset.outcome, or give costs that are known when the decision is made."
            )
        for doubt in [*self.costs.doubts(self.rows.costs), *doubts]:
            notes.warn(doubt)
        return doubts

    @property
    def has_dates(self) -> bool:
        """Whether the time column holds dates, and not numbers."""
        cells, name = self.rows.beside, self.schema.roles["time"]
        number = self.schema.measured(cells.iloc[:: len(cells) // 1_000 + 1], name)[0]
        return bool(number and number.dates)

    def time_of(self, test_from: Any) -> float:
        """Read as the time column is, and so in its zone."""
        written, name = pd.Series([str(test_from)], name="test_from"), self.schema.roles["time"]
        number = measured(written, self.schema.style)[0]
        if number is None or number.dates != self.has_dates:
            kind = "date, such as 2024-10-01" if self.has_dates else "number"
            raise CsoptError(f"dataset.test_from={test_from} must be a {kind}, as dataset.time is.")
        return float(self.schema.numbers(written.to_frame(name), name)[0])

    def _priced_columns(self) -> dict[str, Array]:
        """Each source of per-row prices, with its values."""
        prices, found = self.rows.costs, {}
        for true, made in np.ndindex(prices.shape[1:] if prices.ndim == 3 else (0, 0)):
            cell = self.costs.cells[true][made]
            if self.costs.by_row is not None:
                found[f"costs[:, {true}, {made}]"] = prices[:, true, made]
            elif isinstance(cell, str) and not self.costs.parts(cell):
                found[str(cell)] = prices[:, true, made]
        return found


def note_guessed_positive(target: Target, notes: Notes) -> None:
    """Say which of two classes was taken as positive, where that matters and nobody named it."""
    if len(target.classes) != 2:
        return
    if target.positive is None:
        raise CsoptError(
            f"The classes {listing(target.classes)} are equally common, so neither stands "
            "out as positive. Name one with dataset.positive."
        )
    notes.warn(
        f"Took {str(target.classes[target.positive])!r} as the positive class, and "
        f"{str(target.classes[1 - target.positive])!r} as the negative. "
        "dataset.positive settles it."
    )
