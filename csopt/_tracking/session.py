"""The tracker that talks to MLflow. The study is the truth, so a failed attempt is begun anew."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from csopt._base.files import scratch_folder
from csopt._base.records import TrialRecord
from csopt._base.result import Result
from csopt._tracking import library, pyfunc
from csopt._tracking.address import Address
from csopt._tracking.background import BackgroundWriter
from csopt._tracking.entries import Heading, PendingRuns
from csopt._tracking.mirror import Mirror
from csopt._tracking.store import MlflowStore
from csopt._tracking.tracker import Tracker

_ANSWER_SECONDS, _RETRY_SECONDS, _PLOT_SECONDS = 4.0, 60.0, 2.0
# By default, MLflow repeats a request that the server fails for four minutes.
_FEW_RETRIES = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "3", "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1"}
_REPEAT = "repeat the command with the same output to fill in what is missing."


class Session(Tracker):
    def __init__(
        self, address: Address, heading: Heading, warn: Callable[[str], None], keep_rows: bool
    ) -> None:
        self._keep_rows = keep_rows
        self._address, self._heading, self._warn = address, heading, warn
        self._pending = PendingRuns(heading)
        self._where = super().where() | {"tracking_uri": str(address)}
        self._warned = self._closed = False
        self._package: pyfunc.Package | None = None
        self._held = ExitStack()
        self._held.enter_context(library.environment(_FEW_RETRIES if address.is_server else {}))
        self._begin()

    def log_trial(self, record: TrialRecord, model_file: Path | None) -> None:
        self._pending.add(record, model_file)
        if self._writer.error and not self._where["run_id"]:
            self._warn_once()
        if self._writer.error and time.monotonic() > self._next_attempt:
            self._begin()
        self._writer.submit(Mirror.resume)
        self._send([record.number])

    def catch_up(
        self, records: Sequence[TrialRecord], model_file: Callable[[int], Path | None]
    ) -> None:
        for record in sorted(records, key=lambda record: record.number):
            self._pending.add(record, model_file(record.number))
        if records:
            self._writer.submit(Mirror.refresh)
            self._send()

    def pack_model(self, model_dir: Path, headers: Mapping[str, Any]) -> None:
        if not self._deliver():
            return
        try:
            scratch = self._held.enter_context(scratch_folder())
            self._package = pyfunc.build(model_dir, headers, scratch, self._keep_rows)
        except Exception as error:  # noqa: BLE001 - the run's own model does not depend on it
            self._warn(f"The model was not logged to MLflow: {library.cause(error)}.")

    def log_model(self) -> None:
        if package := self._package:
            self._deliver(lambda mirror: self._where.update(model_uri=mirror.publish(package)))

    def where(self) -> dict[str, str | None]:
        self._deliver()
        return dict(self._where)

    def finish(self, result: Result, artifacts: Sequence[Path] = ()) -> None:
        self._pending.crown((result.get("best") or {}).get("trial"))
        self._close(Mirror.conclude, result, self._pending.progress(whole=True), artifacts)

    def fail(self, reason: str) -> None:
        self._close(Mirror.end, "FAILED", reason)

    def close(self) -> None:
        self._close(lambda mirror: None)

    def _close(self, last_step: Callable[..., None], *arguments: Any) -> None:
        def settle(mirror: Mirror) -> None:
            # Whichever worker closes last sees what the others made at the same time as it did.
            mirror.refresh()
            mirror.put(self._pending.trials())
            last_step(mirror, *arguments)
            missed.update(mirror.store.missed)

        missed: dict[str, str] = {}
        try:
            self._deliver(settle)
        finally:
            self._closed = True
            self._writer.stop()
            self._held.close()
        if missed:
            self._warn(
                f"MLflow at {self._address} has the scores, but not {' or '.join(missed)}: "
                f"{next(iter(missed.values()))}. Once it takes files from this machine, {_REPEAT}"
            )

    def _begin(self) -> None:
        def connect(pulse: Callable[[bool], None]) -> Mirror:
            mirror = Mirror(MlflowStore(self._address, pulse), self._heading)
            self._where.update(run_id=mirror.run_id, url=self._address.link(mirror.page))
            return mirror

        self._writer = BackgroundWriter(connect)
        self._next_attempt, self._next_plot = time.monotonic() + _RETRY_SECONDS, 0.0
        self._send()

    def _send(self, numbers: Sequence[int] = ()) -> None:
        self._writer.submit(Mirror.put, self._pending.trials(numbers))
        if time.monotonic() > self._next_plot and (points := self._pending.progress()):
            self._next_plot = time.monotonic() + _PLOT_SECONDS
            self._writer.submit(Mirror.plot, points)

    def _deliver(self, step: Callable[[Mirror], None] = lambda mirror: None) -> bool:
        """Wait for `step` and all before it. A second failure ends the tracking of this run."""
        if self._closed:
            return False
        failed_earlier = self._writer.error is not None
        if self._writer.wait(step, lambda: self._address.check(_ANSWER_SECONDS)):
            return True
        if failed_earlier or not isinstance(self._writer.error, ConnectionError):
            self._begin()
            if self._writer.wait(step, lambda: self._address.check(_ANSWER_SECONDS)):
                return True
        self._closed = True
        self._warn_once()
        return False

    def _warn_once(self) -> None:
        if not self._warned:
            self._warned = True
            self._warn(
                f"Cannot log to MLflow at {self._address}: {library.cause(self._writer.error)}. "
                f"The search is not affected. Once that is mended, {_REPEAT}"
            )
