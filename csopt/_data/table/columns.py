"""Columns of categories, and telling them from columns of numbers."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from csopt._base import limits
from csopt._base.notes import Notes
from csopt._data.io.cells import distinct, note_missing, usual_spellings, value_keys
from csopt._data.table.numeric import Number, Style, as_number
from csopt.protocols import Array

_FEW_CATEGORIES = 10
_FEWEST_TEXTS_OF_PROSE = 100
# Thai to Myanmar, Khmer, kana and Han put no spaces between words, of about three characters.
_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]{{2,3}}|(?<!\S)[^\W\d_][^\s\d{_UNSPACED}]*(?![^\s{_UNSPACED}])")


@dataclass(frozen=True)
class Text:
    """A column of categories."""

    name: str
    categories: tuple[str, ...]
    """In sorted order, as `value_key` gives them."""
    case_sensitive: bool = False
    spellings: tuple[str, ...] = field(default=(), compare=False)
    """How training most often wrote each category; empty where `categories` say as much."""
    prose: bool = False
    """Whether feature steps read it as words. Later rows then keep the texts that are new."""

    @cached_property
    def _dtype(self) -> pd.CategoricalDtype:
        return pd.CategoricalDtype(pd.Index(self.categories, dtype="str"))

    @cached_property
    def positions(self) -> dict[str, int]:
        return {category: position for position, category in enumerate(self.categories)}

    def read(self, cells: pd.Series, notes: Notes, decimal: str | None = None) -> pd.Categorical:
        codes, texts = distinct(cells)
        keys = value_keys(texts, self.case_sensitive, self.positions)
        unseen = np.array([bool(key) and key not in self.positions for key in keys], dtype=bool)
        if self.prose:
            new = tuple(dict.fromkeys(compress(keys, unseen)))
            places = self.positions | {key: at for at, key in enumerate(new, len(self.categories))}
            categories = self._dtype.categories.append(pd.Index(new, dtype="str"))
            found = np.array([places.get(key, -1) for key in keys], dtype=np.int32)
            return pd.Categorical.from_codes(found[codes], categories, validate=False)
        n_unseen = unseen[codes].sum()
        # New shops or customers are routine; a new coding of the whole column is not.
        n_filled = np.array([bool(key) for key in keys], dtype=bool)[codes].sum()
        share = 0.5 if len(self.categories) <= _FEW_CATEGORIES else 0.9
        recoded = n_unseen > max(share * n_filled, _FEW_CATEGORIES) or n_unseen == n_filled > 2
        notes.tally(
            "warning" if recoded else "repair",
            "Read as missing the categories that training did not see",
            n_unseen,
            column=self.name,
            examples=compress(texts, unseen),
        )
        return self.feature(codes, keys)

    def feature(self, codes: Array, keys: list[str]) -> pd.Categorical:
        found = np.array([self.positions.get(key, -1) for key in keys], dtype=np.int32)
        return pd.Categorical.from_codes(found[codes], dtype=self._dtype, validate=False)

    def to_json(self) -> dict[str, Any]:
        return {
            "kind": "text",
            "name": self.name,
            "categories": list(self.categories),
            "case_sensitive": self.case_sensitive,
            "spellings": list(self.spellings),
            "prose": self.prose,
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Text:
        categories, spellings = tuple(stored["categories"]), tuple(stored.get("spellings", ()))
        prose = stored.get("prose", False)
        return cls(stored["name"], categories, stored["case_sensitive"], spellings, prose)


Column: TypeAlias = Number | Text


def fit_column(
    name: str,
    cells: pd.Series,
    style: Style,
    notes: Notes,
    categorical: bool = False,
    prose: bool = False,
) -> tuple[Column, Array | pd.Categorical]:
    """Tell what kind of column this is, and read it as a feature."""
    declared = categorical or isinstance(cells.dtype, pd.CategoricalDtype)
    if prose or declared or (number := as_number(name, cells, style, notes)) is None:
        text, values = _fit_text(name, cells, style, notes)
        if prose or (not declared and _reads_as_prose(text.categories, len(cells))):
            text = replace(text, prose=True, spellings=())
        return text, values
    number, values = number.parse(cells, notes)
    number = number.fitted(values)
    return number, number.feature(values, notes)


def _reads_as_prose(texts: Sequence[str], n_rows: int) -> bool:
    """Whether there are many texts, of two words or more on average."""
    if len(texts) <= max(min(_FEWEST_TEXTS_OF_PROSE, n_rows / 2), 2 * _FEW_CATEGORIES):
        return False
    sample = texts[:: len(texts) // 200 + 1]
    return sum(len(_WORD.findall(text[:200])) for text in sample) >= 2 * len(sample)


def _fit_text(
    name: str, cells: pd.Series, style: Style, notes: Notes
) -> tuple[Text, pd.Categorical]:
    codes, texts = distinct(cells)
    limits.check(
        f"Column {name!r} has {{}} distinct texts",
        len(texts),
        limits.MOST_CATEGORIES,
        "Leave it out with dataset.drop.",
    )
    keys, exact = value_keys(texts, style.case_sensitive), style.case_sensitive
    # Whoever declares both a and A as categories means two.
    if isinstance(cells.dtype, pd.CategoricalDtype) and len(set(keys)) < len(keys):
        apart = value_keys(texts, True)
        keys, exact = (apart, True) if len(set(apart)) > len(set(keys)) else (keys, exact)
    counts = np.bincount(codes, minlength=len(texts))
    note_missing(name, texts, counts * np.array([not key for key in keys], dtype=bool), notes)
    usual = usual_spellings("categories", name, texts, keys, counts, notes)
    categories = tuple(sorted(usual))
    spellings = tuple(usual[key].strip() for key in categories)
    column = Text(name, categories, exact, () if spellings == categories else spellings)
    return column, column.feature(codes, keys)
