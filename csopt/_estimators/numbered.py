"""Labels that scikit-learn may have numbered.

Its ensembles and `cross_val_predict` fit a copy of an estimator on 0, 1, ... in place of the
sorted labels, and the copy cannot tell those from a user's own numbers. So a copy takes them as
they come, and refuses where the labels that they may stand for would give another result.
"""

from typing import Any

import numpy as np

from csopt._base.errors import CsoptError, listing
from csopt._base.math.labels import Label, find_label
from csopt._base.notes import Notes
from csopt._data.costs.parsing import classes_named
from csopt.protocols import Array

_WHY = "scikit-learn's ensembles and cross_val_predict number the labels in sorted order"
_REMEDY = "Pass pos_label=0 if the positive class sorts first, and pos_label=1 if it sorts second."
# Above this share, or within two standard errors of a half, the rarer class changes by chance.
_CLEARLY_RARER = 0.45


def is_numbered(y: Any, classes: tuple[Label, ...]) -> bool:
    """Whether `y` has the form that `LabelEncoder` gives."""
    is_whole = isinstance(y, np.ndarray) and y.dtype.kind in "iu"
    return is_whole and classes == tuple(range(len(classes)))


def check_named_classes(classes: tuple[Label, ...], costs: Any, pos_label: Any) -> None:
    if pos_label is not None and len(classes) == 2 and find_label(pos_label, classes) is None:
        raise CsoptError(f"pos_label is {pos_label!r}, but y holds 0 and 1: {_WHY}. {_REMEDY}")
    named = classes_named(costs) or ()
    if len(named) == len(classes) and any(find_label(one, named) is None for one in classes):
        raise CsoptError(
            f"The costs name {listing(named)}, but y holds {listing(classes)}: {_WHY}. "
            "Give the costs as a matrix in that order."
        )


def check_one_is_positive(labels: Array, notes: Notes) -> None:
    """A rarer 1 is positive whatever it stands for. A rarer 0 may stand for "bad"."""
    share = np.mean(labels == 0)
    if labels.max() > 1 or share >= 0.5:
        return
    if share < min(_CLEARLY_RARER, 0.5 - 1 / np.sqrt(len(labels))):
        raise CsoptError(
            f"y holds 0 and 1, and 0 is the rarer, so either may be the positive class: {_WHY}. "
            f"{_REMEDY}"
        )
    notes.warn(f"Took 1 as the positive class, though 0 is a little rarer: {_WHY}. {_REMEDY}")
