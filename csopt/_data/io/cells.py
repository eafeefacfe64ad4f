"""Cells and names as text: what counts as the same, and what counts as missing."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from csopt._base.errors import CsoptError
from csopt._base.notes import Notes
from csopt.protocols import Array

_SPREADSHEET_ERRORS = {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
MISSING_TEXT = frozenset({"", "?", "n/a", "nan", "<na>", "<null>", "\\n", *_SPREADSHEET_ERRORS})
# Among words these are values: Namibia, no discount, a negative class.
MISSING_NUMBER = MISSING_TEXT | {
    *("na", "n.a.", "none", "null", "(null)", "nil", "nat", "missing", "unknown"),
    *("(blank)", "(empty)", "<missing>", "undefined", "#nv", "#n/v", "#n/d"),
    *("-", "--", "–", "—", ".", "..", "??"),
}

# Stands for all the texts that a model does not list. No key has a space of this kind.
OTHERS = "(other\N{NO-BREAK SPACE}values)"

# The `str` of pandas 3. In pandas 2 that name means objects, and turns a missing value into "nan".
TEXT = (
    pd.StringDtype("pyarrow_numpy")
    if pd.__version__.startswith("2.2.")
    else pd.StringDtype("pyarrow", na_value=np.nan)
)

_INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\x00\x1a\u00ad\u200b\u200e\u200f\ufeff]")
_NUMERAL = re.compile(r"(?:\+|(-))?0*(\d+?)(?:,0{1,2}|\.0*|(\.\d*?[1-9])0*)?")
_CODE = re.compile(r"\d+(?:\.0*[1-9]\d*)?")
_DOTTED_CODE = re.compile(r"\d+(?:\.\d+)?")
_LONGEST_NUMERAL = 40
_FEW_CELLS = 16
# Fewer cells than this are slips, not a style.
_FEWEST = 3


def tidy(text: str) -> str:
    """Text without stray spaces and invisible characters, with its accents composed."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
    return " ".join(text.split())


def value_key(text: str, case_sensitive: bool = False) -> str:
    """What all ways of writing one category or label share."""
    text = tidy(text if text.isascii() else unicodedata.normalize("NFKC", text))
    text = text.replace("−", "-")
    if len(text) <= _LONGEST_NUMERAL and (numeral := _NUMERAL.fullmatch(text)):
        # Done on the text, since a long identifier does not survive as a float.
        return "".join(numeral.groups(""))
    text = text.rstrip(". ") or text
    return text if case_sensitive else text.casefold()


def name_key(name: object) -> str:
    text = unicodedata.normalize("NFKC", str(name)).replace("_", " ")
    return tidy(text).casefold()


def find_name(name: object, names: Sequence[str]) -> str | None:
    """The one of `names` that is `name`, exactly or but for case, spaces and underscores."""
    if str(name) in names:
        return str(name)
    key = name_key(name)
    matches = [other for other in names if name_key(other) == key]
    return matches[0] if len(matches) == 1 else None


def unique_names(names: Iterable[str]) -> list[str]:
    """Number the repeats of a name as pandas does: a, a.1, a.2."""
    names = list(names)
    taken = set(names)
    repeats: dict[str, int] = {}
    unique = []
    for name in names:
        candidate = name
        while name in repeats and candidate in taken:
            repeats[name] += 1
            candidate = f"{name}.{repeats[name]}"
        repeats.setdefault(name, 0)
        taken.add(candidate)
        unique.append(candidate)
    return unique


def as_text(value: Any) -> str:
    """A typed value as a clean file would hold it."""
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if not pd.api.types.is_hashable(value):
        raise TypeError(type(value).__name__)
    if pd.isna(value):
        return ""
    text = str(value)
    # A fourth decimal keeps 1.234 from being taken for thousands.
    return f"{text}0" if isinstance(value, float | np.floating) and text[-4:-3] == "." else text


def distinct(cells: pd.Series) -> tuple[Array, list[str]]:
    """Texts, and each cell's position among them. A gap is the empty text."""
    try:
        if len(cells) <= _FEW_CELLS:
            positions: dict[str, int] = {}
            found = [positions.setdefault(as_text(cell), len(positions)) for cell in cells.array]
            return np.array(found, dtype=np.intp), list(positions)
        codes, values = pd.factorize(cells, use_na_sentinel=False)
        return codes, [as_text(value) for value in values.to_numpy()]
    except TypeError:
        raise CsoptError(
            f"Column {cells.name!r} holds lists or other nested values. "
            "Spread it over several columns, or leave it out with dataset.drop."
        ) from None


def value_keys(
    texts: Sequence[str], case_sensitive: bool = False, known: Collection[str] | None = None
) -> list[str]:
    """The key of each text; the empty text for a mark of a missing value.

    If case matters, so does the spelling of codes such as 1.1 and 1.10, where both occur in
    `texts` or, if it is given, in `known`.
    """
    keys = [value_key(text, case_sensitive) for text in texts]
    if case_sensitive:
        written = [tidy(text) for text in texts]
        if known is None:
            spellings = Counter(map(value_key, filter(_CODE.fullmatch, set(written))))
            known = {text for text in written if spellings[value_key(text)] > 1}
        pairs = zip(written, keys, strict=True)
        keys = [text if text in known and _CODE.fullmatch(text) else key for text, key in pairs]
    return ["" if key.casefold() in MISSING_TEXT else key for key in keys]


def category_keys(texts: Sequence[str], case_sensitive: bool) -> list[str]:
    """As `value_keys`, but a code that is written in several ways, as 7 and 07, is several codes.

    7.0 is only how a program writes 7, unless other codes have a part after the point.
    """
    keys = value_keys(texts, case_sensitive, known=())
    written = {at: tidy(texts[at]) for at, key in enumerate(keys) if _DOTTED_CODE.fullmatch(key)}
    pattern = _DOTTED_CODE if any("." in keys[at] for at in written) else _CODE
    codes = {at: text for at, text in written.items() if pattern.fullmatch(text)}
    n_ways = Counter(map(value_key, set(codes.values())))
    return [codes.get(at, key) if n_ways[key] > 1 else key for at, key in enumerate(keys)]


def usual_spellings(
    what: str, column: str, texts: list[str], keys: list[str], counts: Array, notes: Notes
) -> dict[str, str]:
    """The commonest text of each key; the others are reported as merged."""
    usual: dict[str, str] = {}
    for _, _, text, key, count in sorted(
        zip(-counts, map(len, texts), texts, keys, counts, strict=True)
    ):
        if key and usual.setdefault(key, text) != text:
            notes.tally(
                "repair",
                f"Merged {what} that differ only in case, spaces or the way of writing",
                count,
                column=column,
                examples=[f"{text} with {usual[key]}"],
                remedy="dataset.case_sensitive=true keeps a and A apart.",
            )
    return usual


def is_missing_number(text: str) -> bool:
    return tidy(text).casefold() in MISSING_NUMBER


def note_missing(column: str, texts: Iterable[str], counts: Iterable[int], notes: Notes) -> None:
    """Report the marks, other than an empty cell, that were read as missing."""
    for text, count in zip(texts, counts, strict=True):
        if count and (mark := tidy(text)):
            notes.tally("repair", "Read marks as missing", count, column=column, examples=[mark])


def first_row(cells: pd.Series, faulty: Array) -> str:
    """Words for the first faulty cell, counting the rows under the header from 1."""
    at = int(np.argmax(faulty))
    label, text = cells.index[at], tidy(as_text(cells.iloc[at]))
    number = label + 1 if isinstance(label, int | np.integer) else at + 1
    return f"data row {number:,} " + (f"has {text!r}" if text else "is empty")


@dataclass
class Votes:
    telling: Counter[Any] = field(default_factory=Counter)
    """For each way, the number of cells that can be read in no other."""
    unclear: Counter[str] = field(default_factory=Counter)
    """The cells whose meaning hangs on the choice."""

    def leader(self) -> Any:
        """The way of nine in ten of the telling cells, if there is one."""
        leaders = (way for way, n in self.telling.items() if n and n >= 0.9 * self.telling.total())
        return next(leaders, None)

    def plain(self) -> Any:
        """The leader, if its cells are too many to be slips among the unclear ones."""
        way = self.leader()
        return way if self.telling[way] >= max(_FEWEST, self.unclear.total() / 4) else None

    def choose(self, expected: Any, all_columns: Counter[Any] | None = None) -> Any:
        """The `expected` way unless another is plain; None if the cells leave it in doubt.

        A column that says too little itself goes by the telling cells of `all_columns`.
        """
        if all_columns and self.plain() is None and not self.telling[expected]:
            return Votes(all_columns, self.unclear).choose(expected)
        if expected is None:
            # Even then, a stray cell among many unclear ones settles nothing.
            return self.leader() if self.telling.total() > self.unclear.total() / 50 else None
        if self.plain() is not None:
            return self.plain()
        against = self.telling.total() - self.telling[expected]
        are_slips = against <= self.telling[expected] + self.unclear.total() / 20
        return expected if are_slips or not self.unclear else None
