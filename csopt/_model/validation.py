"""What a model remembers of the rows that it was validated on."""

from dataclasses import dataclass

from csopt._core.costs import class_priors
from csopt.protocols import Array


@dataclass(frozen=True)
class Validation:
    """Training rows, each with its calibrated probabilities from a fold that left it out."""

    proba: Array
    labels: Array
    costs: Array
    weights: Array | None = None
    groups: Array | None = None

    @property
    def priors(self) -> Array:
        """The class balance that the probabilities were calibrated to."""
        return class_priors(self.labels, self.proba.shape[1], self.weights)
