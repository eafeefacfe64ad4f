"""One check for drift as an MLflow run of its own."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from csopt._tracking.address import Address
from csopt._tracking.entries import as_text, texts
from csopt._tracking.store import MlflowStore


def log(
    address: Address,
    experiment: str,
    chosen_id: str | None,
    name: str,
    drift: Mapping[str, Any],
    files: Sequence[Path],
) -> str:
    """Returns the run's ID. An experiment's `chosen_id` goes before its name."""
    store, now = MlflowStore(address, lambda slow: None), int(1_000 * time.time())
    tags = texts({"csopt.monitored": drift["file"], "csopt.model": drift["model"]})
    experiment = store.client().get_experiment(chosen_id).name if chosen_id else experiment
    run = store.start(store.experiment(experiment).experiment_id, as_text(name)[:250], now, tags)
    figures = {
        "n_rows": drift["n_rows"],
        "n_alerts": len(drift["alerts"]),
        "expected_cost": drift["expected_cost"]["now"],
        "largest_shift": max((column["shift"] for column in drift["columns"]), default=0),
    }
    status = "FAILED"
    try:
        store.log(run.run_id, [(key, value, now, 0) for key, value in figures.items()])  # type: ignore[misc]
        for file in files:
            store.client().log_artifact(run.run_id, str(file))
        status = "FINISHED"
    finally:
        store.client().set_terminated(run.run_id, status)
    return run.run_id
