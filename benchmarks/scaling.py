"""How a search scales with its workers.

    python benchmarks/scaling.py rate [--postgres URL] [--server URL]
    python benchmarks/scaling.py speedup [--same-trials] dataset=german search.n_trials=80

`rate` counts trials a second when each only sleeps, so that storage and tracking set the limit.
`speedup` times a real `csopt run` with one worker and with two. The two searches take different
paths, whose trials differ in cost; `--same-trials` has both repeat XGBoost's defaults instead.
"""

import argparse
import json
import multiprocessing
import resource
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from dataclasses import dataclass, replace
from pathlib import Path

from csopt._base.records import Candidate, Scores
from csopt._base.spec import SearchSpec, TrackingSpec
from csopt._learners.xgboost import XGBoost
from csopt._search.study.engine import run_study
from csopt._search.study.job import Outcome, Proposal
from csopt._tracking.opening import open_tracker, prepare
from csopt._tracking.tracker import Tracker
from csopt.protocols import Float

WORKERS = (1, 2, 4, 8, 16)
SLEEP_SECONDS = 0.1
N_PARAMS = 8


class SleepingJob:
    """Has as many params and scores as a real trial."""

    def __init__(self):
        # Unpicklable, so it stays in threads: sleeping needs no child process.
        self._never = threading.Event()

    def identity(self):
        return {}

    searched = identity

    def adopt(self, searched):
        return []

    def propose(self, suggest, slot, history):
        params = {f"x{i}": suggest(f"sleep.x{i}", Float(0, 1)) for i in range(N_PARAMS)}
        return Proposal(Candidate("sleep", "none", params))

    def evaluate(self, proposal, limits):
        self._never.wait(SLEEP_SECONDS)
        value = sum(proposal.candidate.params.values())
        return Outcome(Scores(value, [value] * 5, [value] * 5, {"cv_cost": value}, [value] * 30))

    def reserve(self, history):
        return 0.0


@dataclass(frozen=True)
class Setting:
    name: str
    storage: str | None = None
    tracking: str | None = None
    commands: bool = False
    """Each worker is a process with a folder of its own, as on separate machines."""


def work(search, tracking, folder):
    """Run one command's share; return the study's size and when the share began and ended."""
    tracker, began = Tracker(), 0.0

    def opened(study_id, earlier):
        nonlocal tracker, began
        spec = TrackingSpec(enabled=bool(tracking), uri=tracking, models="none")
        tracker = open_tracker(
            spec, study_id=study_id, name="scaling", params={}, tags={}, warn=print
        )
        began = time.time()

    result = run_study(
        SleepingJob(),
        search,
        seed=0,
        folder=folder,
        on_open=opened,
        on_trial=lambda record, payload: tracker.log_trial(record, None),
    )
    tracker.close()  # A trial counts once MLflow has it too.
    return len(result.records), began, time.time()


def trials_a_second(setting, workers, folder):
    search = SearchSpec(
        n_trials=min(10 * workers, 64), storage=setting.storage, study=uuid.uuid4().hex
    )
    if setting.commands:
        shares = [(search, setting.tracking, folder / str(n)) for n in range(workers)]
        with multiprocessing.get_context("fork").Pool(workers) as pool:
            sizes, starts, ends = zip(*pool.starmap(work, shares, chunksize=1), strict=True)
        return max(sizes) / (max(ends) - min(starts))
    size, start, end = work(replace(search, n_jobs=workers), setting.tracking, folder)
    return size / (end - start)


def rate(arguments, folder):
    settings = [Setting("Journal"), Setting("SQLite", f"sqlite:///{folder}/study.db")]
    if arguments.postgres:
        settings.append(Setting("PostgreSQL", arguments.postgres))
        settings.append(Setting("PostgreSQL, a command each", arguments.postgres, commands=True))
    settings.append(Setting("Journal, local MLflow", tracking=f"sqlite:///{folder}/mlflow.db"))
    if arguments.server:
        settings.append(Setting("Journal, MLflow server", tracking=arguments.server))
    print("| Workers | " + " | ".join(map(str, WORKERS)) + " |")
    print("| --- |" + " ---: |" * len(WORKERS))
    print("| No overhead | " + " | ".join(f"{n / SLEEP_SECONDS:.0f}" for n in WORKERS) + " |")
    for setting in settings:
        prepare(TrackingSpec(enabled=bool(setting.tracking), uri=setting.tracking))
        rates = [trials_a_second(setting, n, folder / uuid.uuid4().hex) for n in WORKERS]
        print(f"| {setting.name} | " + " | ".join(f"{r:.1f}" for r in rates) + " |", flush=True)


def speedup(arguments, folder):
    print("| Workers | Trials | Search (s) | Command (s) | CPU (s) |\n| --- |" + " ---: |" * 4)
    timings, overrides = [], arguments.overrides
    if arguments.same_trials:
        fixed = [f"backend.{param}={XGBoost.defaults[param]}" for param in XGBoost.space]
        overrides += ["backend=xgboost", "loss=cross_entropy", "search.prune=false", *fixed]
    for workers in (1, 2):
        output = folder / str(workers)
        command = [sys.executable, "-m", "csopt", "run", f"tracking.uri=sqlite:///{folder}/runs.db"]
        command += [*overrides, f"search.n_jobs={workers}", f"output={output}"]
        began, before = time.monotonic(), cpu_seconds()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        whole, cpu = time.monotonic() - began, cpu_seconds() - before
        search = json.loads((output / "result.json").read_text())["search"]
        timings.append((search["seconds"], whole))
        cells = [f"{seconds:.1f}" for seconds in (*timings[-1], cpu)]
        print(f"| {workers} | {search['n_trials']} | " + " | ".join(cells) + " |", flush=True)
    (search_1, whole_1), (search_2, whole_2) = timings
    print(f"| Speed-up | | {search_1 / search_2:.2f} | {whole_1 / whole_2:.2f} | |")


def cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    measures = parser.add_subparsers(required=True)
    rates = measures.add_parser("rate")
    rates.add_argument("--postgres", help="a database URL; each cell adds a study to it")
    rates.add_argument("--server", help="the URL of an MLflow server")
    rates.set_defaults(measure=rate)
    speedups = measures.add_parser("speedup")
    speedups.add_argument("overrides", nargs="+", help="as for csopt run")
    speedups.add_argument("--same-trials", action="store_true")
    speedups.set_defaults(measure=speedup)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        arguments.measure(arguments, Path(folder))


if __name__ == "__main__":
    main()
