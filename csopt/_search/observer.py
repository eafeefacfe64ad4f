"""What the caller of `tune` may watch and keep."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from csopt._base.records import TrialRecord
from csopt._base.result import Result
from csopt._model.model import DecisionModel
from csopt._search.plan import ChosenSettings
from csopt._search.study.engine import StudyResult
from csopt.protocols import Array


@dataclass(frozen=True)
class TuneResult:
    model: DecisionModel
    study: StudyResult | None = None
    """None if the plan validates nothing."""
    sections: Result = field(default_factory=Result)
    """The `search`, `best` and `blend` of a run's result, and those that the goal adds."""
    warnings: list[str] = field(default_factory=list)
    importances: Callable[[], dict[str, dict[str, float]]] = dict
    """Measures which params and features mattered, which takes a moment."""
    new_keys: Callable[..., dict[str, Array]] = dict
    """From the keys of the training and test rows and the test's features: see `with_new_keys`."""
    chosen: ChosenSettings | None = None


class Observer:
    """Each method is called on the thread that called `tune`, in this order."""

    def checked(self) -> Path | None:
        """The settings are sound. Returns the folder for the study, or None for memory."""

    def opened(self, study_id: str, earlier: list[TrialRecord]) -> None:
        """The study is open, with the trials of earlier invocations."""

    def trial_ended(self, record: TrialRecord, models: Mapping[int | None, DecisionModel]) -> None:
        """`models` has the trial's own under None, and one for each fit that its goal tried."""

    def finished_elsewhere(self, where: str) -> None:
        """Another process builds the final model; nothing more is called."""

    def has_model(self, study: StudyResult) -> bool:
        """Whether it has a model of this study already; if so, nothing more is called."""
        return False

    def finished(self, result: TuneResult) -> None:
        """Called while no other process can finalise the study."""
