"""The label column: its classes, which of them is positive, and which rows have none."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from csopt._base import limits
from csopt._base.errors import CsoptError, choices_hint, listing
from csopt._base.math.labels import NO, YES, Label, sorted_labels
from csopt._base.notes import Notes
from csopt._base.states import NOT_STORED, stored_fields
from csopt._base.wording import counted
from csopt._data.io.cells import (
    MISSING_NUMBER,
    as_text,
    distinct,
    first_row,
    note_missing,
    tidy,
    usual_spellings,
    value_key,
    value_keys,
)
from csopt._data.table.usual import FEWEST_ROWS
from csopt.protocols import Array

UNLABELLED = -1

_NUMBER = re.compile(r"-?\d+(\.\d+)?(e[+-]?\d+)?", re.ASCII)
_PADDED = re.compile(r"0\d+")
# Marks of a gap that a class might also be called, as in "+" and "-", or "mild" and "none".
_DASHES = {"-", "--", "–", "—"}
_UNKNOWN = {"unknown", "missing", "undefined"}
_NOTHING = {"none", "nil"}
_GAPS = {value_key(mark) for mark in MISSING_NUMBER}
_MOST_FRACTIONAL_CLASSES = 30
_NOT_CLASSES = (
    "It looks like a quantity or an identifier, and csopt predicts classes. Name another column "
    "with dataset.target, or make two classes of it with dataset.positive."
)


@dataclass(frozen=True)
class Target:
    name: str
    classes: tuple[Label, ...]
    positive: int | None = None
    """The position of the positive class, if there are two."""
    merged: Mapping[str, int] | None = None
    """If labels were merged into two classes, the class of each label's key."""
    case_sensitive: bool = False
    rare: Collection[str] = field(default=(), compare=False, metadata=NOT_STORED)
    """The keys of merged negative labels of under five rows, which are not stored."""

    @classmethod
    def infer(
        cls, name: str, cells: pd.Series, positive: Any, case_sensitive: bool, notes: Notes
    ) -> "Target":
        labels, counts = _labels(name, cells, positive, case_sensitive, notes)
        if len(labels) < 2:
            found = f"only the class {listing(labels.values())}" if labels else "no labels"
            raise CsoptError(
                f"The label column {name!r} has {found}, and at least two classes are needed. "
                "Check the rows, or name another column with dataset.target."
            )
        if positive is not None:
            chosen = _chosen(positive, name, labels, case_sensitive)
            rare = {key for key in labels.keys() - chosen if counts[key] < FEWEST_ROWS}
            return _two_sides(name, labels, chosen, rare, case_sensitive, notes)
        _check_count(name, list(labels.values()), sum(counts.values()))
        classes = sorted_labels(labels.values())
        likely = _likely_positive(counts) if len(classes) == 2 else None
        position = None if likely is None else classes.index(labels[likely])
        return cls(name, classes, position, None, case_sensitive)

    def find(self, label: Any) -> int | None:
        """The position of the class that a user means by `label`."""
        keys = _label_keys([as_text(known) for known in self.classes], self.case_sensitive)
        key = _find_key(label, keys, self.case_sensitive)
        return None if key is None else keys.index(key)

    def read(self, cells: pd.Series, notes: Notes) -> Array:
        """The class of each cell, or UNLABELLED."""
        codes, texts = distinct(cells)
        own = _label_keys([as_text(label) for label in self.classes], self.case_sensitive)
        known = self.merged or {key: position for position, key in enumerate(own)}
        keys = _label_keys(texts, self.case_sensitive, known)
        unknown = np.array([key not in known and key.lower() not in _GAPS for key in keys], bool)
        positions = np.array([known.get(key, UNLABELLED) for key in keys], dtype=np.intp)
        if unknown.any() and (self.merged is None or (positions == UNLABELLED).all()):
            raise CsoptError(
                f"Column {self.name!r} has labels that training did not: "
                f"{listing(compress(texts, unknown))}; {first_row(cells, unknown[codes])}. "
                f"The labels were {listing(self.merged or self.classes)}."
            )
        positions[unknown] = 1 - (self.positive or 0)
        notes.tally(
            "warning",
            "Counted as negative the labels that training did not see, or seldom",
            unknown[codes].sum(),
            unit="row",
            examples=compress(texts, unknown),
        )
        return positions[codes]

    def to_state(self) -> dict[str, Any]:
        common = {key: side for key, side in (self.merged or {}).items() if key not in self.rare}
        return stored_fields(replace(self, merged=self.merged and common))


def gap_marks(labels: Sequence[Label], positive: Any) -> list[Label]:
    """Those of an estimator's labels that stand for no label."""
    keys = _label_keys([as_text(label) for label in labels], case_sensitive=False)
    gaps = _gap_keys(keys, positive)
    return [label for label, key in zip(labels, keys, strict=True) if key in gaps]


def _gap_keys(keys: Sequence[str], positive: Any) -> set[str]:
    """The keys, in lower case, that mark a missing label. One named as positive is a class."""
    found = {key.lower() for key in keys}
    named = positive if isinstance(positive, list | tuple) else as_text(positive).split(",")
    gaps = (found & _GAPS) - {value_key(as_text(label)) for label in named}
    others = found - gaps - {""}
    if len(others) < 2:
        gaps -= _DASHES | _UNKNOWN | _NOTHING
    if "+" in others:
        gaps -= _DASHES
    if not (_are_numbers(others) or others <= {*YES, *NO, "good", "bad"}):
        gaps -= _NOTHING
    return gaps | {""}


def check_class_count(name: str, count: int) -> None:
    what = f"The label column {name!r} has at least {{}} distinct values"
    limits.check(what, count, limits.MOST_CLASSES, _NOT_CLASSES)


def _check_count(name: str, labels: Sequence[Label], n_rows: int) -> None:
    check_class_count(name, len(labels))
    fractional = any(isinstance(label, float) for label in labels)
    if len(labels) > _MOST_FRACTIONAL_CLASSES and (fractional or len(labels) > n_rows / 2):
        raise CsoptError(
            f"The label column {name!r} has {len(labels):,} distinct values in {n_rows:,} rows, "
            f"such as {listing(labels[:3])}. {_NOT_CLASSES}"
        )


def _label_keys(texts: Sequence[str], case_sensitive: bool, known: Any = None) -> list[str]:
    # NumPy writes a label as 1.000000000000000000e+00.
    return [
        value_key(repr(float(key))) if "e+" in key.lower() and _NUMBER.fullmatch(key) else key
        for key in value_keys(texts, case_sensitive, known)
    ]


def _are_numbers(keys: Any) -> bool:
    return all(_NUMBER.fullmatch(key) for key in keys)


def _labels(
    name: str, cells: pd.Series, positive: Any, case_sensitive: bool, notes: Notes
) -> tuple[dict[str, Label], dict[str, int]]:
    """For each label's key, its commonest spelling and its number of rows."""
    codes, texts = distinct(cells)
    keys = _label_keys(texts, case_sensitive)
    rows = np.bincount(codes, minlength=len(texts))
    gaps = _gap_keys(keys, positive)
    keys = ["" if key.lower() in gaps else key for key in keys]
    unlabelled = [not key for key in keys]
    note_missing(name, compress(texts, unlabelled), compress(rows, unlabelled), notes)
    numeric = _are_numbers(filter(None, keys))
    usual = usual_spellings("labels", name, texts, keys, rows, notes)
    spellings, counts = {key: tidy(text) for key, text in usual.items()}, dict.fromkeys(usual, 0)
    for key, count in compress(zip(keys, rows.tolist(), strict=True), keys):
        counts[key] += count
    doubtful = [text for text in spellings.values() if text == "None"]  # As Python writes a gap.
    if doubtful and len(spellings) > 2:
        notes.warn(
            f"{listing(doubtful)} in {name!r} is taken as a class. If it marks rows without a "
            "label, leave those cells empty."
        )
    codes_differ = any(key != value_key(key, True) for key in spellings)
    if numeric and not codes_differ and not any(map(_PADDED.fullmatch, spellings.values())):
        whole = all(key.lstrip("-").isdigit() for key in spellings)
        return {key: int(key) if whole else float(key) for key in spellings}, counts
    if cells.dtype.kind == "b":
        return {key: key.lower() == "true" for key in spellings}, counts
    return dict(spellings), counts


def _find_key(label: Any, keys: Sequence[str], case_sensitive: bool) -> str | None:
    if (key := _label_keys([as_text(label)], case_sensitive, keys)[0]) in keys:
        return key
    # YAML turns an unquoted yes or no into a truth value.
    words = (YES if label else NO)[:3] if isinstance(label, bool) else ()
    return next((key for word in words for key in keys if key.lower() == word), None)


def _chosen(
    positive: Any, name: str, labels: Mapping[str, Label], case_sensitive: bool
) -> set[str]:
    keys = list(labels)
    wanted = list(positive) if isinstance(positive, list | tuple) else [positive]
    if isinstance(positive, str) and _find_key(positive, keys, case_sensitive) is None:
        wanted = positive.split(",")
    chosen = set()
    for label in wanted:
        if (key := _find_key(label, keys, case_sensitive)) is None:
            raise CsoptError(
                f"dataset.positive is {str(label)!r}, but no row of {name!r} has that label. "
                f"{choices_hint(label, sorted_labels(labels.values()))}"
            )
        chosen.add(key)
    if len(chosen) in (0, len(labels)):
        raise CsoptError(
            f"dataset.positive names {'all' if chosen else 'none'} of the labels of {name!r}, "
            f"which leaves one class. Name some of {listing(sorted_labels(labels.values()))}."
        )
    return chosen


def _two_sides(
    name: str,
    labels: Mapping[str, Label],
    chosen: set[str],
    rare: set[str],
    case_sensitive: bool,
    notes: Notes,
) -> Target:
    positives = sorted_labels(labels[key] for key in chosen)
    negatives = sorted_labels(labels[key] for key in labels.keys() - chosen)
    if len(labels) == 2:
        classes = sorted_labels(labels.values())
        return Target(name, classes, classes.index(positives[0]), None, case_sensitive)
    positive = _side_name(positives, "positive", negatives)
    negative = _side_name(negatives, "negative", positives)
    classes = sorted_labels([positive, negative])
    if len(positives) > 1:
        notes.repair(f"The class {positive!r} stands for the labels {listing(positives)}.")
    if len(negatives) > 1:
        common = sorted_labels(labels[key] for key in labels.keys() - chosen - rare)
        named = [f"the labels {listing(common)}"] * bool(common)
        named += [counted(len(rare), "rare label")] * bool(rare)
        notes.repair(f"The class {negative!r} stands for {' and '.join(named)}.")
    merged = {key: classes.index(positive if key in chosen else negative) for key in sorted(labels)}
    return Target(name, classes, classes.index(positive), merged, case_sensitive, rare)


def _side_name(members: Sequence[Label], word: str, others: Sequence[Label]) -> str:
    if len(members) == 1:
        return str(members[0])
    return "other" if [str(label).casefold() for label in others] == [word] else word


def _likely_positive(counts: Mapping[str, int]) -> str | None:
    """Yes against no, or else the rarer of the two."""
    rarer, commoner = sorted(counts, key=counts.__getitem__)
    for one, other in ((rarer, commoner), (commoner, rarer)):
        if one.lower() in YES and other.lower() in NO:
            return one
    return rarer if counts[rarer] < counts[commoner] else None
