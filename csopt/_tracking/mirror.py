"""Bring a store in line with a study. Every step can be repeated, on any machine."""

import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from mlflow.entities import LoggedModel, LoggedModelOutput
from mlflow.exceptions import MlflowException

from csopt._base.result import Result
from csopt._tracking import entries, internals, views
from csopt._tracking.entries import KEY_TAG, PARENT_TAG, REASON_TAG, SEARCH_KEY, STUDY_TAG, Point
from csopt._tracking.pyfunc import Package
from csopt._tracking.store import TRIAL_MODELS, MlflowStore, Stored

_DIGEST_TAG = "csopt.digest"
_FINAL_MODEL = "the final model"


class Mirror:
    def __init__(self, store: MlflowStore, heading: entries.Heading) -> None:
        self.store, self._heading = store, heading
        self._runs: dict[str, Stored] = {}
        self._plotted: set[Point] = set()
        self._searches_view = views.searches(heading.params["dataset"])
        self._trials_view = views.trials(heading.params["dataset"], heading.scale)
        chosen = heading.experiment_id and store.client().get_experiment(heading.experiment_id)
        experiment = store.experiment(chosen.name if chosen else heading.experiment)
        self.experiment_id: str = experiment.experiment_id
        self.page = views.page(self.experiment_id, None if heading.host_run_id else views.SEARCHES)
        self.refresh()
        if not heading.host_run_id:
            self._describe()
            self._save_views(experiment.tags)

    @property
    def run_id(self) -> str:
        return self._heading.host_run_id or self._runs[SEARCH_KEY].run_id

    def refresh(self) -> None:
        """Read what the store holds. Where two machines made the same run, one is deleted."""
        study_id, is_hosted = self._heading.study_id, self._heading.host_run_id
        self.store.missed.pop(TRIAL_MODELS, None)  # They get another chance.
        found = self.store.find(self.experiment_id, study_id)
        if not is_hosted and all(run.key != SEARCH_KEY for run in found):
            tags = self._identity(SEARCH_KEY) | {"csopt.kind": "search"}
            mine = self.store.start(self.experiment_id, self._heading.name, _now(), tags)
            since = self.store.find(self.experiment_id, study_id)
            found = [mine, *(run for run in since if run.run_id != mine.run_id)]
        self._runs = {run.key: run for run in sorted(found, reverse=True)}
        for run in set(found) - set(self._runs.values()):
            self.store.client().delete_run(run.run_id)

    def _describe(self) -> None:
        """A param cannot change, so a setting that differs on resume goes into a tag."""
        logged, params = self.store.client().get_run(self.run_id).data, self._heading.params
        changed = {
            tag: value
            for key, value in params.items()
            if (tag := entries.clean_key(f"csopt.changed.{key}")) in logged.tags
            or logged.params.get(key, value) != value
        }
        new = {key: value for key, value in params.items() if key not in logged.params}
        self.store.log(self.run_id, params=new, tags=self._heading.tags | changed)

    def _save_views(self, saved: Mapping[str, str]) -> None:
        """A view that is there stays as it is, since the user may have changed it."""
        for view in (views.searches(), self._searches_view, self._trials_view):
            if view.tag not in saved:
                content = view.content(_now())
                with suppress(MlflowException):  # The user may lack the right, and loses little.
                    self.store.client().set_experiment_tag(self.experiment_id, view.tag, content)

    def _identity(self, key: str) -> dict[str, str]:
        return {STUDY_TAG: self._heading.study_id, KEY_TAG: key, "mlflow.user": self._heading.user}

    def resume(self) -> None:
        """Show a search that had ended as running again."""
        if (parent := self._runs.get(SEARCH_KEY)) and parent.ended:
            internals.set_status(self.store.client(), parent.run_id, "RUNNING", None)
            self._runs[SEARCH_KEY] = parent._replace(ended=False)

    def put(self, wanted: Iterable[entries.RunEntry]) -> None:
        """Create or complete each run. A parent comes before its children."""
        for entry in wanted:
            if entry.model and not entry.model.exists():
                entry = entry._replace(model=None)
            nested = entry.parent_key != SEARCH_KEY
            parent_id = self._runs[entry.parent_key].run_id if nested else self.run_id
            if (run := self._runs.get(entry.key)) is None:
                tags = self._identity(entry.key) | entry.tags | {PARENT_TAG: parent_id}
                if entry.model:  # Tagging it later would take another transaction.
                    tags[entries.MODEL_TAG] = entries.TRIAL_MODEL
                run = self.store.start(self.experiment_id, entry.name, entry.start, tags)
            run = self.store.complete(run, entry)
            if run.parent_id != parent_id:
                self.store.log(run.run_id, tags={PARENT_TAG: parent_id})
            self._runs[entry.key] = run._replace(parent_id=parent_id)

    def plot(self, points: Sequence[Point]) -> None:
        self.store.log(self.run_id, self._named([p for p in points if p not in self._plotted]))
        self._plotted.update(points)

    def _named(self, points: Sequence[Point]) -> list[Point]:
        prefix = "csopt/" if self._heading.host_run_id else ""
        return [point._replace(key=prefix + point.key) for point in points]

    def publish(self, package: Package) -> str | None:
        """Log the final model, unless this very model is there already; return its URI."""
        query = f"tags.`{STUDY_TAG}` = '{self._heading.study_id}'"
        try:
            logged = self.store.client().search_logged_models([self.experiment_id], query)
        except MlflowException:  # Before MLflow 3, a model was a folder among a run's files.
            arrived = self.store.upload(_FINAL_MODEL, self.run_id, package.folder)
            return f"runs:/{self.run_id}/model" if arrived else None
        with self.store.uploading(_FINAL_MODEL):
            return self._log_model(package, logged)
        return None

    def _log_model(self, package: Package, logged: Iterable[LoggedModel]) -> str:
        client, run_id, same = self.store.client, self.run_id, None
        for model in logged:
            if model.status != "READY":
                client().delete_logged_model(model.model_id)
            elif (model.tags.get(_DIGEST_TAG), model.source_run_id) == (package.digest, run_id):
                same = model
        if same is None:
            tags = {STUDY_TAG: self._heading.study_id, _DIGEST_TAG: package.digest}
            same = client().create_logged_model(self.experiment_id, "model", run_id, tags)
            package.label(same.model_id, run_id, same.artifact_location)
            try:
                client(slow=True).log_model_artifacts(same.model_id, str(package.folder))
            except Exception:
                client().delete_logged_model(same.model_id)
                raise
            client().finalize_logged_model(same.model_id, "READY")
        outputs = client().get_run(run_id).outputs
        if not outputs or all(one.model_id != same.model_id for one in outputs.model_outputs):
            client().log_outputs(run_id, [LoggedModelOutput(same.model_id, step=0)])
        return same.model_uri

    def _note(self, result: Result) -> dict[str, str]:
        """The description on the parent's page: links to what one looks for, then the verdict."""
        if self._heading.host_run_id:
            return {}
        view = self._trials_view.key
        links = {
            "Searches on this data set": views.page(
                self.experiment_id, self._searches_view.key, charts=True
            ),
            "Trials on this data set": views.page(self.experiment_id, view),
            "Their scores against R": views.page(self.experiment_id, view, charts=True),
        }
        if best := self._runs.get(f"trial/{(result.get('best') or {}).get('trial')}"):
            links["Best trial"] = f"#/experiments/{self.experiment_id}/runs/{best.run_id}"
        line = " · ".join(f"[{words}]({page})" for words, page in links.items())
        note = f"{line}\n\n{entries.verdict_markdown(result)}"
        return entries.texts({"mlflow.note.content": note})

    def conclude(self, result: Result, curves: list[Point], files: list[Path]) -> None:
        """Log the result. Repeating a finished command adds no second copy of its figures."""
        self.plot(curves)
        logged = self.store.client().get_run(self.run_id).data
        points = self._named(entries.result_points(result, self._heading.scale, _now()))
        latest = {point.key: point.value for point in points}
        fresh = [point for point in points if logged.metrics.get(point.key) != latest[point.key]]
        self.store.log(self.run_id, fresh, tags=entries.result_tags(result) | self._note(result))
        self.end("KILLED" if result.get("interrupted") else "FINISHED")
        for path in filter(Path.exists, files):
            self.store.upload("the run's files", self.run_id, path)

    def end(self, status: str, reason: str | None = None) -> None:
        """One worker's failure does not undo a result that another has logged."""
        run = self.store.client().get_run(self.run_id)
        if self._heading.host_run_id or (reason and run.info.status == "FINISHED"):
            return
        if reason:
            self.store.log(self.run_id, tags=entries.texts({REASON_TAG: reason}))
        elif REASON_TAG in run.data.tags:
            self.store.client().delete_tag(self.run_id, REASON_TAG)
        if run.info.status != status:
            internals.set_status(self.store.client(), self.run_id, status, _now())


def _now() -> int:
    return entries.milliseconds(time.time())
