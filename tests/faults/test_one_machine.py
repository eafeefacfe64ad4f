"""The engine in real processes that are killed, interrupted and starved of disk."""

import os
import resource
import signal
from pathlib import Path

import psutil
import pytest
from joblib import cpu_count
from toy_fleet import wait_until
from toy_job import ToyJob

from csopt._base.spec import SearchSpec
from csopt._search.study import coordinator
from csopt._search.study.engine import run_study
from csopt._search.study.processes import pack

pytestmark = pytest.mark.slow

needs_two_cores = pytest.mark.skipif(cpu_count() < 2, reason="needs two cores")


def resume(fleet, n_trials):
    job = ToyJob(**fleet.job())
    return run_study(job, SearchSpec(n_trials=n_trials), seed=0, folder=fleet.folder / "run")


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_kill_loses_only_the_trials_in_flight(fleet):
    process = fleet.start("run", {"hold_from": 5}, n_trials=9, n_jobs=2)
    fleet.wait_for("began", 7)
    process.kill()
    process.wait()
    result = resume(fleet, 9)
    assert [trial.state.name for trial in result.study.trials] == ["COMPLETE"] * 9
    assert fleet.slots("evaluated") == list(range(9))


def test_a_trial_that_keeps_killing_its_process_is_given_up(fleet, monkeypatch):
    process = fleet.start("run", {"hold_from": 1}, n_trials=3)
    fleet.wait_for("began", slot=1)
    process.kill()
    process.wait()
    monkeypatch.setattr(coordinator, "MOST_DEATHS", 1)
    records = resume(fleet, 3).records
    assert [record.state for record in records] == ["complete", "failed", "complete"]
    assert "died" in records[1].reason


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_abandons_running_trials_and_keeps_the_rest(fleet, n_jobs):
    process = fleet.start("run", {"hold_from": 3}, n_trials=9, n_jobs=n_jobs)
    fleet.wait_for("began", 3 + n_jobs)
    process.send_signal(signal.SIGINT)
    assert fleet.finish(process) == ""
    assert fleet.events("finalised", n=3, interrupted=True)


def test_two_commands_on_one_folder_share_the_trials(fleet):
    both = [fleet.start("run", {"hold_from": 0}, n_trials=12) for _ in range(2)]
    fleet.wait_for("began", 2)
    fleet.gate.unlink()
    for process in both:
        fleet.finish(process)
    assert fleet.slots("evaluated") == fleet.slots("reported") == list(range(12))
    assert len(fleet.events("finalised")) == 1


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_full_disk_is_named_and_harms_no_trial(fleet):
    process = fleet.start("run", {"hold_from": 4}, n_trials=9)
    fleet.wait_for("began", slot=4)
    room = (fleet.folder / "run" / "study" / "journal.log").stat().st_size + 100
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (room, room))
    fleet.gate.unlink()
    errors = fleet.finish(process, code=2)
    assert errors.startswith("Cannot write")
    assert len(resume(fleet, 9).records) == 9
    assert fleet.slots("evaluated") == sorted([*range(9), 4])


@needs_two_cores
def test_children_take_over_survive_a_crash_and_end_with_their_parent(fleet):
    def children():
        return {event["pid"] for event in fleet.events("began")} - {parent.pid}

    parent = fleet.start("run", {"sleep": 0.2}, timeout=3600, n_jobs=2)
    wait_until(lambda: len(children()) == 1)  # The other worker stays a thread.
    os.kill(min(children()), signal.SIGKILL)
    wait_until(lambda: len(children()) == 2)
    begun = fleet.slots("began")
    wait_until(lambda: set(begun) <= set(fleet.slots("reported")))
    assert set(begun) <= set(fleet.slots("evaluated"))
    assert len(fleet.events("unpickled")) == 2
    parent.kill()
    wait_until(lambda: all(map(has_ended, children())))


@needs_two_cores
def test_ctrl_c_at_a_terminal_stops_the_children_silently(fleet):
    parent = fleet.start("run", {"sleep": 0.2}, timeout=3600, n_jobs=2)
    wait_until(lambda: {event["pid"] for event in fleet.events("evaluated")} - {parent.pid})
    children = psutil.Process(parent.pid).children()
    for process in [*children, parent]:
        process.send_signal(signal.SIGINT)
    assert fleet.finish(parent) == ""
    wait_until(lambda: all(has_ended(child.pid) for child in children))


def test_large_or_unpicklable_jobs_are_never_copied_to_children():
    assert pack(ToyJob())
    assert pack(ToyJob({"data": bytes(2**23)})) is None
    with Path(__file__).open("rb") as unpicklable:
        assert pack(ToyJob({"data": unpicklable})) is None
