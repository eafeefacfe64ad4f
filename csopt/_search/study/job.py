"""The seam between what is searched (a job) and what runs the study (the engine)."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from csopt._base.records import Candidate, Scores, TrialRecord
from csopt.protocols import Range

TRIALS_IN_FLIGHT = 4
"""So many can run side by side in a repeatable search, as a trial need not see the last three."""


class Suggest(Protocol):
    def __call__(self, name: str, values: Range, preset: Any = None) -> Any:
        """Draw a param of the trial from the sampler, or record `preset` as its value."""


@dataclass(frozen=True)
class Proposal:
    candidate: Candidate
    prune_above: Sequence[float] = ()
    """For each fold, the running value above which the trial stops early."""
    planned: bool = False
    """Whether the candidate was fixed beforehand, not drawn by the sampler."""


def _no_threads() -> int:
    return 0


@dataclass(frozen=True)
class TrialLimits:
    n_threads: int = 1
    seconds: float = math.inf
    must_finish: bool = False
    """No trial has completed yet, so an overdue one hands back the best it has."""
    idle_threads: Callable[[], int] = _no_threads
    """The threads that it may borrow just now, because no other trial can start."""


@dataclass(frozen=True)
class Outcome:
    scores: Scores
    stopped: str | None = None
    """Why the trial ended before its last fold; it then counts as pruned."""
    payload: Any = None
    """Fold models and their predictions: picklable, but too large for the study."""


class StudyJob(Protocol):
    """Picklable, and sent to each worker once."""

    def identity(self) -> dict[str, Any]:
        """JSON values, by plain name such as "data", that must not change on resume."""
        return {}

    def searched(self) -> dict[str, Any]:
        """The search space as JSON values, which the study keeps."""
        return {}

    def adopt(self, searched: Mapping[str, Any]) -> list[str]:
        """Take over an earlier study's space. Returns the user's settings that differ from it."""
        return []

    def learns_from(self, slot: int) -> range:
        """The earlier trials that this one's proposal waits for, in a repeatable search."""
        return range(slot)

    def propose(self, suggest: Suggest, slot: int, history: Sequence[TrialRecord]) -> Proposal:
        """Choose the study's `slot`-th trial. A retry of a lost trial has the same slot."""

    def evaluate(self, proposal: Proposal, limits: TrialLimits) -> Outcome:
        """Cross-validate, in a worker and without touching the study."""

    def reserve(self, history: Sequence[TrialRecord]) -> float:
        """Seconds of the budget to keep for building the final model."""
