"""Labels as users write them, and the class numbers that stand for them."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from csopt._base.errors import CsoptError, listing
from csopt.protocols import Array

Label: TypeAlias = str | int | float | bool
YES = ("true", "yes", "1", "y", "t", "positive", "pos", "+")
NO = ("false", "no", "0", "n", "f", "negative", "neg", "-", "-1")


def plain(label: Any) -> Label:
    """A label as a built-in Python value."""
    return label.item() if isinstance(label, np.generic) else label


def label_key(label: Any) -> str | float:
    """What is left of a label without its case, stray spaces and way of writing a number."""
    text = " ".join(str(label).split()).casefold()
    try:
        number = float(text)
    except ValueError:
        return text
    return number if np.isfinite(number) and "_" not in text else text


def find_label(label: Any, known: Sequence[Label]) -> int | None:
    """The position of `label`: its exact match, or else the only one that reads the same."""
    for same in (
        lambda other: other == label,
        lambda other: label_key(other) == label_key(label),
    ):
        matches = [position for position, other in enumerate(known) if same(other)]
        if len(matches) == 1:
            return matches[0]
    return None


def sorted_labels(labels: Any) -> tuple[Label, ...]:
    distinct = {plain(label) for label in labels}
    try:
        return tuple(sorted(distinct))
    except TypeError:
        return tuple(sorted(distinct, key=str))


def class_numbers(labels: Any, classes: Sequence[Label], what: str = "label") -> Array:
    """The position in `classes` of each of `labels`."""
    values = np.asarray(labels).ravel()
    _, first, inverse = np.unique(
        values.astype(str) if values.dtype == object else values,
        return_index=True,
        return_inverse=True,
    )
    positions = [find_label(plain(value), classes) for value in values[first]]
    if unknown := [value for value, at in zip(values[first], positions, strict=True) if at is None]:
        raise CsoptError(
            f"Unknown {what} {listing(unknown)}; the known ones are {listing(classes)}."
        )
    return np.array(positions, dtype=np.intp)[inverse]


def positive_by_name(classes: Sequence[Label]) -> int | None:
    """The position of yes, if the two classes read as yes and no."""
    words = [f"{key:g}" if isinstance(key, float) else key for key in map(label_key, classes)]
    return next((at for at in (1, 0) if words[at] in YES and words[1 - at] in NO), None)


def likely_positive(classes: Sequence[Label], labels: Array) -> int | None:
    """Of two classes: yes against no, or else the rarer among these class numbers."""
    counts = np.bincount(labels, minlength=2)
    rarer = None if counts[0] == counts[1] else int(counts.argmin())
    return rarer if (named := positive_by_name(classes)) is None else named
