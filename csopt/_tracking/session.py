"""The tracker that talks to MLflow. The study is the truth, so a failed attempt is begun anew."""

import getpass
import platform
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from csopt._base import VERSION, TrialRecord, redact
from csopt._tracking import entries, pyfunc, sqlite
from csopt._tracking.address import Address
from csopt._tracking.courier import Courier
from csopt._tracking.ledger import Ledger
from csopt._tracking.mirror import Heading, Mirror
from csopt._tracking.tracker import Tracker

_FIRST_ANSWER_SECONDS = 20.0
_ANSWER_SECONDS = 4.0
_RETRY_SECONDS = 60.0
_VERSIONED = ("mlflow", "numpy", "optuna", "pandas", "scikit-learn", "xgboost", "xgboost-cpu")


class Attempt:
    """One connection to the store, used by one thread."""

    def __init__(self, address: Address, heading: Heading) -> None:
        self.began = time.monotonic()
        self.mirror: Mirror | None = None
        self.courier = Courier()
        self.courier.submit(lambda: self._open(address, heading))

    def _open(self, address: Address, heading: Heading) -> None:
        address.check(_FIRST_ANSWER_SECONDS)
        self.mirror = Mirror(sqlite.open_store(address, self.courier.pulse), heading)

    def submit(self, step: Callable[..., object], *arguments: Any) -> None:
        self.courier.submit(lambda: step(self.mirror, *arguments))


class Session(Tracker):
    def __init__(
        self, address: Address, heading: Heading, models: str, warn: Callable[[str], None]
    ) -> None:
        self._address, self._heading, self._warn = address, heading, warn
        self._ledger = Ledger(models, heading.params["dataset"])
        self._attempt = Attempt(address, heading)
        self._earlier_mirror: Mirror | None = None
        self._model_uri: str | None = None
        self._warned = self._closed = False

    def log_trial(self, record: TrialRecord, model_file: Path | None) -> None:
        self._ledger.add(record, model_file)
        if self._attempt.courier.error:
            if not self._attempt.mirror:
                self._warn_once()
            if time.monotonic() - self._attempt.began > _RETRY_SECONDS:
                self._begin_anew()
        self._attempt.submit(Mirror.resume)
        self._send([record.number])

    def catch_up(
        self, records: Sequence[TrialRecord], model_file: Callable[[int], Path | None]
    ) -> None:
        for record in sorted(records, key=lambda record: record.number):
            self._ledger.add(record, model_file(record.number))
        if records:
            self._attempt.submit(Mirror.refresh)
            self._send(self._ledger.numbers())

    def log_model(self, model_dir: Path) -> str | None:
        if not self._deliver():
            return None

        def publish(mirror: Mirror) -> None:
            self._model_uri = mirror.publish(package)

        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            try:
                package = pyfunc.build(model_dir, Path(scratch))
            except Exception as error:  # noqa: BLE001 - the run's own model is safe on disk
                self._warn(f"The model was not logged to MLflow: {_cause(error)}.")
                return None
            self._deliver(publish)
        return self._model_uri

    def where(self) -> dict[str, str | None]:
        self._deliver()
        mirror = self._attempt.mirror or self._earlier_mirror
        return {
            "tracking_uri": str(self._address),
            "run_id": mirror.run_id if mirror else None,
            "model_uri": self._model_uri,
            "url": self._address.link(mirror.page) if mirror else None,
        }

    def finish(self, result: Mapping[str, Any], artifacts: Sequence[Path] = ()) -> None:
        self._ledger.crown((result.get("best") or {}).get("trial"))
        points = entries.result_points(result, entries.milliseconds(time.time()))

        def conclude(mirror: Mirror) -> None:
            tags = entries.result_tags(result) | mirror.note(result)
            mirror.plot(self._ledger.whole_progress())
            mirror.conclude(points, tags, artifacts)
            mirror.end("KILLED" if result.get("interrupted") else "FINISHED")

        self._close(conclude)

    def fail(self, reason: str) -> None:
        self._close(lambda mirror: mirror.end("FAILED", reason))

    def close(self) -> None:
        self._close(lambda mirror: None)

    def _close(self, last_step: Callable[[Mirror], None]) -> None:
        def settle(mirror: Mirror) -> None:
            # Whichever worker closes last sees what the others made at the same time as it did.
            mirror.refresh()
            mirror.put(self._ledger.trials(self._ledger.numbers()))
            last_step(mirror)

        try:
            self._deliver(settle)
        finally:
            self._closed = True
            self._attempt.courier.stop()

    def _send(self, numbers: Sequence[int]) -> None:
        self._attempt.submit(Mirror.put, self._ledger.trials(numbers))
        self._attempt.submit(Mirror.plot, self._ledger.new_progress())

    def _begin_anew(self) -> None:
        self._earlier_mirror = self._attempt.mirror or self._earlier_mirror
        self._attempt = Attempt(self._address, self._heading)
        self._send(self._ledger.numbers())

    def _deliver(self, step: Callable[[Mirror], None] = lambda mirror: None) -> bool:
        """Wait for `step` and all before it. A second failure ends the tracking of this run."""
        if self._closed:
            return False
        failed_earlier = self._attempt.courier.error is not None
        if not failed_earlier and self._wait_for(step):
            return True
        if failed_earlier or not isinstance(self._attempt.courier.error, ConnectionError):
            self._begin_anew()
            if self._wait_for(step):
                return True
        self._closed = True
        self._warn_once()
        return False

    def _wait_for(self, step: Callable[[Mirror], None]) -> bool:
        self._attempt.submit(step)
        return self._attempt.courier.wait(lambda: self._address.check(_ANSWER_SECONDS))

    def _warn_once(self) -> None:
        if not self._warned:
            self._warned = True
            self._warn(
                f"Cannot log to MLflow at {self._address}: {_cause(self._attempt.courier.error)}. "
                "The search is not affected. Once MLflow works, repeat the command with the same "
                "output to fill in what is missing."
            )


def _cause(error: BaseException | None) -> str:
    lines = redact(str(error)).strip().splitlines() or [type(error).__name__]
    return lines[0][:300].rstrip(". ")


def warm_up(address: Address) -> None:
    """Create and open a local store. A fault is reported when the tracker meets it again."""
    courier = Courier()
    courier.submit(lambda: sqlite.open_store(address, courier.pulse))
    courier.wait(lambda: None)
    courier.stop()


def describe(
    experiment: str,
    study_id: str,
    name: str,
    params: Mapping[str, Any],
    tags: Mapping[str, Any],
    host_run_id: str | None,
) -> Heading:
    versions = {"csopt": VERSION, "python": platform.python_version()}
    for package in _VERSIONED:
        with suppress(PackageNotFoundError):
            versions[package.removesuffix("-cpu")] = version(package)
    user = "unknown"
    with suppress(KeyError, OSError):  # A container's user may have no name.
        user = getpass.getuser()
    return Heading(
        experiment=experiment,
        study_id=study_id,
        name=entries.texts({"name": name})["name"][:250],
        params=entries.texts({"dataset": tags.get("csopt.dataset", name)})
        | entries.config_params(params),
        tags=entries.texts({f"csopt.version.{k}": v for k, v in versions.items()} | dict(tags)),
        user=user,
        host_run_id=host_run_id,
    )
