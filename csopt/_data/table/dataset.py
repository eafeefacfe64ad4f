"""Labelled rows, typed and ready to split."""

from dataclasses import dataclass, replace
from typing import Any, Self

from csopt._base.math.costs import costs_of_rows
from csopt._base.matrices import take_rows
from csopt.protocols import Array


@dataclass(frozen=True)
class Dataset:
    """Rows with everything that belongs to each of them."""

    features: Any
    """A data frame of float32 (NaN where missing) and categorical columns, or a CSR matrix."""
    labels: Array
    """Class numbers from 0, in sorted label order."""
    costs: Array
    weights: Array | None = None
    groups: Array | None = None
    """Whole numbers; rows that share one stay on the same side of every split."""
    times: Array | None = None
    """Numbers; models are validated on rows later than those they train on."""
    group_names: Array | None = None
    """What the file calls each of `groups`, for comparing with another file."""
    taught: Array | None = None
    """A teacher's class probabilities, which a backend may learn from in place of the labels."""
    beside: Any = None
    """A frame of the cells that only the evidence reads, such as those to slice by."""
    propensity: Array | None = None
    """Each row's chance of having a label. `weights` are already divided by it, if it has one."""
    n_unlabelled: int = 0
    """How many rows of the file had no label, and so are not here."""
    known: Array | None = None
    """When each label became known, if later than `times`. No model learns from it before."""
    n_summaries: int = 0
    """How many of the last features summarise the past."""

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def n_classes(self) -> int:
        return int(self.costs.shape[-2])

    @property
    def own_features(self) -> Any:
        """Those that the rows came with."""
        return self.features.iloc[:, : -self.n_summaries] if self.n_summaries else self.features

    def take(self, rows: Array) -> Self:
        names = ("weights", "groups", "times", "known", "group_names", "taught", "propensity")
        optional = {name: getattr(self, name) for name in names}
        return replace(
            self,
            features=take_rows(self.features, rows),
            beside=None if self.beside is None else self.beside.iloc[rows],
            labels=self.labels[rows],
            costs=costs_of_rows(self.costs, rows),
            **{name: values[rows] for name, values in optional.items() if values is not None},
        )
