"""A search's trials, printed and tracked only when the user asks."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any, Self

from csopt._base import CsoptError, RunSpec, TrackingSpec, TrialRecord, choices_hint, warn
from csopt._estimators.base import plain_model
from csopt._estimators.inputs import Inputs
from csopt._model import WRAPPED, DecisionModel, Predictor
from csopt._tracking import Tracker, open_tracker
from csopt._tuning import TrialModel

_CONFIG_SECTIONS = ("task", "backend", "loss", "strategy", "search", "seed")


class Log:
    def __init__(
        self, name: str, inputs: Inputs, spec: RunSpec, about: dict[str, Any], verbose: int
    ) -> None:
        self._name, self._inputs, self._spec, self._about = name, inputs, spec, about
        self._verbose = verbose
        self.first: TrialRecord | None = None
        self._tracker = Tracker()
        self._scratch: tempfile.TemporaryDirectory[str] | None = None

    def __enter__(self) -> Self:
        # A wrapped estimator is a pickle, which MLflow would load without asking for trust.
        if self._spec.tracking.enabled and self._spec.backend.name != WRAPPED:
            self._scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error:
            self._tracker.fail(str(error) or type(error).__name__)
        if self._scratch:
            self._scratch.cleanup()

    def opened(self, study_id: str, earlier: list[TrialRecord]) -> None:
        config = asdict(self._spec)
        params = {section: config[section] for section in _CONFIG_SECTIONS}
        self._tracker = open_tracker(
            self._spec.tracking,
            study_id=study_id,
            name=self._name,
            params=params | {"costs": self._inputs.table.to_json()},
            tags={},
            warn=warn,
            nest_under_active_run=True,
        )

    def trial(self, record: TrialRecord, model: TrialModel | None) -> None:
        self.first = self.first or record
        file = None
        if self._scratch and model and self._spec.tracking.models != "none":
            predictor = Predictor.plain(model.component)
            compact = plain_model(
                self._inputs, predictor, record.candidate, self._about, model.costs
            )
            file = compact.save(Path(self._scratch.name, f"{record.number}.csopt"))
        self._tracker.log_trial(record, file)
        if self._verbose:
            print(_progress_line(record), flush=True)

    def finish(self, model: DecisionModel, records: Sequence[TrialRecord], result: Any) -> None:
        if self._scratch:
            self._tracker.log_model(model.save(Path(self._scratch.name, "model")).parent)
        self._tracker.finish(result | {"search": {"n_trials": len(records)}})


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


def _progress_line(record: TrialRecord) -> str:
    metrics = record.scores.metrics if record.scores else {}
    outcome = [
        f"{name} {metrics[name]:.4g}" for name in ("cv_cost", "cv_f_measure") if name in metrics
    ]
    return (
        f"Trial {record.number} {record.state}: {record.candidate.backend}, "
        f"{outcome[0] if outcome else record.reason}, {record.seconds:.1f} s"
    )
