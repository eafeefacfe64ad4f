"""The few things that csopt asks of an MLflow store, through MLflow's client."""

import itertools
import shutil
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Experiment, Metric, Param, Run, RunStatus, RunTag
from mlflow.exceptions import MlflowException

from csopt._tracking.address import Address
from csopt._tracking.entries import (
    KEY_TAG,
    MODEL_TAG,
    PARENT_TAG,
    STUDY_TAG,
    TRIAL_MODEL,
    Entry,
    Point,
)


@dataclass(frozen=True, order=True)
class Stored:
    """A run in the store. Of several with one key, every machine keeps the least."""

    start: int
    run_id: str
    key: str
    ended: bool
    parent_id: str | None
    has_model: bool


class Store:
    """`pulse(slow)` is called before each request, and raises to stop the work."""

    def __init__(self, address: Address, pulse: Callable[[bool], None]) -> None:
        self._address = address
        self._pulse = pulse
        self._client = MlflowClient(address.uri)

    def client(self, slow: bool = False) -> MlflowClient:
        self._pulse(slow)
        return self._client

    def experiment(self, name: str) -> Experiment:
        """A deleted experiment keeps its name but refuses runs, so a numbered one follows it."""
        names = itertools.chain([name], (f"{name} {n}" for n in itertools.count(2)))
        found = map(self._find_or_create, names)
        return next(one for one in found if one.lifecycle_stage == "active")

    def _find_or_create(self, name: str) -> Experiment:
        if found := self.client().get_experiment_by_name(name):
            return found
        location = self._address.artifacts and self._address.artifacts.as_uri()
        tags = {"mlflow.experimentKind": "custom_model_development"}
        try:
            self.client().create_experiment(name, location, tags)
        except MlflowException:
            if not self.client().get_experiment_by_name(name):  # Else another process won.
                raise
        return self.client().get_experiment_by_name(name)

    def find(self, experiment: Experiment, study_id: str) -> list[Stored]:
        query, token, found = f"tags.`{STUDY_TAG}` = '{study_id}'", None, []
        while True:
            page = self.client().search_runs([experiment.experiment_id], query, page_token=token)
            found += [_stored(run) for run in page]
            if not (token := page.token):
                return found

    def start(self, experiment: Experiment, name: str, start: int, tags: dict[str, str]) -> Stored:
        run = self.client().create_run(experiment.experiment_id, start, tags, name)
        try:
            self._pulse(False)
        except Exception:
            # The answer came after the tracker had given up, so nobody would end this run.
            self._client.delete_run(run.info.run_id)
            raise
        return _stored(run)

    def add(self, experiment: Experiment, entry: Entry, tags: dict[str, str]) -> Stored:
        """Create a run that has ended. `tags` identify it, should the rest be cut short."""
        return self.complete(self.start(experiment, entry.name, entry.start, tags), entry)

    def complete(self, run: Stored, entry: Entry) -> Stored:
        """Write whatever `run` lacks of `entry`."""
        tags = {}
        if entry.model and not run.has_model:
            with tempfile.TemporaryDirectory() as folder:
                self.upload(run.run_id, link_or_copy(entry.model, Path(folder, TRIAL_MODEL)))
            tags[MODEL_TAG] = TRIAL_MODEL
        if run.ended:
            self.log(run.run_id, tags=tags)
        else:
            self.log(run.run_id, entry.points, entry.params, entry.tags | tags)
            self.set_status(run.run_id, entry.status, entry.end)
        return replace(run, ended=True, has_model=run.has_model or bool(entry.model))

    def log(
        self,
        run_id: str,
        points: Sequence[Point] = (),
        params: Mapping[str, str] | None = None,
        tags: Mapping[str, str] | None = None,
    ) -> None:
        self.client().log_batch(
            run_id,
            [Metric(*point) for point in points],
            [Param(*item) for item in (params or {}).items()],
            [RunTag(*item) for item in (tags or {}).items()],
            synchronous=True,
        )

    def add_points(self, run_id: str, points: Sequence[Point]) -> None:
        self.log(run_id, points)

    def set_status(self, run_id: str, status: str, end: int | None = None) -> None:
        # The client's set_terminated prints two links for each run, and its update_run
        # cannot be told when the run ended.
        backend = self.client()._tracking_client.store
        backend.update_run_info(run_id, RunStatus.from_string(status), end, None)

    def upload(self, run_id: str, path: Path) -> None:
        self.client(slow=True).log_artifact(run_id, str(path))

    def delete(self, runs: Iterable[Stored]) -> None:
        for run in runs:
            self.client().delete_run(run.run_id)


def link_or_copy(source: Path, target: Path) -> Path:
    """A link is safe, since csopt replaces its files and never writes into them."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        target.hardlink_to(source)
    except OSError:
        shutil.copyfile(source, target)
    return target


def _stored(run: Run) -> Stored:
    tags = run.data.tags
    return Stored(
        start=run.info.start_time,
        run_id=run.info.run_id,
        key=tags.get(KEY_TAG, ""),
        ended=run.info.status != "RUNNING",
        parent_id=tags.get(PARENT_TAG),
        has_model=MODEL_TAG in tags,
    )
