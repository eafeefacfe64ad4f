"""What the rest of csopt sees of MLflow."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from csopt._base.records import TrialRecord
from csopt._base.result import Result
from csopt._tracking.aside import TrackingProcess


class Tracker:
    """Tracks nothing. No method of a tracker raises because of the store."""

    def log_trial(self, record: TrialRecord, model_file: Path | None) -> None:
        """Mirror a trial that has just ended, in the background."""

    def catch_up(
        self, records: Sequence[TrialRecord], model_file: Callable[[int], Path | None]
    ) -> None:
        """Mirror whichever of these trials the store lacks, in the background."""

    def pack_model(self, model_dir: Path, headers: Mapping[str, Any]) -> None:
        """Make a pyfunc of a saved model. `headers` are those of its `TrainingData`.

        The folder must stay until `where` or `log_model` has returned.
        """

    def log_model(self) -> None:
        """Log the model that was packed."""

    def where(self) -> dict[str, str | None]:
        """The `mlflow` section of the result; None stands for what could not be logged."""
        return dict.fromkeys(("tracking_uri", "run_id", "model_uri", "url"))

    def finish(self, result: Result, artifacts: Sequence[Path] = ()) -> None:
        """Log the result, end the parent run and close."""

    def fail(self, reason: str) -> None:
        """End the parent run as failed, and close."""

    def close(self) -> None:
        """Deliver this worker's trials, and leave the parent run to the worker that finalises."""


class TrackerAside(Tracker):
    """Hands each call to the tracker of a `TrackingProcess`."""

    def __init__(self, process: TrackingProcess, warn: Callable[[str], None]) -> None:
        self._process: TrackingProcess | None = process
        self._warn = warn

    def log_trial(self, record: TrialRecord, model_file: Path | None) -> None:
        self.call("log_trial", record, model_file, waits=False)

    def catch_up(
        self, records: Sequence[TrialRecord], model_file: Callable[[int], Path | None]
    ) -> None:
        files = {record.number: model_file(record.number) for record in records}
        self.call("catch_up", records, files.get, waits=False)

    def pack_model(self, model_dir: Path, headers: Mapping[str, Any]) -> None:
        self.call("pack_model", model_dir, headers, waits=False)

    def log_model(self) -> None:
        self.call("log_model")

    def where(self) -> dict[str, str | None]:
        return self.call("where") or super().where()

    def finish(self, result: Result, artifacts: Sequence[Path] = ()) -> None:
        self.call("finish", result, artifacts)

    def fail(self, reason: str) -> None:
        self.call("fail", reason)

    def close(self) -> None:
        self.call("close")

    def call(self, name: str, /, *args: Any, **keywords: Any) -> Any:
        try:
            return self._process and self._process.call(name, *args, **keywords)
        except ChildProcessError:
            self._process = None
            self._warn(
                "The process that logs to MLflow has ended. The search is not affected; repeat the "
                "command with the same output to fill in what is missing."
            )
        return None
