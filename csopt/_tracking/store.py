"""The few things that csopt asks of an MLflow store, through MLflow's client."""

import itertools
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Experiment, Metric, Param, Run, RunTag
from mlflow.exceptions import MlflowException

from csopt._tracking import database, entries, internals, library
from csopt._tracking.address import Address
from csopt._tracking.entries import KEY_TAG, MODEL_TAG, PARENT_TAG, STUDY_TAG, TRIAL_MODEL

TRIAL_MODELS = "the trials' models"
_FIRST_ANSWER_SECONDS, _SHORTEST_LIMIT = 20.0, 500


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
        self._address, self._pulse = address, pulse
        self.missed: dict[str, str] = {}
        """What could not be uploaded, and why."""
        address.check(_FIRST_ANSWER_SECONDS)
        pulse(True)  # On a busy machine, creation outlasts what a request may take.
        database.make_ready(address)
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
        location = self._address.artifacts.as_uri() if self._address.is_database else None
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

    def complete(self, run: Stored, entry: entries.Entry) -> Stored:
        """Write whatever `run` lacks of `entry`. Its model tag is a promise until it has ended."""
        has_model = run.ended and run.has_model
        if entry.model and not has_model:
            with tempfile.TemporaryDirectory() as folder:
                copy = shutil.copyfile(entry.model, Path(folder, TRIAL_MODEL))
                has_model = self.upload(TRIAL_MODELS, run.run_id, copy)
        if has_model and not run.has_model:
            self.log(run.run_id, tags={MODEL_TAG: TRIAL_MODEL})
        elif run.has_model and not has_model:
            self.client().delete_tag(run.run_id, MODEL_TAG)
        if not run.ended:
            self.log(run.run_id, entry.points, entry.params)
            self.set_status(run.run_id, entry.status, entry.end)
        return replace(run, ended=True, has_model=has_model)

    def log(
        self,
        run_id: str,
        points: Sequence[entries.Point] = (),
        params: Mapping[str, str] | None = None,
        tags: Mapping[str, str] | None = None,
    ) -> None:
        def send(length: int | None) -> None:
            self.client().log_batch(
                run_id,
                [Metric(*point) for point in points],
                [Param(key, text[:length]) for key, text in (params or {}).items()],
                [RunTag(key, text[:length]) for key, text in (tags or {}).items()],
                synchronous=True,
            )

        try:
            send(None)
        except MlflowException as error:
            if error.get_http_status_code() != 400:
                raise
            send(_SHORTEST_LIMIT)  # An older server refuses the scores along with a long text.

    def set_status(self, run_id: str, status: str, end: int | None = None) -> None:
        internals.set_status(self.client(), run_id, status, end)

    def upload(self, what: str, run_id: str, path: Path) -> bool:
        """Whether it arrived. After a failure, no more of `what` is tried: each may take long."""
        client = self.client(slow=True)
        try:
            if what not in self.missed:
                client.log_artifact(run_id, str(path))
        except Exception as error:  # noqa: BLE001 - each kind of storage has errors of its own
            self.missed[what] = library.cause(error)
        return what not in self.missed


def _stored(run: Run) -> Stored:
    info, tags = run.info, run.data.tags
    key, ended = tags.get(KEY_TAG, ""), info.status != "RUNNING"
    return Stored(info.start_time, info.run_id, key, ended, tags.get(PARENT_TAG), MODEL_TAG in tags)
