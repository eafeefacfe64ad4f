"""Trials on a real Dask scheduler with worker processes."""

import json
import os
import socket
from pathlib import Path

import pytest
from toy_fleet import wait_until
from toy_job import ToyJob

from csopt._base.errors import CsoptError
from csopt._base.spec import SearchSpec
from csopt._search.study.engine import run_study

pytestmark = pytest.mark.slow

pytest.importorskip("distributed", reason="needs the dask extra")


def dask(fleet, program, *arguments):
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    module = f"distributed.cli.dask_{program}"
    return fleet.run("-m", module, *arguments, *local, env=env, stderr=None)


def test_workers_get_the_job_once_and_may_die_as_may_the_scheduler(fleet):
    def worker():
        return dask(fleet, "worker", address, "--nthreads", "1", "--no-nanny")

    card = fleet.folder / "scheduler.json"
    scheduler = dask(fleet, "scheduler", "--port", "0", "--scheduler-file", card)
    wait_until(lambda: card.exists() and card.read_text().rstrip().endswith("}"))
    address = json.loads(card.read_text())["address"]
    doomed = worker()
    search = fleet.start("run", {"hold_from": 3}, n_trials=10, scheduler=address)
    fleet.wait_for("began", slot=3)
    late = worker()
    fleet.wait_for("began", slot=4, pid=late.pid)
    doomed.kill()
    doomed.wait()
    fleet.gate.unlink()
    fleet.finish(search)
    assert fleet.slots("evaluated") == fleet.slots("reported") == list(range(10))
    assert [event["pid"] for event in fleet.events("unpickled")] == [doomed.pid, late.pid]

    fleet.gate.touch()
    search = fleet.start("run", {"hold_from": 11}, n_trials=13, scheduler=address)
    fleet.wait_for("began", slot=11)
    scheduler.kill()
    assert "Lost the Dask scheduler" in fleet.finish(search, code=1)
    resumed = run_study(ToyJob(), SearchSpec(n_trials=13), seed=0, folder=fleet.folder / "run")
    assert [record.state for record in resumed.records] == ["complete"] * 13


def test_a_missing_scheduler_is_named(monkeypatch):
    monkeypatch.setattr("csopt._search.study.dask_workers._CONNECT_SECONDS", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        spec = SearchSpec(n_trials=1, scheduler=f"tcp://127.0.0.1:{unused.getsockname()[1]}")
        with pytest.raises(CsoptError, match=r"Cannot reach search\.scheduler"):
            run_study(ToyJob(), spec, seed=0)
