"""What is known of a finished trial. The study stores it; MLflow and the report show it."""

from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Scale:
    """What a goal's scores are called, and which way is better. The default is that of a cost."""

    title: str = "Cost a row"
    key: str = "mean_cost"
    """The score's field in a test's result."""
    cv_key: str = "cv_cost"
    """The score's name among a trial's metrics."""
    rises: bool = False
    """Whether a higher score is better."""

    @property
    def sign(self) -> int:
        return 1 if self.rises else -1


@dataclass(frozen=True)
class Candidate:
    """One set of hyperparameters, the fixed ones included."""

    backend: str
    loss: str
    backend_params: dict[str, Any] = field(default_factory=dict)
    loss_params: dict[str, Any] = field(default_factory=dict)
    features: str = "plain"

    @property
    def params(self) -> dict[str, Any]:
        return self.loss_params | self.backend_params


@dataclass(frozen=True)
class Scores:
    """How a candidate did in cross-validation. Every field is plain JSON."""

    value: float
    """What the search minimises: the smoothed cost, or one minus the smoothed F-measure."""
    steps: list[float] = field(default_factory=list)
    """`value` over the folds seen so far, after each fold; pruning compares these."""
    fold_scores: list[float] = field(default_factory=list)
    """Each fold's realised mean cost or F-measure."""
    metrics: dict[str, float] = field(default_factory=dict)
    """`cv_cost` or `cv_f_measure`, and `cv_log_loss`."""
    curve: list[float] = field(default_factory=list)
    """The first fold's learning curve."""
    settled: dict[str, Any] = field(default_factory=dict)
    """Params fixed by early stopping, for the refit."""
    t_search: dict[str, Any] | None = None
    """Under F-measure, the search over t. Its `fits` is a list of flat dicts of numbers."""


@dataclass(frozen=True)
class TrialRecord:
    """A trial that has ended. A failed one has a `reason` and no `scores`."""

    number: int
    state: Literal["complete", "pruned", "failed"]
    candidate: Candidate
    scores: Scores | None
    started: float
    """Seconds since the epoch."""
    seconds: float
    reason: str | None = None
