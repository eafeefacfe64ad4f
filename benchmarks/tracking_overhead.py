"""What a trial that does no work costs in csopt, and in a plain Optuna and MLflow loop.

    python benchmarks/tracking_overhead.py [--trials 40] [--rounds 3] [--server URL]

Both sides draw the same params with TPE and log the same things: params, tags, scores, five fold
scores, a learning curve, the best value so far and a model file. Rounds alternate, and the time
includes waiting for csopt's background thread. Importing MLflow and creating its store are left
out on both sides. With --server, the server's own CPU time shows only in the wall time.
"""

import argparse
import os
import statistics
import tempfile
import time
from pathlib import Path

os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")

import mlflow
import optuna

from csopt._base.records import Candidate, Scores
from csopt._base.spec import SearchSpec, TrackingSpec
from csopt._search.study.engine import run_study
from csopt._search.study.job import Outcome, Proposal
from csopt._tracking.opening import open_tracker, prepare
from csopt.protocols import Float

PARAMS = ["R", "learning_rate", "half_life", "alpha", "subsample", "ramp"]
MODEL = os.urandom(20_000)


def scores_of(params, curve_points):
    value = sum((one - 0.3) ** 2 for one in params.values())
    return Scores(
        value=value,
        steps=[value] * 5,
        fold_scores=[value + fold / 100 for fold in range(5)],
        metrics={"cv_cost": value, "cv_log_loss": 2 * value},
        curve=[value + 1 / (1 + step) for step in range(curve_points)],
    )


class IdleJob:
    def __init__(self, curve_points):
        self.curve_points = curve_points

    def identity(self):
        return {}

    def searched(self):
        return {}

    def adopt(self, searched):
        return []

    def propose(self, suggest, slot, history):
        params = {name: suggest(name, Float(0.0, 1.0)) for name in PARAMS}
        return Proposal(Candidate("linear", "bregman", params))

    def evaluate(self, proposal, limits):
        return Outcome(scores_of(proposal.candidate.params, self.curve_points))

    def reserve(self, history):
        return 0.0


def with_csopt(folder, uri, options, enabled=True):
    spec, trackers = TrackingSpec(enabled, uri), []

    def refuse(warning):
        raise RuntimeError(warning)

    def on_open(study_id, earlier):
        described = {"name": "overhead", "params": {}, "tags": {}}
        trackers.append(open_tracker(spec, study_id=study_id, warn=refuse, **described))

    def on_trial(record, payload):
        model = folder / f"{record.number}.csopt"
        model.write_bytes(MODEL)
        trackers[0].log_trial(record, model)

    job, search = IdleJob(options.curve_points), SearchSpec(n_trials=options.trials)
    run_study(job, search, seed=0, folder=folder, on_open=on_open, on_trial=on_trial)
    trackers[0].finish({}, [])


def without_tracking(folder, uri, options):
    with_csopt(folder, uri, options, enabled=False)


def plain_loop(folder, uri, options):
    def objective(trial):
        params = {name: trial.suggest_float(name, 0, 1) for name in PARAMS}
        scores = scores_of(params, options.curve_points)
        tags = {"trial": trial.number, "state": "complete"}
        with mlflow.start_run(run_name=f"trial {trial.number}", nested=True, tags=tags):
            mlflow.log_params(params | {"backend": "linear", "loss": "bregman"})
            mlflow.log_metrics(scores.metrics | {"objective": scores.value, "seconds": 0})
            for key, values in {"fold": scores.fold_scores, "curve": scores.curve}.items():
                for step, value in enumerate(values):
                    mlflow.log_metric(key, value, step)
            (folder / "model.csopt").write_bytes(MODEL)
            mlflow.log_artifact(folder / "model.csopt")
        return scores.value

    def log_best(study, trial):
        mlflow.log_metric("best", study.best_value, trial.number)

    mlflow.set_tracking_uri(uri)
    mlflow.set_experiment("csopt")
    sampler = optuna.samplers.TPESampler(seed=0)
    study = optuna.create_study(storage=f"sqlite:///{folder}/study.db", sampler=sampler)
    with mlflow.start_run():
        study.optimize(objective, options.trials, callbacks=[log_best])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=40)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--curve-points", type=int, default=20)
    parser.add_argument("--server", help="a tracking server to use instead of a local store")
    options = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sides = {
        "csopt": with_csopt,
        "csopt, tracking off": without_tracking,
        "Optuna on SQLite, fluent MLflow": plain_loop,
    }
    times = {name: [] for name in sides}
    with tempfile.TemporaryDirectory() as scratch:
        uri = options.server or f"sqlite:///{scratch}/mlflow.db"
        prepare(TrackingSpec(uri=uri))
        warm_up = argparse.Namespace(trials=2, curve_points=1)
        for settings in [warm_up, *[options] * options.rounds]:
            for name, side in sides.items():
                folder = Path(tempfile.mkdtemp(dir=scratch))
                wall, cpu = time.perf_counter(), time.process_time()
                side(folder, uri, settings)
                times[name].append((time.perf_counter() - wall, time.process_time() - cpu))
    medians = {
        name: [
            1000 * statistics.median(kind) / options.trials
            for kind in zip(*rounds[1:], strict=True)
        ]
        for name, rounds in times.items()
    }
    *_, (plain_wall, plain_cpu) = medians.values()
    print(f"{'ms a trial':<32}{'wall':>8}{'ratio':>7}{'CPU':>8}{'ratio':>7}")
    for name, (wall, cpu) in medians.items():
        print(f"{name:<32}{wall:8.1f}{wall / plain_wall:7.2f}{cpu:8.1f}{cpu / plain_cpu:7.2f}")


if __name__ == "__main__":
    main()
