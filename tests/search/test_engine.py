import json
import math
import threading
from dataclasses import dataclass, replace

import numpy as np
import optuna
import pytest
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend
from threadpoolctl import threadpool_info
from toy_job import ToyJob

from csopt._base.errors import CsoptError, RunError
from csopt._base.records import Candidate, Scores
from csopt._base.spec import SearchSpec
from csopt._search.study.coordinator import MOST_FAILURES_IN_A_ROW
from csopt._search.study.engine import run_study
from csopt._search.study.job import Outcome, Proposal
from csopt._search.study.sampler import param_importances
from csopt.protocols import Choice


def search(job=None, folder=None, seed=0, on_trial=None, on_open=None, **settings):
    spec = SearchSpec(**settings)
    job = job or ToyJob()
    return run_study(job, spec, seed=seed, folder=folder, on_trial=on_trial, on_open=on_open)


def candidates(result):
    return [record.candidate for record in result.records]


@dataclass
class Scripted(ToyJob):
    """Leaves to `script(slot)` how a trial ends; None is the usual way."""

    script: object = None

    def evaluate(self, proposal, limits):
        return self.script(proposal.candidate.params["slot"]) or super().evaluate(proposal, limits)


def raising(error, when=lambda slot: True):
    def script(slot):
        if when(slot):
            raise error

    return Scripted(script=script)


@pytest.fixture(scope="module")
def long_search():
    return search(n_trials=80)


def test_a_search_learns(long_search):
    late = [record.candidate for record in long_search.records[40:]]
    bowls = [candidate.params for candidate in late if candidate.backend == "bowl"]
    assert len(bowls) > 25
    assert np.median([abs(params["x"] - 1) for params in bowls]) < 1  # 2.5 at random
    assert np.median([params["R"] for params in bowls]) < 2  # 4.2 at random


def test_presets_are_exact_and_stored_like_any_param(long_search):
    assert long_search.records[0].candidate.backend_params == {"x": 4.0, "R": 8.0}
    assert long_search.study.trials[0].params == {"backend": "bowl", "bowl.x": 4, "bowl.R - 1": 7}


def test_importances_use_plain_names(long_search):
    shares = param_importances(long_search.study)
    assert {"bowl.x", "bowl.R"} <= set(shares)
    assert sum(shares.values()) == pytest.approx(1)
    assert param_importances(search(n_trials=1).study) == {}


def test_a_seed_repeats_exactly_and_silently(long_search, capfd):
    assert candidates(search(n_trials=15)) == candidates(long_search)[:15]
    assert candidates(search(n_trials=15, seed=1)) != candidates(long_search)[:15]
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("sqlite", [False, True])
def test_raising_n_trials_continues_as_if_never_stopped(tmp_path, long_search, sqlite):
    opened, reported = [], []
    settings = {
        "folder": tmp_path,
        "storage": f"sqlite:///{tmp_path}/new/study.db" if sqlite else None,
        "on_open": lambda study_id, earlier: opened.append((study_id, earlier)),
        "on_trial": lambda record, payload: reported.append(record.number),
    }
    first = search(n_trials=9, **settings)
    second = search(n_trials=16, **settings)
    fewer = search(n_trials=3, **settings)
    assert candidates(second) == candidates(fewer) == candidates(long_search)[:16]
    assert reported == list(range(16))
    assert opened[1] == (opened[0][0], first.records)


def test_the_journal_is_an_ordinary_optuna_study(tmp_path):
    result = search(folder=tmp_path, n_trials=4)
    journal = JournalFileBackend(str(tmp_path / "study" / "journal.log"))
    study = optuna.load_study(study_name="csopt", storage=JournalStorage(journal))
    assert [trial.value for trial in study.trials] == [r.scores.value for r in result.records]


def test_numpy_values_and_odd_options_survive_a_resume(tmp_path):
    options = ((8, 4), (16,), 1, True, None)

    class Odd(ToyJob):
        def propose(self, suggest, slot, history):
            return Proposal(Candidate("odd", "none", {"v": suggest("odd.v", Choice(options))}))

        def evaluate(self, proposal, limits):
            return Outcome(Scores(np.float32(0.5), [math.inf], settled={"n": np.int64(3)}))

    drawn = [c.params["v"] for c in candidates(search(Odd(), tmp_path, n_trials=30))]
    assert set(map(repr, drawn)) == set(map(repr, options))
    assert search(Odd(), tmp_path, n_trials=31).records[0].scores.settled == {"n": 3}


def test_a_changed_identity_is_refused_by_name(tmp_path):
    fixed = {"data": "abc", "costs": [[0, 1], [5, 0]], "search space": {"a": 1, "b": (1, 2)}}
    search(ToyJob(fixed), tmp_path, n_trials=2)
    changed = fixed | {"costs": [[0, 1], [9, 0]], "search space": {"a": 2, "b": (1, 2)}}
    with pytest.raises(CsoptError, match=r"costs \(was .*search space \(a was 1, is now 2\)") as e:
        search(ToyJob(changed), tmp_path, n_trials=4)
    assert "abc" not in str(e.value)
    assert len(search(ToyJob(fixed), tmp_path, n_trials=2).records) == 2


def test_a_newer_or_damaged_study_is_refused(tmp_path):
    search(folder=tmp_path, n_trials=2)
    journal = tmp_path / "study" / "journal.log"
    text = journal.read_text()
    journal.write_text(text.replace('"format_version":2', '"format_version":99'))
    with pytest.raises(CsoptError, match="Upgrade csopt"):
        search(folder=tmp_path, n_trials=3)
    journal.write_text("junk" + text)
    with pytest.raises(CsoptError, match="damaged"):
        search(folder=tmp_path, n_trials=3)


def test_a_journal_cut_anywhere_resumes_to_the_same_trials(tmp_path):
    whole = search(folder=tmp_path / "whole", n_trials=3)
    text = (tmp_path / "whole" / "study" / "journal.log").read_bytes()
    ends = [place + 1 for place, byte in enumerate(text) if byte == ord("\n")]
    for cut in [0, *ends, *(end - 1 for end in ends), *(end - 30 for end in ends)]:
        journal = tmp_path / str(cut) / "study" / "journal.log"
        journal.parent.mkdir(parents=True)
        journal.write_bytes(text[:cut])
        assert candidates(search(folder=journal.parents[1], n_trials=3)) == candidates(whole)
        assert all(json.loads(line) for line in journal.read_text().splitlines())


def test_failed_and_pruned_trials_count_and_keep_their_reason():
    def script(slot):
        if slot == 1:
            raise MemoryError("too big")
        return {2: Outcome(Scores(math.nan)), 3: Outcome(Scores(9.0), "hopeless")}.get(slot)

    result = search(Scripted(script=script), n_trials=5)
    assert [(record.state, record.reason) for record in result.records] == [
        ("complete", None),
        ("failed", "MemoryError: too big"),
        ("failed", "FloatingPointError: The trial's score is nan."),
        ("pruned", "hopeless"),
        ("complete", None),
    ]
    assert [trial.state.name for trial in result.study.trials][2:4] == ["FAIL", "PRUNED"]


@pytest.mark.parametrize(
    ("error", "raised", "message"),
    [
        (ZeroDivisionError("oops"), RunError, "All 3 trials failed. ZeroDivisionError: oops"),
        (CsoptError("Mend the costs."), CsoptError, "^Mend the costs.$"),
    ],
)
def test_when_all_fail_the_cause_is_raised_again_on_resume(tmp_path, error, raised, message):
    for job in (raising(error), ToyJob()):
        with pytest.raises(raised, match=message):
            search(job, tmp_path, n_trials=3)


def test_endless_failure_ends_a_timed_search_early():
    with pytest.raises(RunError, match=f"All {MOST_FAILURES_IN_A_ROW} trials failed"):
        search(raising(ValueError()), timeout=3600)


def test_bad_input_found_by_propose_propagates_and_adds_no_trial(tmp_path):
    class Refusing(ToyJob):
        def propose(self, suggest, slot, history):
            raise CsoptError("No such param.")

    with pytest.raises(CsoptError, match="No such param"):
        search(Refusing(), tmp_path, n_trials=3)
    assert len(search(folder=tmp_path, n_trials=1).study.trials) == 1


def test_a_spent_timeout_is_not_searched_again_until_it_is_raised(tmp_path):
    limits = []
    first = search(
        ToyJob(sleep=0.01, reserved=3599.7),
        tmp_path,
        timeout=3600,
        on_trial=lambda record, payload: limits.append(payload["limits"]),
    )
    assert [limit.must_finish for limit in limits] == [True] + [False] * (len(limits) - 1)
    assert all(limit.seconds <= 0.3 for limit in limits[1:])
    again = search(ToyJob(), tmp_path, timeout=3600)
    assert (again.records, again.seconds) == (first.records, first.seconds)
    more = search(ToyJob(), tmp_path, timeout=7200, n_trials=len(first.records) + 2)
    assert len(more.records) == len(first.records) + 2


def test_the_shortest_timeout_still_gives_a_complete_trial():
    result = search(raising(ValueError(), lambda slot: slot < 2), timeout=1e-9)
    assert [record.state for record in result.records] == ["failed", "failed", "complete"]


def test_an_interrupted_trial_is_run_again_under_its_number(tmp_path, long_search):
    with pytest.raises(KeyboardInterrupt):
        search(raising(KeyboardInterrupt()), tmp_path, n_trials=9)
    stopped = search(raising(KeyboardInterrupt(), lambda slot: slot == 6), tmp_path, n_trials=9)
    assert stopped.interrupted
    assert len(stopped.records) == 6
    with stopped.finalising() as elsewhere:
        assert elsewhere is None
    assert candidates(search(folder=tmp_path, n_trials=9)) == candidates(long_search)[:9]


def test_workers_run_side_by_side_on_one_thread_each():
    meeting, pools = threading.Barrier(3, timeout=240), set()

    def script(slot):
        pools.update(pool["num_threads"] for pool in threadpool_info())
        if slot < 3:
            meeting.wait()

    threads = set()
    result = search(
        Scripted(script=script),
        n_trials=20,
        n_jobs=3,
        on_trial=lambda record, payload: threads.add(threading.current_thread()),
    )
    assert [(r.number, r.state) for r in result.records] == [(n, "complete") for n in range(20)]
    assert pools == {1}
    assert threads == {threading.current_thread()}


def test_only_the_finalising_folder_finalises_again(tmp_path):
    def elsewhere(folder, n_trials):
        storage = f"sqlite:///{tmp_path}/study.db"
        with search(None, tmp_path / folder, n_trials=n_trials, storage=storage).finalising() as it:
            return it

    assert elsewhere("a", 2) is None
    assert str(tmp_path / "a") in elsewhere("b", 2)
    assert elsewhere("a", 2) is None
    assert elsewhere("b", 3) is None


@pytest.mark.parametrize(
    "settings",
    [
        {"n_trials": 0},
        {"n_trials": 2.5},
        {"timeout": -1},
        {"timeout": math.nan},
        {"n_jobs": 0},
        {"study": ""},
        {"storage": "study.db"},
        {"storage": "sqlite://"},
        {"storage": "host=127.0.0.1 password=hunter2"},
        {"storage": "mysql://me:hunter2@127.0.0.1/db"},
        {"storage": "postgresql://me:a@hunter2@127.0.0.1/db"},
    ],
    ids=str,
)
def test_bad_settings_are_named(settings):
    with pytest.raises(CsoptError, match=f"search.{next(iter(settings))}") as caught:
        run_study(ToyJob(), replace(SearchSpec(n_trials=1), **settings), seed=0)
    assert "hunter2" not in str(caught.value)
