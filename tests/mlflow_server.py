"""A real `mlflow server` on loopback, for any test that needs one."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException

from csopt._base.spec import TrackingSpec
from csopt._tracking.opening import prepare


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def answers(port):
    try:
        with closing(HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
            connection.request("GET", "/health")
            return connection.getresponse().status == 200
    except (OSError, HTTPException):
        return False


@contextmanager
def listening(arguments, port, log, **options):
    """Run Python with `arguments` until the block ends; enter once /health answers."""
    with log.open("ab") as output:
        process = subprocess.Popen(
            [sys.executable, *arguments],
            stdout=output,
            stderr=output,
            start_new_session=True,
            **options,
        )
    try:
        limit = time.monotonic() + 300
        while not answers(port):
            assert process.poll() is None, log.read_text()
            assert time.monotonic() < limit, log.read_text()
            time.sleep(0.2)
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextmanager
def mlflow_server(folder, port=None):
    """Yield the server's URL and its process, which leads a group that takes signals."""
    port = port or free_port()
    store = f"sqlite:///{folder / 'server.db'}"
    prepare(TrackingSpec(uri=store))
    arguments = ["-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(port)]
    arguments += ["--workers", "1", "--backend-store-uri", store]
    arguments += ["--default-artifact-root", "mlflow-artifacts:/"]
    arguments += ["--artifacts-destination", str(folder / "served")]
    variables = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with listening(arguments, port, folder / "server.log", env=variables, cwd=folder) as process:
        yield f"http://127.0.0.1:{port}", process
