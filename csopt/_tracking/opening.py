"""From settings to a tracker. With tracking off, MLflow is not even imported."""

import getpass
import os
import platform
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from csopt._base.errors import CsoptError, choices_hint
from csopt._base.records import Scale
from csopt._base.spec import TrackingSpec
from csopt._base.version import VERSION
from csopt._tracking import internals, library
from csopt._tracking.address import Address, ForeignDatabase
from csopt._tracking.aside import TrackingProcess
from csopt._tracking.background import BackgroundWriter
from csopt._tracking.entries import Heading, as_text, config_params, texts
from csopt._tracking.tracker import Tracker, TrackerAside

_MODEL_SETTINGS = ("all", "improving", "best", "none")
_ANSWER_SECONDS = 4.0
_VERSIONED = ("mlflow", "numpy", "optuna", "pandas", "scikit-learn", "xgboost", "xgboost-cpu")


def prepare(spec: TrackingSpec) -> None:
    """Check the settings, and load MLflow before any trial runs.

    Libraries look for one another in `sys.modules`. If MLflow loaded beside the trials, they
    would find whatever it imports half made.
    """
    if spec.models not in _MODEL_SETTINGS:
        hint = choices_hint(spec.models, _MODEL_SETTINGS)
        raise CsoptError(f"tracking.models cannot be {spec.models!r}. {hint}")
    if not spec.enabled:
        return
    if spec.experiment is not None and not str(spec.experiment).strip():
        raise CsoptError("tracking.experiment is empty. Give it a name, such as csopt.")
    if TrackingProcess.running:
        # If it has died, this process does the work.
        with suppress(ChildProcessError):
            TrackingProcess.running.call("prepare", spec)
            return
    address = Address.of(spec.uri, _users_store())
    library.load("csopt._tracking.session")
    if address.is_database:
        from csopt._tracking.store import MlflowStore

        writer = BackgroundWriter(lambda pulse: MlflowStore(address, pulse))
        writer.wait(lambda store: None, check=lambda: address.check(_ANSWER_SECONDS))
        writer.stop()
        # Any other fault may pass, and is reported when the tracker meets it again.
        if isinstance(writer.error, ForeignDatabase):
            raise CsoptError(f"Cannot log to MLflow at {address}: {writer.error}")


def open_tracker(
    spec: TrackingSpec,
    *,
    study_id: str,
    name: str,
    params: Mapping[str, Any],
    warn: Callable[[str], None],
    tags: Mapping[str, Any] = {},
    scale: Scale = Scale(),
    nest_under_active_run: bool = False,
) -> Tracker:
    """Find or start the parent run of a study. `params` may be nested, as a config is."""
    if spec.enabled and TrackingProcess.running:
        aside = TrackerAside(TrackingProcess.running, warn)
        about = {"study_id": study_id, "name": name, "params": params, "tags": tags}
        aside.call("open_tracker", spec, scale=scale, **about)
        return aside
    prepare(spec)
    if not spec.enabled:
        return Tracker()
    from csopt._tracking.session import Session

    address, same_store = _address(spec)
    host = sys.modules["mlflow"].active_run() if nest_under_active_run and same_store else None
    experiment, experiment_id = _experiment(spec, same_store=same_store)
    user = "unknown"
    with suppress(KeyError, OSError):  # A container's user may have no name.
        user = getpass.getuser()
    name_given = spec.name and as_text(spec.name)[:250]
    heading = Heading(
        experiment=experiment,
        experiment_id=host.info.experiment_id if host else experiment_id,
        study_id=study_id,
        name=name_given or as_text(name)[:250],
        params=texts({"dataset": tags.get("csopt.dataset", name)}) | config_params(params),
        tags=texts(_versions() | {"mlflow.runName": name_given} | dict(tags)),
        user=user,
        scale=scale,
        models=spec.models,
        host_run_id=host.info.run_id if host else None,
    )
    return Session(address, heading, warn, spec.keep_rows)


def log_check(
    spec: TrackingSpec,
    name: str,
    figures: Mapping[str, float | None],
    tags: Mapping[str, Any],
    files: Sequence[Path],
) -> str:
    """Log what a command found out about a model as a run of its own, and return the run's ID."""
    prepare(spec)
    from csopt._tracking.checks import log_check_run

    address, same_store = _address(spec)
    experiment = _experiment(spec, same_store=same_store)
    try:
        return log_check_run(address, *experiment, spec.name or name, figures, tags, files)
    except Exception as error:
        raise CsoptError(f"Cannot log to MLflow at {address}: {library.cause(error)}.") from error


def move_alias(logged: Mapping[str, Any], name: str, alias: str) -> str:
    """Point `name@alias` at a run's model, whose version it returns. `logged` is its `mlflow`."""
    spec = TrackingSpec(uri=logged["tracking_uri"])
    prepare(spec)
    from csopt._tracking.checks import set_alias

    address = _address(spec)[0]
    try:
        return set_alias(address, logged["model_uri"], logged["run_id"], name, alias)
    except Exception as error:
        raise CsoptError(
            f"Cannot move {name}@{alias} at {address}: {library.cause(error)}."
        ) from error


def _address(spec: TrackingSpec) -> tuple[Address, bool]:
    """And whether it is the user's own store. In another, their IDs mean something else."""
    theirs = _users_store()
    address = Address.of(spec.uri, theirs)
    return address, not theirs or address == Address.of(None, theirs)


def _experiment(spec: TrackingSpec, *, same_store: bool) -> tuple[str, str | None]:
    """Its name, and any ID that the user has chosen in MLflow, which goes first."""
    if spec.experiment is not None:
        return str(spec.experiment), None
    chosen = os.environ.get("MLFLOW_EXPERIMENT_ID") if same_store else None
    return os.environ.get("MLFLOW_EXPERIMENT_NAME") or "csopt", chosen


def _users_store() -> str | None:
    """Where the user's own MLflow calls go, if they have chosen a store, an experiment or a run."""
    mlflow = sys.modules.get("mlflow")
    if mlflow and (mlflow.active_run() or internals.experiment_set_in_python()):
        return mlflow.get_tracking_uri()
    return os.environ.get("MLFLOW_TRACKING_URI")  # mlflow.set_tracking_uri sets it too.


def _versions() -> dict[str, str]:
    versions = {"csopt": VERSION, "python": platform.python_version()}
    for package in _VERSIONED:
        with suppress(PackageNotFoundError):
            versions[package.removesuffix("-cpu")] = version(package)
    return {f"csopt.version.{package}": number for package, number in versions.items()}
