"""Run a job's trials as an Optuna study: here, side by side, or with other machines."""

import math
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, field
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import optuna
from joblib import cpu_count
from threadpoolctl import threadpool_limits

from csopt._base.errors import CsoptError, RunError
from csopt._base.files import write_text
from csopt._base.machine import cores
from csopt._base.records import TrialRecord
from csopt._base.spec import SearchSpec
from csopt._search.study.coordinator import Budget, Coordinator
from csopt._search.study.interrupts import Interrupts
from csopt._search.study.job import TRIALS_IN_FLIGHT, StudyJob
from csopt._search.study.processes import Processes, pack
from csopt._search.study.sampler import Sampler, quiet_optuna
from csopt._search.study.shared import SharedStudy
from csopt._search.study.storage import StudyStore, open_journal
from csopt._search.study.workers import Threads, Workers


@dataclass(frozen=True)
class StudyResult:
    study: optuna.Study
    records: list[TrialRecord]
    """Every ended trial, whoever ran it, in order of number."""
    seconds: float
    """Spent searching, over all invocations."""
    interrupted: bool
    _shared: SharedStudy = field(repr=False)
    _folder: Path | None = field(repr=False)

    @contextmanager
    def finalising(self) -> Iterator[str | None]:
        """Of the processes that share a study, let one build the final model.

        That one gets None. The others wait, take over if it dies or raises, and otherwise get a
        sentence that says where the result is.
        """
        shared, folder = self._shared, self._folder
        if folder is None:
            yield None
        elif self.interrupted:
            with closing(shared.store):
                others = any(shared.is_running(number) for number in shared.unended())
            yield "The search goes on in other workers, which will finalise it." if others else None
        else:
            with shared.finalising(str(folder.resolve()), _folder_key(folder)) as other:
                yield other and f"Another worker finalised this study; its result is in {other}."


def run_study(
    job: StudyJob,
    search: SearchSpec,
    *,
    seed: int,
    folder: Path | None = None,
    on_open: Callable[[str, list[TrialRecord]], None] | None = None,
    on_trial: Callable[[TrialRecord, Any], None] | None = None,
    started: float | None = None,
) -> StudyResult:
    """Run trials until the study has `search.n_trials`, or `search.timeout` is spent.

    `on_open` gets the study's id and its earlier records. `on_trial` gets each record of this
    process, and its payload, once the study holds it. The result has a complete trial; with
    none, the failures' cause is raised, or KeyboardInterrupt after Ctrl-C.
    """
    started = time.monotonic() if started is None else started
    check_search(search)
    interrupts = Interrupts()
    with quiet_optuna(), closing(_store(search, folder)) as store:
        shared = SharedStudy(store, search.study, lambda: interrupts.requested)
        key = "search.study=NAME" if search.storage else "output"
        shared.open(job, f"To start afresh, give another {key}.")
        budget = _budget(search, zero=started - shared.spent())
        with closing(_workers(job, search, shared.id)) as workers:
            if on_open:
                on_open(shared.id, shared.records())
            report = on_trial or (lambda record, payload: None)
            coordinator = Coordinator(
                job, shared, Sampler(seed), workers, budget, interrupts, report
            )
            with limited_threads(budget.n_threads), interrupts.deferred():
                try:
                    coordinator.run()
                finally:
                    shared.hand_back()
        shared.refresh()
        is_kept = bool(folder or search.storage)
        _require_a_winner(shared, interrupted=interrupts.requested, is_kept=is_kept)
        seconds = max(entry.clock for entry in shared.entries.values())
        study = shared.study()
    return StudyResult(study, shared.records(), seconds, interrupts.requested, shared, folder)


def check_search(search: SearchSpec) -> None:
    n_trials, timeout, n_jobs = search.n_trials, search.timeout, search.n_jobs
    if n_trials is not None and not (_is(n_trials, Integral) and n_trials >= 1):
        raise CsoptError(f"search.n_trials must be a whole number from 1; got {n_trials!r}.")
    if timeout is not None and not (_is(timeout, Real) and 0 < timeout < math.inf):
        raise CsoptError(f"search.timeout must be a number of seconds above 0; got {timeout!r}.")
    if n_jobs is not None and (not _is(n_jobs, Integral) or n_jobs == 0):
        raise CsoptError(f"search.n_jobs must be a number of cores, or -1 for all; got {n_jobs!r}.")
    if not (isinstance(search.study, str) and 0 < len(search.study) <= 500):
        raise CsoptError(
            f"search.study must be a name of 1 to 500 characters; got {search.study!r}."
        )


def _is(value: Any, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def _n_workers(search: SearchSpec) -> int:
    """Unless the user asks for more, as many as leave a search of a set length repeatable."""
    most = TRIALS_IN_FLIGHT if search.n_jobs is None else math.inf
    return int(min(cores(search.n_jobs), search.n_trials or math.inf, most))


def _budget(search: SearchSpec, zero: float) -> Budget:
    n_workers = _n_workers(search)
    n_threads = 1
    if n_workers < cores(search.n_jobs) and not search.scheduler:
        n_threads = max(min(cores(search.n_jobs), cpu_count()) // n_workers, 1)
    repeats = bool(search.n_trials) and n_workers <= TRIALS_IN_FLIGHT and not search.scheduler
    return Budget(search.n_trials or math.inf, search.timeout or math.inf, zero, n_threads, repeats)


def limited_threads(n_threads: int) -> AbstractContextManager[Any]:
    """BLAS keeps to one, since its sums differ in their last digits with the number of threads."""
    return threadpool_limits({"openmp": n_threads, "blas": 1})


def _store(search: SearchSpec, folder: Path | None) -> StudyStore:
    if search.storage is None:
        return open_journal(folder)
    from csopt._search.study.database import open_database

    return open_database(search.storage, search.study)


def _workers(job: StudyJob, search: SearchSpec, study_id: str) -> Workers:
    if search.scheduler is not None:
        from csopt._search.study.dask_workers import DaskWorkers

        return DaskWorkers(job, search.scheduler, study_id)
    count = _n_workers(search)
    if count == 1:
        return Workers(job)
    if cpu_count() > 1 and (packed := pack(job)):
        return Processes(job, count, packed, min(count, cpu_count()) - 1)
    return Threads(job, count)


def _require_a_winner(shared: SharedStudy, *, interrupted: bool, is_kept: bool) -> None:
    entries = list(shared.entries.values())
    if any(entry.record.state == "complete" for entry in entries):
        return
    if interrupted:
        raise KeyboardInterrupt
    cause, count = Counter(entry.record.reason for entry in entries).most_common(1)[0]
    if any(entry.bad_input for entry in entries if entry.record.reason == cause):
        raise CsoptError(cause)
    retry = "\nA resumed search does not repeat failed trials; raise search.n_trials for more."
    if len(entries) == 1:
        raise RunError(f"The only trial failed. {cause}{retry * is_kept}")
    share = "" if count == len(entries) else f", {count} of them for this reason"
    raise RunError(f"All {len(entries)} trials failed{share}. {cause}{retry * is_kept}")


def _folder_key(folder: Path) -> str:
    """Tells this run folder from those of other machines, wherever it is moved."""
    path = folder / "study" / "folder.id"
    if not path.is_file():
        write_text(path, uuid.uuid4().hex)
    return path.read_text(encoding="utf-8")
