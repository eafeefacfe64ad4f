"""All that csopt needs of MLflow beyond its public API. Each function has a test of its own."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_mutes: list[bool] = []
_mutes_lock = threading.Lock()


@contextmanager
def without_autologging() -> Iterator[None]:
    """Keep fits out of MLflow's autologging, in every thread, until the last such block ends."""
    # MLflow's own disable_autologging() cannot nest, and autolog(disable=True) forgets options.
    switch: Any = sys.modules.get("mlflow.utils.autologging_utils")
    if switch is None:
        yield
        return
    with _mutes_lock:
        _mutes.append(switch._AUTOLOGGING_GLOBALLY_DISABLED)
        switch._AUTOLOGGING_GLOBALLY_DISABLED = True
    try:
        yield
    finally:
        with _mutes_lock:
            switch._AUTOLOGGING_GLOBALLY_DISABLED = _mutes.pop()


def experiment_set_in_python() -> str | None:
    """The ID that `mlflow.set_experiment` chose."""
    fluent = sys.modules.get("mlflow.tracking.fluent")
    return fluent._active_experiment_id if fluent else None


def ask_server(uri: str, seconds: float) -> None:
    """One request with the user's credentials. The client has no timeout for a single call."""
    from mlflow.utils.credentials import get_default_host_creds
    from mlflow.utils.rest_utils import http_request

    endpoint = "/api/2.0/mlflow/experiments/get?experiment_id=0"
    http_request(get_default_host_creds(uri), endpoint, "GET", max_retries=0, timeout=seconds)


def set_status(client: Any, run_id: str, status: str, end: int | None) -> None:
    """The client's `set_terminated` prints two links, and its `update_run` takes no end time."""
    from mlflow.entities import RunStatus

    client._tracking_client.store.update_run_info(run_id, RunStatus.from_string(status), end, None)


def schema_revisions() -> list[str]:
    """The database schemas that this MLflow knows, its own first."""
    from alembic.script import ScriptDirectory
    from mlflow.store.db.utils import _get_alembic_config

    scripts = ScriptDirectory.from_config(_get_alembic_config(""))
    return [script.revision for script in scripts.walk_revisions()]


def build_database(uri: str, artifacts: str) -> None:
    """Create or migrate the tables. The client would tie the default experiment to ./mlruns."""
    from mlflow.store.db.utils import _initialize_tables
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore
    from sqlalchemy import NullPool, create_engine

    _initialize_tables(create_engine(uri, poolclass=NullPool))
    SqlAlchemyStore(uri, artifacts).engine.dispose()
