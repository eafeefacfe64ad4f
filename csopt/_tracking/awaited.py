"""A tracker that is still opening, so that the first trials need not wait for MLflow to load."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from csopt._base.records import TrialRecord
from csopt._tracking.tracker import Tracker


class Awaited(Tracker):
    """Trials queue up behind the opening. Whatever needs an answer waits for both."""

    def __init__(self, opening: Callable[[], Tracker]) -> None:
        self._thread: ThreadPoolExecutor | None = ThreadPoolExecutor(1)
        self._opened = self._thread.submit(opening)

    def log_trial(self, record: TrialRecord, model_file: Path | None) -> None:
        self._when_open(lambda tracker: tracker.log_trial(record, model_file))

    def catch_up(
        self, records: Sequence[TrialRecord], model_file: Callable[[int], Path | None]
    ) -> None:
        so_far = list(records)
        self._when_open(lambda tracker: tracker.catch_up(so_far, model_file))

    def log_model(self, model_dir: Path, headers: Mapping[str, Any]) -> None:
        self._wait().log_model(model_dir, headers)

    def where(self) -> dict[str, str | None]:
        return self._wait().where()

    def finish(self, result: Mapping[str, Any], artifacts: Sequence[Path] = ()) -> None:
        self._wait().finish(result, artifacts)

    def fail(self, reason: str) -> None:
        self._wait().fail(reason)

    def close(self) -> None:
        self._wait().close()

    def _when_open(self, call: Callable[[Tracker], None]) -> None:
        if self._thread and not self._opened.done():
            self._thread.submit(lambda: call(self._opened.result()))
        else:
            call(self._wait())

    def _wait(self) -> Tracker:
        if self._thread:
            self._thread.shutdown()
            self._thread = None
        return self._opened.result()
