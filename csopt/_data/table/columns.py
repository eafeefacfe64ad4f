"""Columns of categories, and telling them from columns of numbers."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import ClassVar, TypeAlias

import numpy as np
import pandas as pd

from csopt._base import limits
from csopt._base.notes import Notes
from csopt._data.io.cells import (
    OTHERS,
    category_keys,
    distinct,
    note_missing,
    tidy,
    usual_spellings,
    value_key,
    value_keys,
)
from csopt._data.table.numeric import EXACT_IN_FLOAT32, Number, Style, as_number
from csopt._data.table.special import NO_CODES, SpecialCodes
from csopt._data.table.usual import FEWEST_ROWS
from csopt.protocols import Array

GAP, UNLISTED = -1, -2
_FEW_CATEGORIES = 10
_USUALLY_LISTED = 0.25
_MOST_LONG_CODES = 1_000
_FEWEST_TEXTS_OF_PROSE = 100
# Thai to Myanmar, Khmer, kana and Han put no spaces between words, of about three characters.
_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]{{2,3}}|(?<!\S)[^\W\d_][^\s\d{_UNSPACED}]*(?![^\s{_UNSPACED}])")


@dataclass(frozen=True)
class Text:
    """A column of categories."""

    name: str
    categories: tuple[str, ...]
    """In sorted order, as `category_keys` gives them. `OTHERS` may come last."""
    case_sensitive: bool = False
    spellings: tuple[str, ...] = field(default=(), compare=False)
    """How training most often wrote each category; empty where `categories` say as much."""
    prose: bool = False
    """Whether feature steps read it as words. Typed rows then keep their unlisted texts, as
    further categories after these."""
    variants: tuple[str, ...] = field(default=(), compare=False)
    """The other ways in which training wrote the categories, for exports."""
    rare_share: float = field(default=0.0, compare=False)
    """The share of the filled training cells whose text is not listed."""

    _stored_kind: ClassVar[str] = "text"

    @property
    def pooled(self) -> bool:
        """Whether unlisted texts are the last category. If not, they are missing."""
        return self.categories[-1:] == (OTHERS,)

    @cached_property
    def _dtype(self) -> pd.CategoricalDtype:
        return pd.CategoricalDtype(pd.Index(self.categories, dtype="str"))

    @cached_property
    def positions(self) -> dict[str, int]:
        return {category: position for position, category in enumerate(self.categories)}

    @cached_property
    def _positions_by_key(self) -> dict[str, int]:
        """A spreadsheet turns 07 into 7, which still means 07 unless it could mean another."""
        codes = {text: value_key(text, True) for text in self.categories if text[:1].isdigit()}
        n_ways = Counter(codes.values())
        respelt = {key: self.positions[text] for text, key in codes.items() if n_ways[key] == 1}
        return respelt | self.positions | {"": GAP}

    def find(self, texts: Sequence[str]) -> Array:
        """Each text's position among the categories; negative for a gap or an unlisted text."""
        keys = value_keys(texts, self.case_sensitive, known=())
        found = [self._positions_by_key.get(key, UNLISTED) for key in keys]
        for at in (at for at, key in enumerate(keys) if key[:1].isdigit()):
            found[at] = self.positions.get(tidy(texts[at]), found[at])
        return np.array(found, dtype=np.int32)

    def read(self, cells: pd.Series, notes: Notes) -> pd.Categorical:
        codes, texts = distinct(cells)
        found = self.find(texts)
        if not self.prose and self.rare_share < 1:
            self._note_unlisted(found[codes], list(compress(texts, found == UNLISTED)), notes)
        return self.typed(codes, texts, found)

    def typed(
        self, codes: Array, texts: Sequence[str], found: Array | None = None
    ) -> pd.Categorical:
        """The cells `texts[codes]` as a feature. `found` is `find(texts)`, if it is at hand."""
        found = self.find(texts) if found is None else found.copy()
        unlisted, dtype = found == UNLISTED, self._dtype
        if self.prose:
            keys = value_keys(list(compress(texts, unlisted)), self.case_sensitive, known=())
            places = {key: at for at, key in enumerate(dict.fromkeys(keys), len(self.categories))}
            found[unlisted] = [places[key] for key in keys]
            dtype = pd.CategoricalDtype(dtype.categories.append(pd.Index(places, dtype="str")))
        else:
            found[unlisted] = self.positions.get(OTHERS, GAP)
        return pd.Categorical.from_codes(found[codes], dtype=dtype, validate=False)

    def _note_unlisted(self, found: Array, examples: list[str], notes: Notes) -> None:
        n_unlisted, n_filled = np.sum(found == UNLISTED), np.sum(found != GAP)
        # New shops or customers are routine; a new coding of the whole column is not.
        share = 0.5 if len(self.categories) <= _FEW_CATEGORIES else 0.9
        are_most = n_unlisted > max(share * n_filled, _FEW_CATEGORIES) or n_unlisted == n_filled > 2
        notes.tally(
            "warning" if are_most and self.rare_share < _USUALLY_LISTED else "repair",
            "Read as one value the categories that training did not see, or seldom"
            if self.pooled
            else "Read as missing the categories that training did not see",
            n_unlisted,
            column=self.name,
            examples=examples,
        )


Column: TypeAlias = Number | Text


def codes_of(cells: pd.Categorical) -> Array:
    """The codes that a model may learn from, in which unlisted prose is `OTHERS` too."""
    if OTHERS not in cells.categories:
        return cells.codes
    return np.minimum(cells.codes, cells.categories.get_loc(OTHERS))


def fit_column(
    name: str,
    cells: pd.Series,
    style: Style,
    notes: Notes,
    categorical: bool = False,
    prose: bool = False,
    special: SpecialCodes = NO_CODES,
) -> tuple[Column, Array | pd.Categorical]:
    """Tell what kind of column this is, and read it as a feature."""
    declared = categorical or isinstance(cells.dtype, pd.CategoricalDtype)
    if not (prose or declared) and (number := as_number(name, cells, style, notes)):
        number, values = special.set_apart(*number.parse(cells, notes))
        number = number.fitted(values)
        feature = number.feature(values, notes)
        if style.released or not _merges_codes(cells, values, feature):
            return number, feature
    text, categories = _fit_text(name, cells, style, notes)
    if prose or (not declared and _reads_as_prose(text.categories, len(cells))):
        text = replace(text, prose=True, spellings=(), variants=())
    return text, categories


def _merges_codes(cells: pd.Series, values: Array, feature: Array) -> bool:
    """Whether these are long codes, such as accounts, that float32 cannot keep apart."""
    is_long = values > EXACT_IN_FLOAT32
    if not is_long.any() or (values[is_long] != values[is_long].round()).any():
        return False
    n_codes = cells[is_long].nunique()
    are_shared = n_codes <= min(is_long.sum() / FEWEST_ROWS, _MOST_LONG_CODES)
    return bool(are_shared and len(np.unique(feature[is_long])) < 0.9 * n_codes)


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
    # A study of release 0.2 goes on with the categories that it began with.
    keys_of = value_keys if style.released else category_keys
    keys, exact = keys_of(texts, style.case_sensitive), style.case_sensitive
    # Whoever declares both a and A as categories means two.
    if isinstance(cells.dtype, pd.CategoricalDtype) and len(set(keys)) < len(keys):
        apart = keys_of(texts, True)
        keys, exact = (apart, True) if len(set(apart)) > len(set(keys)) else (keys, exact)
    counts = np.bincount(codes, minlength=len(texts))
    note_missing(name, texts, counts * np.array([not key for key in keys], dtype=bool), notes)
    usual = usual_spellings("categories", name, texts, keys, counts, notes)
    categories = tuple(sorted(usual))
    spellings = tuple(usual[key].strip() for key in categories)
    variants = {text.strip() for text in compress(texts, keys)} - {*categories, *spellings}
    spellings = () if spellings == categories else spellings
    column = Text(name, categories, exact, spellings, variants=tuple(sorted(variants)))
    found = np.array([column.positions.get(key, GAP) for key in keys], dtype=np.int32)
    return column, column.typed(codes, texts, found)
