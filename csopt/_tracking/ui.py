"""Serve the MLflow UI for a store, on this machine only."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

from csopt._base.errors import CsoptError, RunError
from csopt._tracking import library, views
from csopt._tracking.address import UI_PORT, Address

HOST = "127.0.0.1"
# The job runner starts half a dozen processes, for features that concern language models only.
_LEAN = {
    "PYTHONWARNINGS": "ignore",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "MLFLOW_LOGGING_LEVEL": "WARNING",
    "UVICORN_LOG_LEVEL": "warning",
}


def serve(uri: str | None = None, port: int = UI_PORT) -> None:
    """Print the link once it works, then serve until interrupted."""
    address = Address.of(uri, os.environ.get("MLFLOW_TRACKING_URI"))
    if address.is_server:  # It has a UI of its own.
        print(address.link(views.page(None)))
        return
    if address.file and not address.file.exists():
        raise CsoptError(
            f"There are no runs in {address.file} yet. Start one with `csopt run dataset=german`, "
            "or name the store that holds yours."
        )
    _check_free(port)
    link = address.link(_latest_page(address), port)
    command = [sys.executable, "-m", "mlflow", "server", "--host", HOST, "--port", str(port)]
    command += ["--workers", "1"]
    if address.file:
        command += ["--default-artifact-root", address.artifacts.as_uri(), "--no-serve-artifacts"]
    # In the environment, a password stays out of the list of processes.
    variables = {**library.PRIVATE, **_LEAN, **os.environ, "MLFLOW_BACKEND_STORE_URI": address.uri}
    server = subprocess.Popen(command, env=variables, stdin=subprocess.DEVNULL)
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            while server.poll() is None:
                with suppress(OSError), socket.create_connection((HOST, port)):
                    print(link, flush=True)
                    break
                time.sleep(0.2)
            if server.wait() > 0:
                raise RunError(f"The MLflow UI of {address} stopped; its messages are above.")
    finally:
        signal.signal(signal.SIGTERM, previous)
        server.terminate()
        server.wait()


def _check_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise CsoptError(
            f"Cannot listen on port {port} ({error.strerror}). "
            "If the UI is not running there already, choose another port with --port."
        ) from error


def _latest_page(address: Address) -> str:
    """The experiment of the newest run, which is the one that the user came to see."""
    library.load("mlflow")
    from csopt._tracking.store import MlflowStore

    registry = os.environ.get("MLFLOW_REGISTRY_STORE_URI")  # The server opens this one too.
    for place in [Address(registry), address] if registry else [address]:
        try:
            client = MlflowStore(place, lambda slow: None).client()
        except Exception as error:
            raise CsoptError(f"Cannot show {place}: {library.cause(error)}.") from error
    experiments = {one.experiment_id: one for one in client.search_experiments()}
    for run in client.search_runs(list(experiments), max_results=1):
        has_view = views.searches().tag in experiments[run.info.experiment_id].tags
        return views.page(run.info.experiment_id, views.SEARCHES if has_view else None)
    return views.page(None)
