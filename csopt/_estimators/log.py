"""A search's trials in MLflow, if the user asks for that."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, fields, replace
from typing import Any

from csopt._base.errors import CsoptError, choices_hint
from csopt._base.scratch import scratch_folder
from csopt._base.spec import RunSpec, TrackingSpec
from csopt._data.loading.training import TrainingData
from csopt._decide.goals.goal import Goal
from csopt._evidence.results.folder import RunFolder
from csopt._model.wrapped import WRAPPED
from csopt._runs.tracked import Tracked
from csopt._search.observer import Observer, TuneResult
from csopt._tracking.opening import prepare

_CONFIG_SECTIONS = ("task", "backend", "loss", "features", "strategy", "search", "seed")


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
        tags={},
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
            self.tracker.log_model(file.parent, self.headers)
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
