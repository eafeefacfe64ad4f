"""Mirror the study in MLflow, between batches. Repeating the sweep fills in what is missing."""

import logging
import os
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any

from hydra_plugins.hydra_csopt_sweeper._errors import cause, hide_passwords, shown
from hydra_plugins.hydra_csopt_sweeper._space import Space
from omegaconf import DictConfig
from optuna.trial import FrozenTrial, TrialState

log = logging.getLogger("hydra_csopt_sweeper")

# By default, a server that is down blocks each call for four minutes.
_DURING_CALLS = {
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "10",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}


class Tracker:
    def __init__(self, settings: DictConfig, study_id: str, space: Space, job: str) -> None:
        self._settings, self._study_id, self._space = settings, study_id, space
        self._working = settings.tracking.enabled
        self._runs: dict[str | None, Any] = {}
        """By trial number; the parent is under None."""
        self._done: set[int] = set()
        self._attempt(lambda: self._open(job))

    def update(self, trials: Sequence[FrozenTrial]) -> None:
        self._attempt(lambda: self._update(trials))

    def end(
        self, trials: Sequence[FrozenTrial], status: str, bound: Mapping[str, Any] | None
    ) -> None:
        self.update(trials)
        self._attempt(lambda: self._end(status, bound))

    def _attempt(self, step: Callable[[], None]) -> None:
        """Jobs may use MLflow too, so the variables last only for the step."""
        if not self._working:
            return
        added = _DURING_CALLS.keys() - os.environ.keys()
        os.environ.update({name: _DURING_CALLS[name] for name in added})
        try:
            step()
        except Exception as error:  # noqa: BLE001 - no fault of the store may end the sweep
            self._working = False
            log.warning(
                "Cannot log to MLflow (%.600s). The sweep goes on; "
                "resume it once MLflow works, to fill in what is missing.",
                cause(error),
            )
        finally:
            for name in added:
                del os.environ[name]

    def _open(self, job: str) -> None:
        from hydra_plugins.hydra_csopt_sweeper._store import ready_store
        from mlflow import MlflowClient

        uri, artifacts = ready_store(self._settings.tracking.uri)
        self._client = MlflowClient(uri)
        name = self._settings.tracking.experiment
        # An ID means something else in another store than MLflow's own.
        same_store = self._settings.tracking.uri in (None, os.getenv("MLFLOW_TRACKING_URI"))
        chosen = os.getenv("MLFLOW_EXPERIMENT_ID")
        if chosen and not name and (same_store or "MLFLOW_TRACKING_URI" not in os.environ):
            name = self._client.get_experiment(chosen).name
        name = name or os.getenv("MLFLOW_EXPERIMENT_NAME") or job
        self._experiment = self._find_experiment(name, artifacts)
        query = f"tags.`csopt.study` = '{self._study_id}'"
        token: str | None = ""
        while token is not None:
            page = self._client.search_runs([self._experiment], query, page_token=token or None)
            self._runs |= {run.data.tags.get("csopt.trial"): run.info for run in page}
            token = page.token or None
        if None not in self._runs:
            self._runs[None] = self._start(
                self._settings.study_name, None, {"csopt.kind": "search"}
            )
        self._parent: str = self._runs[None].run_id
        self._client.update_run(self._parent, status="RUNNING")
        fixed = {key: text.partition("=")[2] for key, text in self._space.fixed.items()}
        self._log(self._parent, params=fixed, tags={"csopt.sampler": self._settings.sampler})
        log.info("Tracking in MLflow at %s, run %s", hide_passwords(uri), self._parent)

    def _find_experiment(self, name: str, artifacts: str | None) -> str:
        from mlflow.exceptions import MlflowException

        try:
            found = self._client.get_experiment_by_name(name)
            return found.experiment_id if found else self._client.create_experiment(name, artifacts)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
            return self._client.get_experiment_by_name(name).experiment_id

    def _start(self, name: str, start: int | None, tags: dict[str, str]) -> Any:
        tags = tags | {"csopt.study": self._study_id}
        return self._client.create_run(self._experiment, start, tags, name).info

    def _update(self, trials: Sequence[FrozenTrial]) -> None:
        for trial in trials:
            if trial.state.is_finished() and trial.number not in self._done:
                run = self._runs.get(str(trial.number))
                if run is None or run.status == "RUNNING":
                    self._log_trial(trial, run, self._best(trials[: trial.number + 1]))
                self._done.add(trial.number)
        self._leader = self._best(trials)

    def _best(self, trials: Sequence[FrozenTrial]) -> FrozenTrial | None:
        higher = self._settings.direction == "maximize" or self._settings.sampler == "cone"
        complete = (trial for trial in trials if trial.state == TrialState.COMPLETE)
        return (max if higher else min)(complete, key=lambda trial: trial.values[0], default=None)

    def _log_trial(self, trial: FrozenTrial, run: Any, best: FrozenTrial | None) -> None:
        start, end = (
            round((moment or datetime.now()).timestamp() * 1000)
            for moment in (trial.datetime_start, trial.datetime_complete)
        )
        failed, attributes = trial.state != TrialState.COMPLETE, trial.user_attrs
        tags = {
            "mlflow.parentRunId": self._parent,
            "csopt.kind": "trial",
            "csopt.trial": str(trial.number),
            "csopt.state": "failed" if failed else "complete",
        }
        run = run or self._start(f"trial {trial.number}", start, tags)
        values = attributes.get("values", {})
        self._log(
            run.run_id,
            metrics=[
                (name, value, end, 0) for name, value in attributes.get("metrics", {}).items()
            ],
            params={key: self._space.typed(key, value) for key, value in values.items()},
            tags={"csopt.reason": attributes.get("reason")} if failed else {},
        )
        if best:
            self._log(self._parent, metrics=[("best_value", best.values[0], end, trial.number)])
        self._client.set_terminated(run.run_id, "FAILED" if failed else "FINISHED", end)

    def _end(self, status: str, bound: Mapping[str, Any] | None) -> None:
        tags = {"csopt.best_trial": self._leader.number} if self._leader else {}
        self._log(self._parent, tags=tags | ({"csopt.bound_note": bound["note"]} if bound else {}))
        if bound and bound["value"] is not None:
            self._client.log_metric(self._parent, "bound_value", bound["value"], synchronous=True)
        self._client.set_terminated(self._parent, status)

    def _log(
        self,
        run_id: str,
        metrics: Sequence[tuple[str, float, int, int]] = (),
        params: Mapping[str, Any] | None = None,
        tags: Mapping[str, Any] | None = None,
    ) -> None:
        from mlflow.entities import Metric, Param, RunTag

        self._client.log_batch(
            run_id,
            [Metric(_key(name), *rest) for name, *rest in metrics],
            [Param(_key(key), shown(key, value)[:6000]) for key, value in (params or {}).items()],
            [RunTag(key, shown(key, value)[:5000]) for key, value in (tags or {}).items()],
            synchronous=True,
        )


def _key(name: str) -> str:
    """One key that MLflow dislikes would make it refuse the whole batch."""
    return re.sub(r"[^\w/.\- ]|^[/.]|/(?!\w)|^$", "_", name[:250])
