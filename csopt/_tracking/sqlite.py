"""A local store: created whole or not at all, and given each trial in one transaction.

MLflow's client spends some 30 ms of the search's own core on a run. Its five tables for runs
are simple, so they are written directly for as long as their columns are the ones known here.
"""

import sqlite3
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock
from mlflow.entities import Experiment
from mlflow.utils.file_utils import local_file_uri_to_path
from mlflow.utils.uri import append_to_uri_path, is_local_uri

from csopt._tracking.address import Address
from csopt._tracking.entries import (
    KEY_TAG,
    MODEL_TAG,
    PARENT_TAG,
    STUDY_TAG,
    TRIAL_MODEL,
    Entry,
    Point,
)
from csopt._tracking.store import Store, Stored, link_or_copy

_METRIC = "key value timestamp step is_nan run_uuid"
COLUMNS = {
    "runs": "run_uuid name user_id status start_time end_time artifact_uri experiment_id "
    "lifecycle_stage source_type source_name entry_point_name source_version deleted_time",
    "params": "key value run_uuid",
    "tags": "key value run_uuid",
    "metrics": _METRIC,
    "latest_metrics": _METRIC,
}
_KEEP_LATEST = """ON CONFLICT (key, run_uuid) DO UPDATE
    SET (step, timestamp, value, is_nan) = (excluded.step, excluded.timestamp, excluded.value, 0)
    WHERE (excluded.step, excluded.timestamp, excluded.value) > (step, timestamp, value)"""
_FIND = """SELECT start_time, run_uuid,
        (SELECT value FROM tags WHERE key = :key AND run_uuid = runs.run_uuid),
        status != 'RUNNING',
        (SELECT value FROM tags WHERE key = :parent AND run_uuid = runs.run_uuid),
        EXISTS (SELECT 1 FROM tags WHERE key = :model AND run_uuid = runs.run_uuid)
    FROM tags JOIN runs USING (run_uuid)
    WHERE key = :study AND value = :id AND experiment_id = :experiment
        AND lifecycle_stage = 'active'"""
_BUSY_SECONDS = 20
_ROWS_AT_ONCE = 150


def create(address: Address) -> None:
    """MLflow's own creation crashes in a race, and a kill leaves a file that never reopens."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    path, artifacts = address.file, address.artifacts
    assert path
    assert artifacts
    if _is_filled(path):
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{path.name}.lock")):
        if _is_filled(path):
            return
        scratch = path.with_name(f".{path.name}.new")
        for leftover in (scratch, Path(f"{scratch}-journal")):
            leftover.unlink(missing_ok=True)
        SqlAlchemyStore(Address.of_file(scratch).uri, artifacts.as_uri()).engine.dispose()
        scratch.replace(path)


def _is_filled(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def open_store(address: Address, pulse: Callable[[bool], None]) -> Store:
    if not address.file:
        return Store(address, pulse)
    pulse(True)  # On a busy machine, creation outlasts what a request may take.
    create(address)
    direct = SqliteStore(address, pulse)
    return direct if direct.knows_schema() else Store(address, pulse)


class SqliteStore(Store):
    def knows_schema(self) -> bool:
        with self._transaction() as database:
            return all(
                {row[1] for row in database.execute(f"PRAGMA table_info({table})")}
                == set(columns.split())
                for table, columns in COLUMNS.items()
            )

    def find(self, experiment: Experiment, study_id: str) -> list[Stored]:
        tags = {"key": KEY_TAG, "parent": PARENT_TAG, "model": MODEL_TAG, "study": STUDY_TAG}
        values = tags | {"id": study_id, "experiment": experiment.experiment_id}
        with self._transaction() as database:
            return [Stored(*row) for row in database.execute(_FIND, values).fetchall()]

    def add(self, experiment: Experiment, entry: Entry, tags: dict[str, str]) -> Stored:
        run_id = uuid.uuid4().hex
        artifacts = append_to_uri_path(experiment.artifact_location, run_id, "artifacts")
        tags = tags | entry.tags | {"mlflow.runName": entry.name}
        if entry.model and is_local_uri(artifacts, is_tracking_or_registry_uri=False):
            link_or_copy(entry.model, Path(local_file_uri_to_path(artifacts), TRIAL_MODEL))
            tags[MODEL_TAG] = TRIAL_MODEL
        user = tags.get("mlflow.user", "unknown")
        row = (run_id, entry.name, user, entry.status, entry.start, entry.end, artifacts)
        rest = (experiment.experiment_id, "active", "UNKNOWN", "", "", "", None)
        with self._transaction() as database:
            _insert(database, "runs", [row + rest])
            _insert(database, "params", [(*item, run_id) for item in entry.params.items()])
            _insert(database, "tags", [(*item, run_id) for item in tags.items()])
            _insert_points(database, run_id, entry.points)
        run = Stored(entry.start, run_id, entry.key, True, tags[PARENT_TAG], MODEL_TAG in tags)
        return self.complete(run, entry) if entry.model and not run.has_model else run

    def add_points(self, run_id: str, points: Sequence[Point]) -> None:
        with self._transaction() as database:
            _insert_points(database, run_id, points)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        self._pulse(False)
        assert self._address.file
        location = f"{self._address.file.as_uri()}?mode=rw"
        with (
            closing(sqlite3.connect(location, timeout=_BUSY_SECONDS, uri=True)) as database,
            database,
        ):
            yield database


def _insert_points(database: sqlite3.Connection, run_id: str, points: Sequence[Point]) -> None:
    rows = [(*point, False, run_id) for point in points]
    _insert(database, "metrics", rows, "ON CONFLICT DO NOTHING")
    _insert(database, "latest_metrics", rows, _KEEP_LATEST)


def _insert(
    database: sqlite3.Connection, table: str, rows: Sequence[tuple[Any, ...]], clause: str = ""
) -> None:
    # executemany would wait for the GIL after every row, while it holds the store's lock.
    columns = COLUMNS[table].split()
    marks = f"({', '.join('?' * len(columns))})"
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        some = rows[start : start + _ROWS_AT_ONCE]
        database.execute(
            f"INSERT INTO {table} ({', '.join(columns)}) "
            f"VALUES {', '.join([marks] * len(some))} {clause}",
            [value for row in some for value in row],
        )
