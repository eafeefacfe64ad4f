"""What is known of a finished trial. The study stores it; MLflow and the report show it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self, cast

from csopt._base.result import CvKey, Scored, ScoreKey, Searched
from csopt._base.states import stored_as


@dataclass(frozen=True)
class Scale:
    """What a goal's scores are called, and which way is better. The default is that of a cost."""

    title: str = "Cost a row"
    key: ScoreKey = "mean_cost"
    """The score's field in a test's result."""
    cv_key: CvKey = "cv_cost"
    """The score's name among a trial's metrics."""
    rises: bool = False
    """Whether a higher score is better."""

    @property
    def sign(self) -> int:
        return 1 if self.rises else -1

    def scored(self, score: float) -> Scored:
        return cast(Scored, {self.key: score})

    def smoothed(self, value: float) -> float:
        """The score behind a trial's value, which the search always minimises."""
        return 1 - value if self.rises else value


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
    """What the search minimises: the goal's smooth criterion."""
    steps: list[float] = field(default_factory=list)
    """`value` over the folds seen so far, after each fold; pruning compares these."""
    fold_scores: list[float] = field(default_factory=list)
    """Each fold's realised score."""
    metrics: dict[str, float] = field(default_factory=dict)
    """The goal's score, such as `cv_cost`, and `cv_log_loss`."""
    curve: list[float] = field(default_factory=list)
    """The first fold's learning curve."""
    settled: dict[str, Any] = field(default_factory=dict)
    """Params fixed by early stopping, for the refit."""
    t_search: dict[str, Any] | None = None
    """The goal's search over costs, if it made one. Its `fits` are flat dicts of numbers."""
    cut_short: bool = field(default=False, metadata=stored_as("hurried"))
    """Whether the time budget cut some fit short."""
    limits: str | None = None
    """Stands for the limits that it was scored under, if any."""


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

    @property
    def scored(self) -> Scores:
        """The scores of a trial that did not fail."""
        assert self.scores is not None
        return self.scores


@dataclass(frozen=True)
class Part:
    """A trial's place in a model."""

    trial: int | None
    backend: str
    loss: str
    params: dict[str, Any]
    """With the values that early stopping settled."""
    features: str = "plain"
    share: float = 1.0

    @classmethod
    def of(cls, record: TrialRecord, share: float = 1.0) -> Self:
        candidate = record.candidate
        params = candidate.params | record.scored.settled
        return cls(
            record.number, candidate.backend, candidate.loss, params, candidate.features, share
        )


def summary_of(records: Sequence[TrialRecord], seconds: float) -> Searched:
    states = Counter(record.state for record in records)
    return Searched(
        n_trials=len(records),
        n_complete=states["complete"],
        n_pruned=states["pruned"],
        n_failed=states["failed"],
        seconds=seconds,
    )
