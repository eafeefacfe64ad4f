"""A real PostgreSQL on 127.0.0.1, in a folder of its own."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

PASSWORD = "s3cr{et}-hunter2"


class Postgres:
    def __init__(self, programs, folder):
        self._programs, self._folder = programs, folder
        # PostgreSQL refuses to run as root.
        self._user = "postgres" if os.geteuid() == 0 else None
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        self.url = f"postgresql://csopt:{PASSWORD}@127.0.0.1:{self._port}/postgres"
        (folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(folder, self._user)
        self._run("initdb", "-U", "csopt", "--pwfile=password", "-A", "password", "--no-sync")

    def start(self):
        options = f"-h 127.0.0.1 -p {self._port} -k ''"
        self._run("pg_ctl", "-o", options, "-l", "log", "-t", "120", "start")

    def crash(self, check=True):
        self._run("pg_ctl", "-m", "immediate", "stop", check=check)

    def _run(self, program, *arguments, check=True):
        command = [self._programs / program, "-D", "data", *arguments]
        subprocess.run(command, cwd=self._folder, user=self._user, check=check, capture_output=True)


@contextmanager
def postgres_server():
    pytest.importorskip("psycopg", reason="needs the postgres extra")
    found = [shutil.which("initdb"), *Path("/usr/lib/postgresql").glob("*/bin/initdb")]
    if not any(found):
        pytest.skip("needs PostgreSQL (initdb and pg_ctl)")
    # pytest's own folders are closed to the postgres user.
    with tempfile.TemporaryDirectory(prefix="csopt-postgres-") as folder:
        server = Postgres(Path(next(filter(None, found))).resolve().parent, Path(folder))
        server.start()
        try:
            yield server
        finally:
            server.crash(check=False)
