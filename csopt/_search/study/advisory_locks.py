"""Locks between machines: PostgreSQL frees an advisory lock when its connection ends."""

import hashlib
import math
import threading
import time
from contextlib import suppress
from typing import Any

from sqlalchemy import Connection, Engine, text
from sqlalchemy.exc import SQLAlchemyError

from csopt._search.study.locks import Locks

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


class AdvisoryLocks(Locks):
    """Holds its locks on one connection, and takes them again after the server restarts."""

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
