"""A study in PostgreSQL or SQLite, which outlasts a short outage."""

import hashlib
import math
import threading
import time
import warnings
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from optuna.exceptions import StorageInternalError
from optuna.storages import RDBStorage, get_storage
from sqlalchemy import URL, Connection, Engine, NullPool, create_engine, inspect, make_url, text
from sqlalchemy.exc import InterfaceError, OperationalError, SQLAlchemyError

from csopt._base.errors import CsoptError, CsoptWarning, RunError, listing
from csopt._base.files import cannot_write
from csopt._base.wording import redact
from csopt._search.study.storage import FileLocks, Locks, StudyStore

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
_PULSE_SECONDS = 1.0
_DOUBT_SECONDS = 5.0
# A machine that freezes or loses power closes no connection; the server does so for it.
_SILENCE_SECONDS = 60
_DROP_WHEN_SILENT = f"""
    SELECT set_config(name, value, false) FROM pg_settings JOIN (VALUES
        ('idle_session_timeout', '{_SILENCE_SECONDS}s'),
        ('tcp_keepalives_idle', '{_SILENCE_SECONDS // 2}'),
        ('tcp_keepalives_interval', '{_SILENCE_SECONDS // 6}'),
        ('tcp_keepalives_count', '3')
    ) AS wanted (name, value) USING (name)
"""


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


class AdvisoryLocks(Locks):
    """Locks between machines: PostgreSQL frees an advisory lock when its connection ends.

    It holds them on one connection, and takes them again after the server restarts.
    """

    def __init__(self, engine: Engine, study: str) -> None:
        self._engine = engine
        self._study = study
        self._held: set[str] = set()
        self._connection: Connection | None = None
        self._mutex = threading.RLock()
        self._closed: threading.Event | None = None
        self._doubt_until = -math.inf

    @property
    def trusted(self) -> bool:
        return time.monotonic() > self._doubt_until

    def acquire(self, name: str, *, wait: bool = False) -> bool:
        with self._mutex:
            self._connect()
            if name not in self._held:
                function = "pg_advisory_lock" if wait else "pg_try_advisory_lock"
                if not (self._call(function, name) or wait):
                    return False
                self._held.add(name)
            return True

    def release(self, name: str, *, for_good: bool = False) -> None:
        with self._mutex:
            if name in self._held:
                self._held.remove(name)
                with suppress(SQLAlchemyError):  # The lock went with the connection.
                    if self._connection is not None:
                        self._call("pg_advisory_unlock", name)

    def close(self) -> None:
        with self._mutex:
            for name in list(self._held):
                self.release(name)
            if self._closed is not None:
                self._closed.set()
            self._closed = None
            self._disconnect()

    def _connect(self) -> None:
        if self._connection is not None:
            return
        self._connection = self._engine.connect().execution_options(isolation_level="AUTOCOMMIT")
        self._ask(_DROP_WHEN_SILENT)
        if self._closed is None:
            self._closed = threading.Event()
            threading.Thread(target=self._pulse, args=[self._closed], daemon=True).start()
        else:
            self._held = {name for name in self._held if self._call("pg_try_advisory_lock", name)}
            self._doubt_until = time.monotonic() + _DOUBT_SECONDS

    def _disconnect(self) -> None:
        if self._connection is not None:
            self._connection.invalidate()
            self._connection.close()
        self._connection = None

    def _pulse(self, closed: threading.Event) -> None:
        while not closed.wait(_PULSE_SECONDS):
            with self._mutex, suppress(SQLAlchemyError):
                if not closed.is_set():
                    self._connect()
                    self._ask("SELECT 1")

    def _call(self, function: str, name: str) -> Any:
        digest = hashlib.blake2b(f"csopt/{self._study}/{name}".encode(), digest_size=8).digest()
        key = int.from_bytes(digest, signed=True)
        return self._ask(f"SELECT {function}(CAST(:key AS bigint))", key=key)

    def _ask(self, query: str, **values: Any) -> Any:
        assert self._connection is not None
        try:
            return self._connection.execute(text(query), values).scalar()
        except BaseException:
            self._doubt_until = time.monotonic() + _DOUBT_SECONDS
            self._disconnect()
            raise
