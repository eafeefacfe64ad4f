"""A search mirrored in MLflow, in the same way for a run and for an estimator."""

import math
from collections.abc import Mapping
from typing import Any, Self

from csopt._base.messages import warn
from csopt._base.records import TrialRecord
from csopt._base.spec import TrackingSpec
from csopt._evidence.results.folder import RunFolder
from csopt._model.model import DecisionModel
from csopt._search.observer import Observer
from csopt._tracking.opening import open_tracker
from csopt._tracking.tracker import Tracker


class Tracked(Observer):
    """Keeps the trials' models in `folder`, as `tracking.models` asks, and logs every trial."""

    folder: RunFolder

    def __init__(self, spec: TrackingSpec, **heading: Any) -> None:
        """`heading` holds the arguments of `open_tracker` that describe the search."""
        self.tracker = Tracker()
        self._spec, self._heading = spec, heading
        self._least = math.inf

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error:
            self.tracker.fail(str(error) or type(error).__name__)

    def opened(self, study_id: str, earlier: list[TrialRecord]) -> None:
        self.tracker = open_tracker(self._spec, study_id=study_id, warn=warn, **self._heading)
        self.tracker.catch_up(earlier, self.folder.existing_trial_model)
        self._least = min(map(_value, earlier), default=math.inf)

    def trial_ended(self, record: TrialRecord, models: Mapping[int | None, DecisionModel]) -> None:
        wanted = self._spec.models if self._spec.enabled else "none"
        if wanted == "all" or (wanted != "none" and _value(record) < self._least):
            for fit, model in models.items():
                model.save(self.folder.trial_model(record.number, fit))
        self._least = min(self._least, _value(record))
        self.tracker.log_trial(record, self.folder.existing_trial_model(record.number))

    def finished_elsewhere(self, where: str) -> None:
        self.tracker.close()


def _value(record: TrialRecord) -> float:
    return record.scored.value if record.state == "complete" else math.inf
