"""What the rest of csopt sees of MLflow. With tracking off, MLflow is not even imported."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from csopt._base import CsoptError, Scale, TrackingSpec, TrialRecord, choices_hint
from csopt._tracking import library
from csopt._tracking.address import Address
from csopt._tracking.ledger import MODEL_SETTINGS


class Tracker:
    """Tracks nothing. No method of a tracker raises because of the store."""

    def log_trial(self, record: TrialRecord, model_file: Path | None) -> None:
        """Mirror a trial that has just ended, in the background."""

    def catch_up(
        self, records: Sequence[TrialRecord], model_file: Callable[[int], Path | None]
    ) -> None:
        """Mirror whichever of these trials the store lacks, in the background."""

    def log_model(self, model_dir: Path) -> str | None:
        """Log a saved model as a pyfunc, and return its URI."""

    def where(self) -> dict[str, str | None]:
        """The `mlflow` section of the result; None stands for what could not be logged."""
        return dict.fromkeys(("tracking_uri", "run_id", "model_uri", "url"))

    def finish(self, result: Mapping[str, Any], artifacts: Sequence[Path] = ()) -> None:
        """Log the result, end the parent run and close."""

    def fail(self, reason: str) -> None:
        """End the parent run as failed, and close."""

    def close(self) -> None:
        """Deliver this worker's trials, and leave the parent run to the worker that finalises."""


def prepare(spec: TrackingSpec) -> None:
    """Check the settings and pay the seconds that MLflow takes to start, before the search."""
    if spec.models not in MODEL_SETTINGS:
        hint = choices_hint(spec.models, MODEL_SETTINGS)
        raise CsoptError(f"tracking.models cannot be {spec.models!r}. {hint}")
    if not spec.enabled:
        return
    if not str(spec.experiment or "").strip():
        raise CsoptError("tracking.experiment is empty. Give it a name, such as csopt.")
    address = Address.of(spec.uri)
    library.load("csopt._tracking.session")
    if address.file:
        from csopt._tracking.session import warm_up

        library.load("mlflow.store.tracking.sqlalchemy_store")
        warm_up(address)


def open_tracker(
    spec: TrackingSpec,
    *,
    study_id: str,
    name: str,
    params: Mapping[str, Any],
    tags: Mapping[str, Any],
    warn: Callable[[str], None],
    scale: Scale = Scale(),
    nest_under_active_run: bool = False,
) -> Tracker:
    """Find or start the parent run of a study. `params` may be nested, as a config is."""
    host_run_id = None
    if spec.enabled and nest_under_active_run and (mlflow := sys.modules.get("mlflow")):
        current = mlflow.get_tracking_uri()
        run = mlflow.active_run()
        if run and (not spec.uri or Address.of(spec.uri) == Address.of(current)):
            spec, host_run_id = replace(spec, uri=current), run.info.run_id
    prepare(spec)
    if not spec.enabled:
        return Tracker()
    from csopt._tracking.session import Session, describe

    heading = describe(str(spec.experiment), study_id, name, params, tags, host_run_id)
    return Session(Address.of(spec.uri), heading, spec.models, warn)
