"""What follows a search in MLflow: checks of a model as runs, and its alias in the registry."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mlflow.exceptions import MlflowException

from csopt._tracking.address import Address
from csopt._tracking.entries import as_text, milliseconds, texts
from csopt._tracking.store import MlflowStore


def log_check_run(
    address: Address,
    experiment: str,
    chosen_id: str | None,
    name: str,
    figures: Mapping[str, float | None],
    tags: Mapping[str, Any],
    files: Sequence[Path],
) -> str:
    """Returns the run's ID. `chosen_id` goes before the experiment's name."""
    store, now = MlflowStore(address, lambda slow: None), milliseconds(time.time())
    experiment = store.client().get_experiment(chosen_id).name if chosen_id else experiment
    experiment_id = store.experiment(experiment).experiment_id
    run, status = store.start(experiment_id, as_text(name)[:250], now, texts(tags)), "FAILED"
    points: list[Any] = [(key, x, now, 0) for key, x in figures.items() if x is not None]
    try:
        store.log(run.run_id, points)
        for file in files:
            store.client().log_artifact(run.run_id, str(file))
        status = "FINISHED"
    finally:
        store.client().set_terminated(run.run_id, status)
    return run.run_id


def set_alias(address: Address, model_uri: str, run_id: str, name: str, alias: str) -> str:
    """The model becomes a version of `name`, unless it is one already."""
    client = MlflowStore(address, lambda slow: None).client()
    try:
        client.get_registered_model(name)
    except MlflowException:
        client.create_registered_model(name)
    source, model_id = model_uri, None
    if model_uri.startswith("models:/"):
        # MLflow would look this address up in its global store, which need not be ours.
        model_id = model_uri.removeprefix("models:/")
        source = client.get_logged_model(model_id).artifact_location
    of_run = client.search_model_versions(f"run_id = '{run_id}'")
    known = [one for one in of_run if one.name == name and one.source in (source, model_uri)]
    version = (
        known[0] if known else client.create_model_version(name, source, run_id, model_id=model_id)
    )
    client.set_registered_model_alias(name, alias, version.version)
    return str(version.version)
