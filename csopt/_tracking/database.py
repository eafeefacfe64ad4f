"""Look at a database before MLflow opens it, since opening one migrates it without a word."""

import shlex
import sqlite3
from contextlib import closing
from pathlib import Path

import mlflow
from filelock import FileLock
from sqlalchemy import NullPool, create_engine, inspect, text

from csopt._base.errors import CsoptError
from csopt._tracking import internals
from csopt._tracking.address import Address, ForeignDatabase

_MLFLOW_TABLES = {"experiments", "runs", "params", "metrics", "tags"}
_DEFAULT_ARTIFACTS = "SELECT artifact_location FROM experiments WHERE experiment_id = 0"


def make_ready(address: Address) -> None:
    """Create an empty database's tables, and raise if this MLflow would change another's."""
    if not (address.is_database and _needs_building(address)):
        return
    if not (path := address.file):
        internals.build_database(address.uri, address.artifacts.as_uri())
        return
    # MLflow's own creation crashes in a race, and a kill leaves a file that never reopens.
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{path.name}.lock")):
        if not _needs_building(address):
            return
        scratch = path.with_name(f".{path.name}.new")
        scratch.unlink(missing_ok=True)
        Path(f"{scratch}-journal").unlink(missing_ok=True)
        if path.exists():
            with closing(sqlite3.connect(path)) as old:
                old.execute("VACUUM INTO ?", [str(scratch)])
        internals.build_database(Address.of_file(scratch).uri, address.artifacts.as_uri())
        scratch.replace(path)


def _needs_building(address: Address) -> bool:
    if address.file and not address.file.exists():
        return True
    with create_engine(address.uri, poolclass=NullPool).connect() as database:
        tables = set(inspect(database).get_table_names())
        if not tables:
            return True
        if not tables >= _MLFLOW_TABLES:
            raise ForeignDatabase(
                "it holds tables that are not MLflow's, so csopt left it as it is. "
                "Name an MLflow store, or an empty database."
            )
        query = text("SELECT version_num FROM alembic_version")
        found = database.scalar(query) if "alembic_version" in tables else None
        root = database.scalar(text(_DEFAULT_ARTIFACTS))
    current, *older = internals.schema_revisions()
    if found == current:
        return False
    if found and found not in older:
        raise CsoptError(
            f"a newer MLflow than this one ({mlflow.__version__}) made it, so csopt left it as it "
            "is. Run `pip install -U mlflow`, or name that MLflow's server or another store."
        )
    if address == Address.default() and root == f"{address.artifacts.as_uri()}/0":
        return True  # csopt made it, for its own runs.
    raise CsoptError(
        f"an older MLflow than this one ({mlflow.__version__}) made it, and could not open it "
        "after a migration, so csopt left it as it is. Name that MLflow's server or another store. "
        f"If nobody needs the older MLflow, back it up and run "
        f"`mlflow db upgrade {shlex.quote(str(address))}`."
    )
