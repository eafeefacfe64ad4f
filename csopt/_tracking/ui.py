"""Serve the MLflow UI for a store, on this machine only."""

import os
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException

from csopt._base import CsoptError, RunError
from csopt._tracking import views
from csopt._tracking.address import UI_PORT, Address
from csopt._tracking.library import PRIVATE

HOST = "127.0.0.1"
# The job runner starts half a dozen processes, for features that concern language models only.
_LEAN = {
    "PYTHONWARNINGS": "ignore",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "MLFLOW_LOGGING_LEVEL": "WARNING",
}


def serve(
    uri: str | None = None, port: int = UI_PORT, ready: Callable[[str], None] = print
) -> None:
    """Call `ready` with the link once it works, then serve until interrupted.

    A tracking server has a UI of its own, so for one of those the link is all that is needed.
    """
    address = Address.of(uri)
    if address.is_server:
        ready(address.link(views.page(None)))
        return
    with running(address, port) as server, suppress(KeyboardInterrupt):
        ready(address.link(_latest_page(address), port))
        if server.wait() > 0:
            raise RunError("The MLflow UI stopped; its own messages are above.")


@contextmanager
def running(address: Address, port: int) -> Iterator[subprocess.Popen[bytes]]:
    if address.file and not address.file.exists():
        raise CsoptError(
            f"There are no runs in {address.file} yet. Start one with `csopt run dataset=german`, "
            "or name the store that holds yours."
        )
    _check_free(port)
    command = [sys.executable, "-m", "mlflow", "server", "--host", HOST, "--port", str(port)]
    command += ["--workers", "1", "--uvicorn-opts", "--log-level warning"]
    if address.artifacts:
        command += ["--default-artifact-root", address.artifacts.as_uri(), "--no-serve-artifacts"]
    # In the environment, a password stays out of the list of processes.
    variables = PRIVATE | _LEAN | dict(os.environ) | {"MLFLOW_BACKEND_STORE_URI": address.uri}
    server = subprocess.Popen(command, env=variables, stdin=subprocess.DEVNULL)
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        while not answers(port):
            if server.poll() is not None:
                raise RunError(f"The MLflow UI could not open {address}; its messages are above.")
            time.sleep(0.2)
        yield server
    finally:
        signal.signal(signal.SIGTERM, previous)
        server.terminate()
        server.wait()


def answers(port: int) -> bool:
    try:
        with closing(HTTPConnection(HOST, port, timeout=5)) as connection:
            connection.request("GET", "/health")
            return connection.getresponse().status == 200
    except (OSError, HTTPException):
        return False


def _check_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except (OSError, OverflowError) as error:
        raise CsoptError(
            f"Cannot listen on port {port} ({getattr(error, 'strerror', None) or error}). "
            "If the UI is not running there already, choose another port with --port."
        ) from error


def _latest_page(address: Address) -> str:
    """The experiment of the newest run, which is the one that the user came to see."""
    query = """SELECT runs.experiment_id, value IS NOT NULL FROM runs
        LEFT JOIN experiment_tags AS tags ON tags.experiment_id = runs.experiment_id AND key = ?
        WHERE lifecycle_stage = 'active' ORDER BY start_time DESC LIMIT 1"""
    if address.file:
        with suppress(sqlite3.Error), closing(sqlite3.connect(address.file)) as database:
            for experiment_id, has_view in database.execute(query, [views.searches().tag]):
                return views.page(str(experiment_id), views.SEARCHES if has_view else None)
    return views.page(None)
