"""A study in PostgreSQL or SQLite, which outlasts a short outage."""

import hashlib
import time
import warnings
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from optuna.exceptions import StorageInternalError
from optuna.storages import RDBStorage, get_storage
from sqlalchemy import URL, Engine, NullPool, create_engine, inspect, make_url
from sqlalchemy.exc import InterfaceError, OperationalError, SQLAlchemyError

from csopt._base.errors import CsoptError, CsoptWarning, RunError, listing
from csopt._base.files import cannot_write
from csopt._base.secrets import redact
from csopt._search.study.advisory_locks import AdvisoryLocks
from csopt._search.study.locks import FileLocks, Locks
from csopt._search.study.storage import StudyStore

_OUTAGE_SECONDS = 300
_RETRY_SECONDS = 0.5
_FORMS = "Write postgresql://USER:PASSWORD@HOST/DATABASE or sqlite:///FILE, or leave it out."
# Without these, a server that vanishes leaves a query waiting for hours.
_LIBPQ_DEFAULTS = {
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "30000",
}


@dataclass
class Database(StudyStore):
    engine: Engine

    def attempt(self, action: Callable[[], Any], give_up: Callable[[], bool]) -> Any:
        began = None
        while True:
            try:
                return super().attempt(action, give_up)
            except (StorageInternalError, SQLAlchemyError) as error:
                trouble = f"The database {self.place} failed: {_cause(error)}."
                if not self._may_pass(error):
                    raise RunError(f"{trouble} Mend that, and repeat the command.") from None
            if began is None:
                began = time.monotonic()
                wait = f"Finished trials will wait for it, for up to {_OUTAGE_SECONDS} s."
                warnings.warn(f"{trouble} {wait}", CsoptWarning, stacklevel=2)
            if give_up():
                raise KeyboardInterrupt
            if time.monotonic() - began > _OUTAGE_SECONDS:
                raise RunError(f"{trouble} Repeat the command once it is back, to resume.")
            time.sleep(_RETRY_SECONDS)

    def close(self) -> None:
        super().close()
        self.engine.dispose()

    def _may_pass(self, error: Exception) -> bool:
        cause = error.__cause__ if isinstance(error, StorageInternalError) else error
        if self.engine.name == "sqlite":
            return "database is locked" in _cause(error)
        lost = getattr(cause, "connection_invalidated", False)
        return lost or isinstance(cause, OperationalError | InterfaceError)


def open_database(text: str, study: str) -> Database:
    place, url = redact(text), _parse(text)
    try:
        _check_owner(url, place)
        locks = _locks(url, study)
        # Processes that create Optuna's tables at the same time crash.
        with closing(_locks(url, "")) as setup:
            setup.acquire("tables", wait=True)
            # Optuna passes the URL through str.format.
            escaped = url.render_as_string(hide_password=False)
            storage = RDBStorage(escaped.replace("{", "{{").replace("}", "}}"))
    except ImportError as error:
        raise CsoptError(
            f"search.storage={place} needs the package {error.name or 'psycopg'}. "
            "Install csopt with its postgres extra."
        ) from None
    except OSError as error:
        raise cannot_write(Path(url.database or place), error) from error
    except (SQLAlchemyError, StorageInternalError, RuntimeError) as error:
        raise CsoptError(
            f"Cannot open search.storage={place}: {_cause(error)}. Check that the database "
            "exists and is running, and that this user may write to it."
        ) from None
    return Database(get_storage(storage), locks, place, storage.engine)


def _check_owner(url: URL, place: str) -> None:
    """Optuna would add its tables to any database, and take another's migrations for its own."""
    if url.drivername == "sqlite" and not Path(str(url.database)).exists():
        return
    with create_engine(url, poolclass=NullPool).connect() as connection:
        database = inspect(connection)
        tables = database.get_table_names()
        # Optuna creates this table first, so it is there while another worker creates the rest.
        columns = database.get_columns("studies") if "studies" in tables else []
    if tables and {column["name"] for column in columns} != {"study_id", "study_name"}:
        raise CsoptError(
            f"search.storage={place} is another application's database, with tables such as "
            f"{listing(tables[:3])}, so csopt left it as it is. Name an empty database, or one "
            "that holds Optuna's studies."
        )


def _parse(text: str) -> URL:
    try:
        url = make_url(text)
    except (SQLAlchemyError, ValueError):
        # Text that is no URL may hold a password where `redact` would not look for one.
        raise CsoptError(f"search.storage is not a database URL. {_FORMS}") from None
    if url.password and "@" in f"{url.host}{url.database}":
        raise CsoptError("search.storage has an @ in its password; write it as %40.")
    if url.drivername in ("postgres", "postgresql"):
        url = url.set(drivername="postgresql+psycopg")
    if url.drivername.startswith("postgresql+psycopg"):
        return url.set(query=_LIBPQ_DEFAULTS | dict(url.query))
    if url.drivername == "sqlite" and url.database not in (None, "", ":memory:"):
        return url.set(database=str(Path(str(url.database)).expanduser().resolve()))
    raise CsoptError(f"search.storage={redact(text)} is not a storage that csopt can use. {_FORMS}")


def _locks(url: URL, study: str) -> Locks:
    if url.drivername == "sqlite":
        return FileLocks(
            Path(f"{url.database}-locks") / hashlib.sha256(study.encode()).hexdigest()[:16]
        )
    return AdvisoryLocks(create_engine(url, poolclass=NullPool), study)


def _cause(error: BaseException) -> str:
    while error.__cause__ is not None:
        error = error.__cause__
    return redact(str(error).strip().partition("\n")[0].rstrip("."))
