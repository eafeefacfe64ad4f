"""Special codes: numbers that are no quantity, such as a bureau's 9999 for "no file"."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd

from csopt._base.errors import CsoptError, choices_hint
from csopt._base.notes import Notes
from csopt._data.io.cells import find_name
from csopt._data.table.numeric import EXACT_IN_FLOAT32, Number
from csopt._data.table.tags import tags_of
from csopt._data.table.usual import FEWEST_ROWS
from csopt.protocols import Array

_LOOKS_LIKE_A_CODE = re.compile(r"0|-\d|-?9+\d|-?(\d)\1\1+")
_MOST_CODES = 10
_LEAST_SHARE = 0.001
_MANY_VALUES = 12
# In multiples of the other values' range: when both signs of a code are there, and when one is.
_GAP_WITH_BOTH_SIGNS, _GAP_WITH_ONE_SIGN = 0.25, 5.0


@dataclass(frozen=True)
class SpecialCodes:
    """What `dataset.special` asks for."""

    listed: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    seeks: bool = True
    """Whether to look for codes in the columns that are not listed."""

    @classmethod
    def of(cls, given: Any, names: Sequence[str]) -> Self:
        if given is None or str(given).casefold() == "none":
            return cls(seeks=given is None)
        if not isinstance(given, Mapping):
            raise CsoptError(
                "dataset.special lists each column's codes, as in {score:[-1,9999]}, or is none; "
                f"got {given!r}."
            )
        listed = {}
        for name, codes in given.items():
            if (found := find_name(name, names)) is None:
                raise CsoptError(
                    f"dataset.special names {str(name)!r}, which is not a column. "
                    f"{choices_hint(name, names)}"
                )
            listed[found] = [] if codes is None else [codes] if np.isscalar(codes) else list(codes)
        return cls(listed)

    def set_apart(self, column: Number, values: Array) -> tuple[Number, Array]:
        """The column with its codes, and its values with a tagged NaN for each."""
        if column.name in self.listed:
            column = replace(column, special=_read(self.listed[column.name], column))
        elif self.seeks and column.usual and not column.dates:
            column = replace(column, special=spikes(values), guesses_codes=True)
        return column, column.with_codes_tagged(values)


NO_CODES = SpecialCodes(seeks=False)


def _read(codes: Sequence[Any], column: Number) -> tuple[float, ...]:
    """A word among them needs nothing, since every common word is a value of its own."""
    if codes and column.dates:
        raise CsoptError(
            f"dataset.special names {column.name!r}, which holds dates. Leave the cells that stand "
            "for no date empty."
        )
    values = column.typed_in(codes)
    for code in compress(codes, np.isnan(values)):
        if not column.has_word(str(code)):
            raise CsoptError(
                f"dataset.special lists {code!r} for {column.name!r}, which is neither a number "
                "nor a word of that column. Write codes as in [-1,9999]."
            )
    return tuple(np.unique(values[~np.isnan(values)]).tolist())


def spikes(values: Array) -> tuple[float, ...]:
    """The whole numbers that many rows share, and that lie far beyond all the other values."""
    ends = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    if not any(float(end).is_integer() for end in ends):
        return ()
    marks, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    least, found = max(FEWEST_ROWS, _LEAST_SHARE * counts.sum()), list[float]()
    while True:
        n_high = _n_beyond_a_gap(marks, counts, least)
        n_low = 0 if n_high else _n_beyond_a_gap(marks[::-1], counts[::-1], least)
        if not (n_high or n_low):
            return tuple(sorted(found))
        rest = slice(n_low, len(marks) - n_high)
        found += np.delete(marks, rest).tolist()
        marks, counts = marks[rest], counts[rest]


def _n_beyond_a_gap(marks: Array, counts: Array, least: float) -> int:
    """How many of the last `marks` are codes.

    One sign of a code is its form, as with 9999 or -1. Another is that the other values are too
    many to be a scale of a few steps.
    """
    for n_codes in range(1, min(_MOST_CODES, len(marks) - 2) + 1):
        codes, others = marks[-n_codes:].astype(float), marks[:-n_codes].astype(float)
        if not codes[0].is_integer():
            break
        has_form = all(_LOOKS_LIKE_A_CODE.fullmatch(f"{code:.0f}") for code in codes)
        n_signs = has_form + (len(others) >= _MANY_VALUES)
        needed = (np.inf, _GAP_WITH_ONE_SIGN, _GAP_WITH_BOTH_SIGNS)[n_signs]
        is_far = abs(codes[0] - others[-1]) > needed * abs(others[-1] - others[0])
        is_spike = counts[-n_codes:].sum() >= max(least, FEWEST_ROWS * n_codes)
        if is_far and is_spike:
            return n_codes
    return 0


def as_training_shows(column: Number, feature: pd.Series) -> Number:
    """With the codes that the training rows alone suggest, so that test rows have no say."""
    if not column.guesses_codes:
        return column
    values = feature.to_numpy()
    if column.special or column.origin or column.scale != 1:
        meanings = np.array([np.nan] * (1 + len(column.words)) + [*column.special])
        plain = values.astype(float) * column.scale + column.origin
        values = np.where(np.isnan(values), meanings[tags_of(values)], plain)
    found = (x for x in spikes(values) if x in column.special or abs(x) <= EXACT_IN_FLOAT32)
    return replace(column, special=tuple(found))


def note_guesses(columns: Sequence[Any], notes: Notes) -> None:
    for column in columns:
        if isinstance(column, Number) and column.guesses_codes and column.special:
            codes = column.tag_names[len(column.words) :]
            notes.tally(
                "warning",
                "Took numbers far outside their column's range for special codes, which are no "
                "quantities",
                1,
                unit="column",
                examples=[f"{' and '.join(codes)} in {column.name}"],
                remedy="If they are quantities, list no codes for the column in dataset.special.",
            )
