"""The test rows and the folds. Both follow groups and time."""

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from csopt._base.errors import CsoptError
from csopt._data.table.dataset import Dataset
from csopt.protocols import Array

_MOST_ROWS_FOR_FIVE_FOLDS = 30_000
_MOST_ROWS_FOR_FOLDS = 60_000
_MOST_ROWS_FOR_REPEATS = 1_500
_MOST_SEARCH_ROWS = 200_000
_MOST_HOLD_OUT_ROWS = 60_000
# StratifiedGroupKFold is slow beyond this, where chance balances the classes anyway.
_MOST_GROUPS_TO_STRATIFY = 2_000


@dataclass(frozen=True)
class Splits:
    """Pairs of training and validation rows."""

    pairs: list[tuple[Array, Array]]
    description: str
    partial: bool = False
    """Whether the fold models, taken together, have missed some of the rows."""

    @cached_property
    def validated(self) -> Array:
        """The validation rows, fold after fold: the order of all out-of-fold arrays."""
        return np.concatenate([valid for _, valid in self.pairs])

    @cached_property
    def repeats(self) -> float:
        """How often a row is validated. It is no more evidence than one validated once."""
        return len(self.validated) / len(np.unique(self.validated))

    @property
    def n_folds(self) -> int:
        """The folds of one repeat."""
        return round(len(self.pairs) / self.repeats)


def set_aside(
    data: Dataset, share: float, seed: int, start: float | None = None
) -> tuple[Array, Array, str]:
    """Training rows, test rows, and how they were parted. `start` is the test's first time."""
    if start is None and not 0 < share < 1:
        raise CsoptError(f"dataset.test_size is a share from 0 up to 1, such as 0.25; got {share}.")
    if start is None:
        train, test = _hold_out(data, share, np.random.default_rng([seed, 0]))
    else:
        train, test = _before_and_after(data, start, np.inf)
    if not len(test) or len(np.unique(data.labels[train])) < 2:
        part, key = (f"{share:.0%}", "size") if start is None else ("the later ones", "from")
        raise CsoptError(
            f"Setting aside {part} of {len(data):,} rows ({_manner(data)}) leaves no test "
            f"rows, or one class to train on. Bring more rows or change dataset.test_{key}."
        )
    unused = len(data) - len(train) - len(test)
    lost = f"; that leaves {unused:,} rows unused" if unused else ""
    return train, test, f"{len(test):,} rows set aside, {_manner(data)}{lost}"


def make_splits(data: Dataset, n_folds: int | None, repeats: int | None, seed: int) -> Splits:
    """Folds as asked, or as suit the number of rows. One fold means a hold-out."""
    rng = np.random.default_rng([seed, 1])
    if n_folds is None:
        n_folds = 5 if len(data) <= _MOST_ROWS_FOR_FIVE_FOLDS else 3
        n_folds = n_folds if len(data) <= _MOST_ROWS_FOR_FOLDS else 1
        repeats = repeats or (2 if len(data) <= _MOST_ROWS_FOR_REPEATS else 1)
    if n_folds == 1:
        splits = _one_split(data, rng)
    elif data.times is not None:
        splits = _forward_folds(data, n_folds)
    else:
        repeats = repeats or 1
        parts = [_parts(data, n_folds, rng) for _ in range(repeats)]
        pairs = [
            (np.flatnonzero(part != fold), np.flatnonzero(part == fold))
            for part in parts
            for fold in range(n_folds)
        ]
        times = f", repeated {repeats} times" if repeats > 1 else ""
        splits = Splits(pairs, f"{n_folds} folds, {_manner(data)}{times}")
    if not splits.pairs or any(
        not len(valid) or len(np.unique(data.labels[train])) < 2 for train, valid in splits.pairs
    ):
        raise CsoptError(
            f"{len(data):,} training rows are too few for {splits.description}: a fold is left "
            "empty or with one class to learn from. Bring more rows of the rarer class, or "
            "lower search.folds."
        )
    return splits


def _manner(data: Dataset) -> str:
    if data.times is not None:
        apart = ", no group on both sides" * (data.groups is not None)
        return f"the latest in time{apart}{_known_only(data)}"
    return "stratified by class" if data.groups is None else "whole groups at a time"


def _known_only(data: Dataset) -> str:
    return "" if data.known is None else ", learning only from labels known by their start"


def _one_split(data: Dataset, rng: np.random.Generator) -> Splits:
    train, valid = _hold_out(data, min(0.2, _MOST_HOLD_OUT_ROWS / len(data)), rng)
    description = f"a hold-out of {len(valid):,} rows, {_manner(data)}"
    if len(train) > _MOST_SEARCH_ROWS:
        train = train[_ranks_in_class(data.labels[train], rng) < _MOST_SEARCH_ROWS / len(train)]
        description += f"; trials train on a sample of {len(train):,}"
    return Splits([(train, valid)], description, partial=True)


def _hold_out(data: Dataset, share: float, rng: np.random.Generator) -> tuple[Array, Array]:
    if data.times is not None:
        return _before_and_after(data, _moments(data.times, [1 - share])[0], np.inf)
    if data.groups is None:
        held = _ranks_in_class(data.labels, rng) > 1 - share
    else:
        # Groups are stratified by the rarest class they hold.
        _, group = np.unique(data.groups, return_inverse=True)
        rarity = np.bincount(data.labels)[data.labels]
        rarest = np.full(group.max() + 1, len(data))
        np.minimum.at(rarest, group, rarity)
        held = (_ranks_in_class(rarest, rng) > 1 - share)[group]
    return np.flatnonzero(~held), np.flatnonzero(held)


def _ranks_in_class(labels: Array, rng: np.random.Generator) -> Array:
    """A random place in (0, 1) for each row, spread evenly within its class."""
    ranks, labels = np.empty(len(labels)), _by_first_appearance(labels)
    for label in range(labels.max() + 1):
        rows = np.flatnonzero(labels == label)
        # A class's only row is kept for training.
        ranks[rows] = (rng.permutation(len(rows)) + 0.5) / len(rows) if len(rows) > 1 else 0.0
    return ranks


def _by_first_appearance(labels: Array) -> Array:
    """Class numbers that renaming the labels cannot change, so neither can it change a split."""
    _, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return first.argsort().argsort()[inverse]


def _parts(data: Dataset, n_folds: int, rng: np.random.Generator) -> Array:
    """Each row's fold."""
    parts, labels = np.empty(len(data), dtype=int), _by_first_appearance(data.labels)
    if data.groups is None:
        # Dealing rows out class by class copes with classes smaller than the number of folds.
        parts[np.lexsort((rng.random(len(data)), labels))] = np.arange(len(data)) % n_folds
        return parts
    n_groups = len(np.unique(data.groups))
    if n_groups < n_folds:
        raise CsoptError(
            f"The training rows hold {n_groups} groups, too few for {n_folds} folds. "
            "Lower search.folds, or name a finer dataset.group."
        )
    # Only training needs scikit-learn, whose import takes a second.
    from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

    stratify = n_groups <= _MOST_GROUPS_TO_STRATIFY and np.bincount(labels).max() >= n_folds
    splitter = (StratifiedGroupKFold if stratify else GroupKFold)(
        n_folds, shuffle=True, random_state=int(rng.integers(2**31))
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        for fold, (_, valid) in enumerate(splitter.split(parts, labels, data.groups)):
            parts[valid] = fold
    return parts


def _forward_folds(data: Dataset, n_folds: int) -> Splits:
    """The later half of the rows in blocks, each validated after training on all before it."""
    assert data.times is not None
    starts = np.unique(_moments(data.times, np.linspace(0.5, 1, n_folds + 1)[:-1]))
    pairs = [
        _before_and_after(data, start, end)
        for start, end in zip(starts, [*starts[1:], np.inf], strict=True)
    ]
    pairs = [(train, valid) for train, valid in pairs if len(train) and len(valid)]
    return Splits(
        pairs, f"{len(pairs)} folds that move forward in time{_known_only(data)}", partial=True
    )


def _moments(times: Array, shares: Array | list[float]) -> Array:
    """The times that part off these shares of the rows, without parting rows of one time."""
    distinct = np.unique(times)
    if len(distinct) < 2:
        raise CsoptError("dataset.time has too few distinct values to split by; name another.")
    return np.maximum(np.quantile(times, shares, method="higher"), distinct[1])


def _before_and_after(data: Dataset, start: float, end: float) -> tuple[Array, Array]:
    assert data.times is not None
    before, after = data.times < start, (data.times >= start) & (data.times < end)
    if data.known is not None:
        before &= data.known < start
    if data.groups is not None:
        groups, group = np.unique(data.groups, return_inverse=True)
        early, late = (np.bincount(group[side], minlength=len(groups)) for side in (before, after))
        # A group that spans the cut keeps one side's rows: the later, if it is among the third
        # that lean latest. Customers who are always there would else leave nothing to train on.
        spanning = np.flatnonzero((early > 0) & (late > 0))
        spanning = spanning[np.argsort(early[spanning] / late[spanning], kind="stable")]
        held, trained = np.split(spanning, [-(-len(spanning) // 3)])
        before &= ~np.isin(group, held)
        after &= ~np.isin(group, trained)
    return np.flatnonzero(before), np.flatnonzero(after)
