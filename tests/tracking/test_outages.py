"""A real server that is down, hangs, dies, or refuses some requests."""

import json
import os
import signal
import sys
import threading
import uuid
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import mlflow
import pytest
from mlflow_server import free_port, mlflow_server
from tracked import RESULT, Study, fit, record

import csopt

pytestmark = pytest.mark.slow

TRIALS = [record(0), record(1, fits=[fit(0.5, 0.2, 0.9)]), record(2, state="failed")]


class Server:
    def __init__(self, folder, stack):
        self._folder, self._stack = folder, stack
        self.start()

    def start(self):
        """On a new port, so that no abandoned request can be what fills the store in."""
        self.url, self.process = self._stack.enter_context(mlflow_server(self._folder))
        Study(self.url, "").client.search_experiments()  # Its first answer takes seconds.

    def kill(self):
        self._stack.close()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with ExitStack() as stack:
        yield Server(tmp_path_factory.mktemp("server"), stack)


@pytest.fixture
def remote(server):
    return Study(server.url.replace("://", "://me:hunter2@"), uuid.uuid4().hex)


def repeat(study, tmp_path):
    (tmp_path / "0.csopt").write_text("a model")
    tracker = study.open()
    tracker.catch_up(TRIALS, lambda number: tmp_path / f"{number}.csopt")
    where = tracker.where()
    tracker.finish(RESULT, [])
    study.assert_whole(3)
    assert len(study.runs("fit")) == 1
    assert study.artifacts(study.runs("trial")[0]) == ["model.csopt"]
    return where


def test_a_server_gets_everything_and_no_password_shows(remote, server, tmp_path, capfd):
    where = repeat(remote, tmp_path)
    assert where["url"].startswith(f"{server.url}/#/experiments/")
    assert "hunter2" not in repr([where, [run.to_dictionary() for run in remote.runs()]])
    assert not remote.warnings
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("scheme", ["http", "postgresql+psycopg"])
def test_a_server_that_is_down_costs_one_warning(scheme, tmp_path, capfd):
    study = Study(f"{scheme}://me:hunter2@127.0.0.1:{free_port()}", "down")
    tracker = study.open()
    for trial in TRIALS:
        tracker.log_trial(trial, None)
    tracker.pack_model(tmp_path, {})
    tracker.log_model()
    assert tracker.where()["run_id"] is tracker.where()["model_uri"] is None
    tracker.finish(RESULT, [])
    (warning,) = study.warnings
    assert "me:***@127.0.0.1" in warning
    assert "does not answer" in warning
    assert "repeat the command" in warning
    assert capfd.readouterr() == ("", "")


@contextmanager
def proxy(server, refusal):
    """Stand before `server`, and answer with the status that `refusal(path, body)` gives."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if self.headers.get("Transfer-Encoding"):  # How an empty file arrives.
                del self.headers["Transfer-Encoding"]
                assert self.rfile.read(5) == b"0\r\n\r\n"
            status, content = refusal(self.path, body), b"refused"
            if status == 400:
                content = json.dumps({"error_code": "INVALID_PARAMETER_VALUE"}).encode()
            elif not status:
                with closing(HTTPConnection(server.url.removeprefix("http://"))) as real:
                    real.request(self.command, self.path, body, dict(self.headers))
                    response = real.getresponse()
                    status, content = response.status, response.read()
            self.send_response(status)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

        def log_message(self, *message):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as front:
        threading.Thread(target=front.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{front.server_port}"
        front.shutdown()


def run(url, folder, *more):
    """A real run, which must end with its scores; returns its place and its study."""
    keys = ["dataset=german", "backend=linear", "loss=cross_entropy", "search.n_trials=2"]
    keys += ["search.folds=2", "search.repeats=1", f"tracking.uri={url}", f"output={folder}"]
    result = csopt.run([*keys, *more])
    parent = Study(url, "").client.get_run(result["mlflow"]["run_id"])
    study = Study(url, parent.data.tags["csopt.study"])
    study.assert_whole(2)
    assert parent.data.metrics["test_mean_cost"] == result["test"]["mean_cost"]
    return result["mlflow"], study


def test_a_server_before_mlflow_3_gets_the_model_among_the_files(server, tmp_path, monkeypatch):
    def older(path, body):
        if "/logged-models" in path or "/runs/outputs" in path or "/api/3.0/" in path:
            return 404
        batch = json.loads(body) if path.endswith("log-batch") else {}
        return 400 * any(len(one["value"]) > 500 for one in batch.get("params", ()))

    monkeypatch.setattr(sys, "path", list(sys.path))  # MLflow puts the model's code in front.
    with proxy(server, older) as url:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", url)
        where, _ = run(url, tmp_path, f"tracking.name={'long' * 200}")
        assert where["model_uri"] == f"runs:/{where['run_id']}/model"
        assert len(mlflow.pyfunc.load_model(where["model_uri"]).get_raw_model().classes) == 2


def test_failed_uploads_lose_no_score_and_are_made_up_for(server, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR", "0")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_BACKOFF_JITTER", "0")
    broken, tries = True, []

    def disk_full(path, body):
        refused = broken and "/mlflow-artifacts/artifacts/" in path
        tries.append(refused)
        return 500 * refused

    with proxy(server, disk_full) as url:
        with pytest.warns(csopt.CsoptWarning, match="has the scores, but not") as warned:
            where, study = run(url, tmp_path)
        (text,) = (str(one.message) for one in warned if "MLflow" in str(one.message))
        assert all(what in text for what in ("trials' models", "final model", "run's files"))
        assert where["model_uri"] is None
        assert not any("csopt.model" in one.data.tags for one in study.runs())
        assert sum(tries) < 40
        broken = False
        where, study = run(url, tmp_path)
        assert where["model_uri"]
        assert [study.artifacts(one) for one in study.runs("trial")] == [["model.csopt"]] * 2
        assert "report.html" in study.artifacts(study.runs("search")[0])


def test_a_server_that_hangs_is_filled_in_later(remote, server, tmp_path):
    tracker = remote.open()
    tracker.log_trial(TRIALS[0], None)
    run_id = tracker.where()["run_id"]
    os.killpg(server.process.pid, signal.SIGSTOP)
    try:
        for trial in TRIALS[1:]:
            tracker.log_trial(trial, None)
        tracker.finish(RESULT, [])
    finally:
        os.killpg(server.process.pid, signal.SIGCONT)
    assert repeat(remote, tmp_path)["run_id"] == run_id
    assert len(remote.warnings) == 1


def test_a_server_that_dies_is_filled_in_later(remote, server, tmp_path, caplog):
    tracker = remote.open()
    tracker.log_trial(TRIALS[0], None)
    run_id = tracker.where()["run_id"]
    server.kill()
    try:
        tracker.log_trial(TRIALS[1], None)
        tracker.finish(RESULT, [])
    finally:
        server.start()
    remote.uri = server.url
    assert repeat(remote, tmp_path)["run_id"] == run_id
    assert len(remote.warnings) == 1
    assert "Retrying" not in caplog.text
