"""The few things that csopt asks of an MLflow store, through MLflow's client."""

import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from mlflow import MlflowClient
from mlflow.entities import Experiment, Metric, Param, Run, RunTag
from mlflow.exceptions import MlflowException

from csopt._base.files import scratch_folder
from csopt._tracking import database, entries, internals, library
from csopt._tracking.address import Address
from csopt._tracking.entries import (
    KEY_TAG,
    MODEL_TAG,
    PARENT_TAG,
    STUDY_TAG,
    TRIAL_MODEL,
)

TRIAL_MODELS = "the trials' models"
_EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}
_FIRST_ANSWER_SECONDS, _SHORTEST_LIMIT = 20.0, 500


class Stored(NamedTuple):
    """A run in the store. Of several with one key, every machine keeps the least."""

    start: int
    run_id: str
    key: str
    ended: bool
    parent_id: str | None
    has_model: bool


class MlflowStore:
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

    def experiment(self, name: str, number: int = 1) -> Experiment:
        """A deleted experiment keeps its name but refuses runs, so a numbered one follows it."""
        location = self._address.artifacts.as_uri() if self._address.is_database else None
        title = f"{name} {number}" if number > 1 else name
        if not self.client().get_experiment_by_name(title):
            try:
                self.client().create_experiment(title, location, _EXPERIMENT_TAGS)
            except MlflowException:
                if not self.client().get_experiment_by_name(title):  # Else another process won.
                    raise
        found = self.client().get_experiment_by_name(title)
        return found if found.lifecycle_stage == "active" else self.experiment(name, number + 1)

    def find(self, experiment_id: str, study_id: str) -> list[Stored]:
        query, token, found = f"tags.`{STUDY_TAG}` = '{study_id}'", None, []
        while True:
            page = self.client().search_runs([experiment_id], query, page_token=token)
            found += [_stored(run) for run in page]
            if not (token := page.token):
                return found

    def start(self, experiment_id: str, name: str, start: int, tags: dict[str, str]) -> Stored:
        run = self.client().create_run(experiment_id, start, tags, name)
        try:
            self._pulse(False)
        except Exception:
            # The answer came after the tracker had given up, so nobody would end this run.
            self._client.delete_run(run.info.run_id)
            raise
        return _stored(run)

    def complete(self, run: Stored, entry: entries.RunEntry) -> Stored:
        """Write whatever `run` lacks of `entry`. Its model tag is a promise until it has ended."""
        has_model = run.ended and run.has_model
        if entry.model and not has_model:
            with scratch_folder() as folder:
                copy = shutil.copyfile(entry.model, Path(folder, TRIAL_MODEL))
                has_model = self.upload(TRIAL_MODELS, run.run_id, copy)
        if has_model and not run.has_model:
            self.log(run.run_id, tags={MODEL_TAG: TRIAL_MODEL})
        elif run.has_model and not has_model:
            self.client().delete_tag(run.run_id, MODEL_TAG)
        if not run.ended:
            self.log(run.run_id, entry.points, entry.params)
            internals.set_status(self.client(), run.run_id, entry.status, entry.end)
        return run._replace(ended=True, has_model=has_model)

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

    def upload(self, what: str, run_id: str, path: Path) -> bool:
        """Whether it arrived. After a failure, no more of `what` is tried: each may take long."""
        if what not in self.missed:
            with self.uploading(what):
                self.client(slow=True).log_artifact(run_id, str(path))
        return what not in self.missed

    @contextmanager
    def uploading(self, what: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # noqa: BLE001 - whatever the storage, the scores must arrive
            self.missed[what] = library.cause(error)


def _stored(run: Run) -> Stored:
    info, tags = run.info, run.data.tags
    key, ended = tags.get(KEY_TAG, ""), info.status != "RUNNING"
    return Stored(info.start_time, info.run_id, key, ended, tags.get(PARENT_TAG), MODEL_TAG in tags)
