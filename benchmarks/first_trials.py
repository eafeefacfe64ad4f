"""Which first trials make the best blend, judged on each data set left out in turn.

    python benchmarks/first_trials.py DATA_DIR STORE [--tasks NAME ...]

Every setting of `POOL` is cross-validated on every set, and kept in the folder STORE; the command
resumes. Then, for each set, settings are chosen greedily on all the other sets, until they take
as long as a list that was written without measuring. Both lists are blended, and scored on the
set's test rows. The Bregman loss branches off these fits at little cost, so it is left out.
"""

import argparse
import os
import pickle
import time
from dataclasses import replace
from functools import cache
from pathlib import Path

os.environ.update({f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")})

import business_tables
import numpy as np
import tasks
from compare import _with_cost_columns, task_overrides

from csopt._base.math.calibration import Calibrator
from csopt._base.math.smoothing import smoothed_cost
from csopt._base.math.stacking import fit_shares, pool
from csopt._base.notes import Notes
from csopt._base.records import Candidate
from csopt._cli.compose import Composer
from csopt._cli.overrides import Override
from csopt._features.view import ColumnView
from csopt._runs.runner import prepared
from csopt._search.search import Search
from csopt._search.study.job import Proposal, TrialLimits

MOST_TRAIN_ROWS, MOST_TEST_ROWS = 4_000, 5_000
# By name: the backend, which of its starts, the features, and what differs from that start.
UNMEASURED = {
    "linear plain": ("linear", 0, "plain", {}),
    "xgboost": ("xgboost", 0, "generated", {}),
    "network": ("network", 0, "generated", {}),
    "linear": ("linear", 0, "generated", {}),
    "forest": ("forest", 0, "generated", {}),
    "linear, strong penalty": ("linear", 1, "generated", {}),
    "xgboost, second": ("xgboost", 1, "generated", {}),
    "xgboost plain": ("xgboost", 0, "plain", {}),
}
POOL = UNMEASURED | {
    "network plain": ("network", 0, "plain", {}),
    "network plain, second": ("network", 1, "plain", {}),
    "network plain, wide": ("network", 0, "plain", {"width": 128, "l2": 0.3, "learning_rate": 2.0}),
    "forest plain": ("forest", 0, "plain", {}),
    "forest plain, second": ("forest", 1, "plain", {}),
    "xgboost plain, second": ("xgboost", 1, "plain", {}),
    "xgboost, stumps": ("xgboost", 0, "generated", {"max_depth": 1, "learning_rate": 0.3}),
    "xgboost plain, all columns": (
        *("xgboost", 0, "plain"),
        {"max_depth": 6, "colsample_bynode": 1.0, "min_child_weight": 0.05, "reg_lambda": 0.3},
    ),
    "linear plain, strong penalty": ("linear", 0, "plain", {"l2": 50.0}),
    "linear plain, weak penalty": ("linear", 2, "plain", {}),
}
RARE_CLASS = ["abalone10", "yeast_me2", "wine_red4"]
SETS = [*tasks.COST_TASKS, *RARE_CLASS, *business_tables.TABLES]


def split_of(name: str, data_dir: Path) -> tasks.Split:
    if name in business_tables.TABLES:
        whole = business_tables.load(name, data_dir / "business", seed=7)
    else:
        whole = tasks.load(name, data_dir, seed=7)
    train, test, miss = slice(MOST_TRAIN_ROWS), slice(MOST_TEST_ROWS), np.array([[0, 1.0], [9, 0]])
    sides = ((whole.train_costs, train), (whole.test_costs, test))
    costs = (miss if x is None else x[rows] if x.ndim == 3 else x for x, rows in sides)
    labels = whole.train_labels[train], whole.test_labels[test]
    return tasks.Split(whole.train[train], whole.test[test], *labels, *costs)


def measure(split: tasks.Split) -> dict:
    """Each setting's probabilities out of fold and on the test rows, and its seconds."""
    keys = ["dataset.target=target", "dataset.test_size=0", "dataset.time=none", "search.folds=3"]
    keys += ["search.repeats=1", "search.n_jobs=1", *task_overrides(split.train_costs)]
    spec = Composer(has_frame=True).plan([Override.parse(key) for key in keys]).spec
    train = _with_cost_columns(split.train, split.train_costs).assign(target=split.train_labels)
    data, goal, plan = prepared(spec, train, None)
    schema = data.train.schema
    search = Search(data.train.rows, goal, replace(plan, view=ColumnView.of(schema)))
    test = schema.apply(_with_cost_columns(split.test, split.test_costs), Notes())
    found = {}
    for name, (backend, start, features, changes) in POOL.items():
        params = plan.abilities(backend).starts(search.job.problem)[start] | changes
        candidate = Candidate(backend, "cross_entropy", params, {}, features)
        for fold in range(len(search.folds)):
            search.folds.encoded(candidate, fold)
        started = time.process_time()
        trial = search.job.evaluate(Proposal(candidate, planned=True), TrialLimits()).payload
        seconds = time.process_time() - started
        found[name] = trial.proba, trial.component.proba(test), seconds
    return {"labels": search.folds.labels, "test": (split.test_labels, split.test_costs)} | found


def compare(stored: dict[str, dict], n_kept: int) -> None:
    @cache
    def costs(name: str, settings: frozenset[str]) -> tuple[float, float]:
        """The blend's smoothed and its plain cost on the test rows."""
        own, (labels, prices) = stored[name], stored[name]["test"]
        held, tested, _ = zip(*(own[each] for each in sorted(settings)), strict=True)
        shares = fit_shares(held, own["labels"], None)
        calibrator = Calibrator.fit(pool(held, shares), own["labels"], trusted=True)
        proba = calibrator.proba(pool(tested, shares))
        paid = tasks.paid(labels, tasks.cheapest(proba, prices), prices).mean()
        return smoothed_cost(proba, labels, prices, None), paid

    def seconds(names: list[str], settings: frozenset[str]) -> float:
        return sum(stored[name][each][2] for name in names for each in settings)

    def chosen(names: list[str]) -> list[str]:
        """The kept settings, and then each time the setting that helps most and still fits in."""
        found, budget = list(UNMEASURED)[:n_kept], seconds(names, frozenset(UNMEASURED))
        while True:
            grown = {each: frozenset([*found, each]) for each in POOL if each not in found}
            means = {
                each: np.mean([np.log(costs(name, settings)[0]) for name in names])
                for each, settings in grown.items()
                if seconds(names, settings) <= budget
            }
            if not means or len(found) == len(UNMEASURED):
                return found
            found.append(min(means, key=means.get))

    ratios = {}
    for name in stored:
        others = frozenset(chosen([other for other in stored if other != name]))
        ratios[name] = np.divide(costs(name, others), costs(name, frozenset(UNMEASURED)))
        print(f"| {name} | {ratios[name][0]:.3f} | {ratios[name][1]:.3f} |", flush=True)
    logs = np.log(list(ratios.values()))
    print(f"Smoothed and plain cost over the unmeasured list: {np.exp(logs.mean(axis=0)).round(3)}")
    print(
        f"Medians: {np.exp(np.median(logs, axis=0)).round(3)}. Sets won: {(logs < 0).sum(axis=0)}"
    )
    print("Chosen on all the sets:", "; ".join(chosen(list(stored))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data_dir", type=Path, help="the clean sets, with the others in business/")
    parser.add_argument("store", type=Path)
    parser.add_argument("--tasks", nargs="+", choices=SETS, help="only measure these")
    parser.add_argument("--keep", type=int, default=5, help="of the first trials (default 5)")
    args = parser.parse_args()
    args.store.mkdir(exist_ok=True)
    for name in args.tasks or SETS:
        if not (file := args.store / f"{name}.pickle").exists():
            file.write_bytes(pickle.dumps(measure(split_of(name, args.data_dir))))
    if not args.tasks:
        compare(
            {x: pickle.loads((args.store / f"{x}.pickle").read_bytes()) for x in SETS}, args.keep
        )


if __name__ == "__main__":
    main()
