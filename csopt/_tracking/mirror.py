"""Bring a store in line with a study. Every step can be repeated, on any machine."""

import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mlflow.entities import LoggedModelOutput
from mlflow.exceptions import MlflowException

from csopt._tracking import views
from csopt._tracking.entries import (
    KEY_TAG,
    PARENT_TAG,
    REASON_TAG,
    SEARCH_KEY,
    STUDY_TAG,
    Entry,
    Point,
    clean_key,
    milliseconds,
    texts,
    trial_key,
    verdict_markdown,
)
from csopt._tracking.pyfunc import Package
from csopt._tracking.store import Store, Stored

_DIGEST_TAG = "csopt.digest"
_MODEL_NAME = "model"


@dataclass(frozen=True)
class Heading:
    """What is known of the parent run before the first trial."""

    experiment: str
    study_id: str
    name: str
    params: dict[str, str]
    tags: dict[str, str]
    user: str
    host_run_id: str | None = None
    """The user's open run, which then serves as the parent and stays theirs to end."""

    @property
    def trials_view(self) -> views.View:
        return views.trials(self.params["dataset"], self.params.get("task"))


class Mirror:
    def __init__(self, store: Store, heading: Heading) -> None:
        self._store, self._heading = store, heading
        self._runs: dict[str, Stored] = {}
        if heading.host_run_id:
            host = store.client().get_run(heading.host_run_id)
            self.experiment = store.client().get_experiment(host.info.experiment_id)
        else:
            self.experiment = store.experiment(heading.experiment)
        self.experiment_id: str = self.experiment.experiment_id
        self.refresh()
        if not heading.host_run_id:
            self._describe()
            self._save_views()

    @property
    def run_id(self) -> str:
        return self._heading.host_run_id or self._runs[SEARCH_KEY].run_id

    def refresh(self) -> None:
        """Read what the store holds. Where two machines made the same run, one is deleted."""
        heading = self._heading
        found = self._store.find(self.experiment, heading.study_id)
        if not heading.host_run_id and all(run.key != SEARCH_KEY for run in found):
            tags = self._identity(SEARCH_KEY) | {"csopt.kind": "search"}
            mine = self._store.start(self.experiment, heading.name, milliseconds(time.time()), tags)
            since = self._store.find(self.experiment, heading.study_id)
            found = [mine, *(run for run in since if run.run_id != mine.run_id)]
        found.sort()
        self._runs = {run.key: run for run in reversed(found)}
        self._store.delete(run for run in found if run is not self._runs[run.key])

    def _describe(self) -> None:
        """A param cannot change, so a setting that differs on resume goes into a tag."""
        logged = self._store.client().get_run(self.run_id).data
        params = self._heading.params
        changed = {
            tag: value
            for key, value in params.items()
            if (tag := clean_key(f"csopt.changed.{key}")) in logged.tags
            or logged.params.get(key, value) != value
        }
        new = {key: value for key, value in params.items() if key not in logged.params}
        self._store.log(self.run_id, params=new, tags=self._heading.tags | changed)

    def _save_views(self) -> None:
        """A view that is there stays as it is, since the user may have changed it."""
        for view in (views.searches(), self._heading.trials_view):
            if view.tag not in self.experiment.tags:
                content = view.content(milliseconds(time.time()))
                with suppress(MlflowException):  # The user may lack the right, and loses little.
                    self._store.client().set_experiment_tag(self.experiment_id, view.tag, content)

    @property
    def page(self) -> str:
        view = None if self._heading.host_run_id else views.SEARCHES
        return views.page(self.experiment_id, view)

    def _identity(self, key: str) -> dict[str, str]:
        return {STUDY_TAG: self._heading.study_id, KEY_TAG: key, "mlflow.user": self._heading.user}

    def resume(self) -> None:
        """Show a search that had ended as running again."""
        parent = self._runs.get(SEARCH_KEY)
        if parent and parent.ended:
            self._store.set_status(parent.run_id, "RUNNING")
            self._runs[SEARCH_KEY] = replace(parent, ended=False)

    def put(self, entries: Iterable[Entry]) -> None:
        """Create or complete each run. A parent comes before its children."""
        for entry in entries:
            if entry.model and not entry.model.exists():
                entry = replace(entry, model=None)
            nested = entry.parent_key != SEARCH_KEY
            parent_id = self._runs[entry.parent_key].run_id if nested else self.run_id
            run = self._runs.get(entry.key)
            if run is None:
                tags = self._identity(entry.key) | {PARENT_TAG: parent_id}
                run = self._store.add(self.experiment, entry, tags)
            elif not run.ended or (entry.model and not run.has_model):
                run = self._store.complete(run, entry)
            if run.parent_id != parent_id:
                self._store.log(run.run_id, tags={PARENT_TAG: parent_id})
            self._runs[entry.key] = replace(run, parent_id=parent_id)

    def plot(self, points: Sequence[Point]) -> None:
        if points:
            self._store.add_points(self.run_id, self._named(points))

    def _named(self, points: Sequence[Point]) -> list[Point]:
        prefix = "csopt/" if self._heading.host_run_id else ""
        return [point._replace(key=prefix + point.key) for point in points]

    def publish(self, package: Package) -> str:
        """Log the final model, unless this very model is there already; return its URI."""
        client, experiment_id = self._store.client, self.experiment_id
        query = f"tags.`{STUDY_TAG}` = '{self._heading.study_id}'"
        same = None
        for model in client().search_logged_models([experiment_id], query):
            if model.status != "READY":
                client().delete_logged_model(model.model_id)
            elif (model.tags.get(_DIGEST_TAG), model.source_run_id) == (
                package.digest,
                self.run_id,
            ):
                same = model
        if same is None:
            tags = {STUDY_TAG: self._heading.study_id, _DIGEST_TAG: package.digest}
            same = client().create_logged_model(experiment_id, _MODEL_NAME, self.run_id, tags)
            package.label(same.model_id, self.run_id, same.artifact_location)
            client(slow=True).log_model_artifacts(same.model_id, str(package.folder))
            client().finalize_logged_model(same.model_id, "READY")
        outputs = client().get_run(self.run_id).outputs
        if not outputs or all(one.model_id != same.model_id for one in outputs.model_outputs):
            client().log_outputs(self.run_id, [LoggedModelOutput(same.model_id, step=0)])
        return same.model_uri

    def note(self, result: Mapping[str, Any]) -> dict[str, str]:
        """The description on the parent's page: links to what one looks for, then the verdict."""
        if self._heading.host_run_id:
            return {}
        view = self._heading.trials_view.key
        links = {
            "Trials on this data set": views.page(self.experiment_id, view),
            "Their scores against R": views.page(self.experiment_id, view, charts=True),
        }
        if best := self._runs.get(trial_key((result.get("best") or {}).get("trial"))):
            links["Best trial"] = f"#/experiments/{self.experiment_id}/runs/{best.run_id}"
        line = " · ".join(f"[{words}]({page})" for words, page in links.items())
        return texts({"mlflow.note.content": f"{line}\n\n{verdict_markdown(result)}"})

    def conclude(
        self, points: Sequence[Point], tags: Mapping[str, str], artifacts: Sequence[Path]
    ) -> None:
        """Log the result. Repeating a finished command adds no second copy of its figures."""
        logged = self._store.client().get_run(self.run_id).data
        points = self._named(points)
        latest = {point.key: point.value for point in points}
        fresh = [point for point in points if logged.metrics.get(point.key) != latest[point.key]]
        self._store.log(self.run_id, fresh, tags=tags)
        for path in artifacts:
            if path.exists():
                self._store.upload(self.run_id, path)

    def end(self, status: str, reason: str | None = None) -> None:
        """One worker's failure does not undo a result that another has logged."""
        run = self._store.client().get_run(self.run_id)
        if self._heading.host_run_id or (reason and run.info.status == "FINISHED"):
            return
        if reason:
            self._store.log(self.run_id, tags=texts({REASON_TAG: reason}))
        elif REASON_TAG in run.data.tags:
            self._store.client().delete_tag(self.run_id, REASON_TAG)
        if run.info.status != status:
            self._store.set_status(self.run_id, status, milliseconds(time.time()))
