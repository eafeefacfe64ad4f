"""A search mirrored in MLflow, in the same way for a run and for an estimator."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any, Self

from csopt._base.errors import CsoptError, choices_hint
from csopt._base.files import scratch_folder
from csopt._base.messages import warn
from csopt._base.records import TrialRecord
from csopt._base.spec import RunSpec, TrackingSpec
from csopt._data.loading.training import TrainingData
from csopt._decide.goals.goal import Goal
from csopt._evidence.results.folder import RunFolder
from csopt._model.model import DecisionModel
from csopt._model.wrapped import WRAPPED
from csopt._search.observer import Observer, TuneResult
from csopt._tracking.opening import open_tracker, prepare
from csopt._tracking.tracker import Tracker

_CONFIG_SECTIONS = ("task", "backend", "loss", "features", "strategy", "search", "seed")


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
        self.tracker.catch_up(earlier, self.trial_model)
        self._least = min(map(_value, earlier), default=math.inf)

    def trial_ended(self, record: TrialRecord, models: Mapping[int | None, DecisionModel]) -> None:
        wanted = self._spec.models if self._spec.enabled else "none"
        if wanted == "all" or (wanted != "none" and _value(record) < self._least):
            for fit, model in models.items():
                model.save(self.folder.trial_model(record.number, fit))
        self._least = min(self._least, _value(record))
        self.tracker.log_trial(record, self.trial_model(record.number))

    def trial_model(self, number: int) -> Path | None:
        """The file of a trial's model, if it was kept."""
        file = self.folder.trial_model(number) if hasattr(self, "folder") else None
        return file if file and file.exists() else None

    def finished_elsewhere(self, where: str) -> None:
        self.tracker.close()


def _value(record: TrialRecord) -> float:
    return record.scored.value if record.state == "complete" else math.inf


@contextmanager
def tracked(name: str, data: TrainingData, goal: Goal, spec: RunSpec) -> Iterator[Observer]:
    if not spec.tracking.enabled:
        yield Observer()
        return
    prepare(spec.tracking)
    config = asdict(spec)
    params = {section: config[section] for section in _CONFIG_SECTIONS}
    # A wrapped estimator is a pickle, which MLflow would load without asking for trust.
    has_model = spec.backend.name != WRAPPED
    mirror = _Mirrored(
        spec.tracking if has_model else replace(spec.tracking, models="none"),
        name=name,
        params=params | {"costs": data.costs.to_json()},
        scale=goal.scale,
        nest_under_active_run=True,
    )
    with scratch_folder() as scratch, mirror:
        mirror.folder, mirror.headers = RunFolder(scratch), data.headers
        yield mirror


class _Mirrored(Tracked):
    headers: Mapping[str, Any]

    def finished(self, result: TuneResult) -> None:
        if result.model.parts[0].backend != WRAPPED:
            file = result.model.save(self.folder.model, keep_rows=self._spec.keep_rows)
            self.tracker.pack_model(file.parent, self.headers)
            self.tracker.log_model()
        self.tracker.finish(result.sections)


def tracking_spec(tracking: Any) -> TrackingSpec:
    if tracking is None or isinstance(tracking, bool):
        return TrackingSpec(enabled=bool(tracking))
    known = [field.name for field in fields(TrackingSpec)]
    for key in tracking if isinstance(tracking, Mapping) else [tracking]:
        if key not in known or key is tracking:
            raise CsoptError(
                f"tracking is True, False or a dict of settings; {key!r} is none of these. "
                f"{choices_hint(key, known)}"
            )
    return TrackingSpec(**tracking)
