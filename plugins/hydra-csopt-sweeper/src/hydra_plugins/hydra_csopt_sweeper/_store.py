"""Look at a database before MLflow opens it, since opening one migrates it without a word."""

import os
import shutil
from pathlib import Path

from alembic.script import ScriptDirectory
from filelock import FileLock
from hydra_plugins.hydra_csopt_sweeper._errors import SweepError
from mlflow.store.db.utils import _get_alembic_config, _initialize_tables
from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore
from sqlalchemy import NullPool, create_engine, inspect, text

_DATABASES = ("sqlite", "postgresql", "mysql", "mssql")
_MLFLOW_TABLES = {"experiments", "runs", "params", "metrics", "tags"}
_DEFAULT_ARTIFACTS = "SELECT artifact_location FROM experiments WHERE experiment_id = 0"


def ready_store(uri: str | None) -> tuple[str, str | None]:
    """The URI and the artifact folder. The default is the store that `csopt ui` opens."""
    home = Path(os.environ.get("CSOPT_HOME") or "~/.csopt").expanduser().absolute()
    uri = uri or os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{home / 'mlflow.db'}"
    if not uri.lower().startswith(_DATABASES):
        return uri, None
    if not uri.startswith("sqlite:///") or "?" in uri:
        artifacts = (home / "mlflow-artifacts").as_uri()
        if _needs_building(uri, None):
            _build(uri, artifacts)
        return uri, artifacts
    path = Path(uri.removeprefix("sqlite:///")).absolute()
    uri, artifacts = f"sqlite:///{path}", path.with_name(f"{path.stem}-artifacts").as_uri()
    ours = f"{artifacts}/0" if path == home / "mlflow.db" else None
    if path.exists() and not _needs_building(uri, ours):
        return uri, artifacts
    # MLflow's own creation crashes in a race, and a kill leaves a file that never reopens.
    with FileLock(path.with_name(f".{path.name}.lock")):
        if not path.exists() or _needs_building(uri, ours):
            new = path.with_name(f".{path.name}.new")
            new.unlink(missing_ok=True)
            Path(f"{new}-journal").unlink(missing_ok=True)
            if path.exists():
                shutil.copy(path, new)
            _build(f"sqlite:///{new}", artifacts)
            new.replace(path)
    return uri, artifacts


def _build(uri: str, artifacts: str) -> None:
    _initialize_tables(create_engine(uri, poolclass=NullPool))
    SqlAlchemyStore(uri, artifacts).engine.dispose()


def _needs_building(uri: str, ours: str | None) -> bool:
    """Only an empty database does, or an older one whose default artifacts are at `ours`."""
    with create_engine(uri, poolclass=NullPool).connect() as database:
        tables = set(inspect(database).get_table_names())
        if not tables:
            return True
        if not tables >= _MLFLOW_TABLES:
            raise SweepError("it holds tables that are not MLflow's; name another store")
        query = text("SELECT version_num FROM alembic_version")
        found = database.scalar(query) if "alembic_version" in tables else None
        root = database.scalar(text(_DEFAULT_ARTIFACTS))
    scripts = ScriptDirectory.from_config(_get_alembic_config(""))
    current, *older = (script.revision for script in scripts.walk_revisions())
    if found and found not in (current, *older):
        raise SweepError("a newer MLflow made it; run `pip install -U mlflow`, or name its server")
    if found != current and not (ours and root == ours):
        raise SweepError(
            "an older MLflow made it, and could not open it after a migration; name that "
            "MLflow's server or another store, or back it up and run `mlflow db upgrade URI`"
        )
    return found != current
