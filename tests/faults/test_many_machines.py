"""Workers with folders of their own that share nothing but a real PostgreSQL."""

import signal
import traceback
import uuid

import pytest
from postgres_server import PASSWORD
from toy_job import ToyJob

from csopt._base.errors import CsoptError
from csopt._base.spec import SearchSpec
from csopt._search.study.engine import run_study

pytestmark = pytest.mark.slow


@pytest.fixture
def shared(postgres):
    return {"storage": postgres.url, "study": uuid.uuid4().hex}


def join(job=None, **search):
    return run_study(job or ToyJob(), SearchSpec(**search), seed=0)


def test_workers_start_at_once_die_and_join_late(fleet, shared):
    fleet.final_gate.touch()
    workers = [fleet.start(name, {"hold_from": 4}, n_trials=16, **shared) for name in "ab"]
    fleet.wait_for("began", 6)
    [held] = fleet.events("began", slot=4)
    [victim] = [worker for worker in workers if worker.pid == held["pid"]]
    victim.kill()
    workers.remove(victim)
    workers.append(fleet.start("late", {"hold_from": 4}, n_trials=16, **shared))
    fleet.wait_for("began", 2, slot=4)
    fleet.gate.unlink()

    [first] = fleet.wait_for("finalising")
    [survivor] = [worker for worker in workers if worker.pid != first["pid"]]
    next(worker for worker in workers if worker is not survivor).kill()
    fleet.wait_for("finalising", pid=survivor.pid)
    fleet.final_gate.unlink()
    fleet.finish(survivor)

    assert fleet.slots("evaluated") == list(range(16))
    assert len({event["id"] for event in fleet.events("opened")}) == 1
    assert [event["n"] for event in fleet.events("finalised")] == [16]
    trials = join(n_trials=16, **shared).study.trials
    assert [trial.state.name for trial in trials] == ["COMPLETE"] * 16


def test_a_database_crash_loses_no_finished_trial(fleet, postgres, shared):
    workers = [fleet.start(name, {"hold_from": 4}, n_trials=12, **shared) for name in "ab"]
    fleet.wait_for("began", 6)
    postgres.crash()
    try:
        fleet.gate.unlink()
        warnings = [worker.stderr.readline() for worker in workers]
    finally:
        postgres.start()
    warnings += [fleet.finish(worker) for worker in workers]
    assert "Finished trials will wait" in warnings[0]
    assert "hunter2" not in "".join(warnings)
    assert fleet.slots("evaluated") == fleet.slots("reported") == list(range(12))
    assert [event["n"] for event in fleet.events("finalised")] == [12]


def test_an_interrupted_worker_leaves_the_search_to_the_others(fleet, shared):
    leaver, stayer = (fleet.start(name, {"hold_from": 2}, n_trials=6, **shared) for name in "ab")
    fleet.wait_for("began", 4)
    leaver.send_signal(signal.SIGINT)
    fleet.finish(leaver)
    fleet.gate.unlink()
    fleet.finish(stayer)
    assert [(event["pid"], event["n"]) for event in fleet.events("finalised")] == [(stayer.pid, 6)]


def test_a_timeout_ends_the_search_for_all(fleet, shared):
    slow = fleet.start("slow", {"hold_from": 1}, timeout=3600, **shared)
    fleet.wait_for("began", slot=1)
    # By its own reckoning this one has no time left, while the other has an hour.
    hasty = fleet.start("hasty", {"reserved": 3600}, timeout=3600, **shared)
    fleet.wait_for("opened", 2)
    fleet.gate.unlink()
    fleet.finish(slow)
    fleet.finish(hasty)
    assert [event["n"] for event in fleet.events("finalised")] == [len(fleet.events("evaluated"))]


def test_different_data_is_turned_away_but_may_have_its_own_study(shared):
    join(n_trials=2, **shared)
    other = ToyJob({"data": "xyz"})
    with pytest.raises(CsoptError, match=r"data \(was abc, is now xyz\).*search.study") as caught:
        join(other, n_trials=4, **shared)
    assert "hunter2" not in str(caught.value)
    assert len(join(other, n_trials=1, **shared | {"study": uuid.uuid4().hex}).records) == 1


@pytest.mark.parametrize(
    "fault", [(PASSWORD, "hunter2"), ("/postgres", "/missing")], ids=["password", "database"]
)
def test_a_refused_connection_never_shows_the_password(postgres, fault):
    url = fault[1].join(postgres.url.rsplit(fault[0], 1))
    with pytest.raises(CsoptError, match=r"Cannot open search\.storage") as caught:
        join(n_trials=1, storage=url)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))
