"""Run csopt and its peers on the same splits, with the same time, on one thread.

    python benchmarks/compare.py DATA_DIR

Each result is appended to a CSV file as it arrives. The same command resumes, and
several processes may share a file. The table and chart are written at the end.
"""

from __future__ import annotations

import argparse
import csv
import fcntl
import itertools
import json
import os
import sys
import tempfile
import time
import traceback
from pathlib import Path
from typing import Any

# The numerical libraries read these once, when they load.
os.environ.update({f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")})
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"

import numpy as np
import pandas as pd
from peers import PEERS, NotApplicableError
from tasks import COST_COLUMNS, TASKS, Split, load, paid

RESULTS = Path(__file__).parent / "results" / "compare.csv"
KEY = ["task", "seed", "method", "budget"]
FIELDS = [
    *KEY,
    "status",
    "score",
    "standard_error",
    "wall_seconds",
    "cpu_seconds",
    "search_seconds",
]
VARIANTS = {
    "csopt": "",
    "csopt_ce": "loss=cross_entropy",
    "csopt_linear": "backend=linear",
    "csopt_linear_ce": "backend=linear loss=cross_entropy",
}
FMEASURE_VARIANTS = {
    "csopt_threshold": "strategy=threshold",
    "csopt_linear_cone": "backend=linear strategy=cone",
    "csopt_linear_ce_threshold": "backend=linear loss=cross_entropy strategy=threshold",
}
OVERRIDES = VARIANTS | FMEASURE_VARIANTS
METHODS = [*PEERS, *OVERRIDES]


def _with_cost_columns(frame: pd.DataFrame, costs: np.ndarray | None) -> pd.DataFrame:
    if costs is None or costs.ndim == 2:
        return frame
    return frame.join(pd.DataFrame(costs.reshape(-1, 4), columns=COST_COLUMNS))


def task_overrides(costs: np.ndarray | None) -> list[str]:
    """How csopt is told these costs, or F1 if there are none."""
    if costs is None:
        return ["task=fmeasure", "dataset.positive=1"]
    if costs.ndim == 2:
        return [f"costs.matrix={json.dumps(costs.tolist(), separators=(',', ':'))}"]
    return ["dataset.positive=1", *(f"costs.{c}=cost_{c}" for c in ("fn", "fp", "tp", "tn"))]


def tune_csopt(
    split: Split, seconds: float, seed: int, overrides: list[str]
) -> tuple[np.ndarray, dict[str, Any], Any]:
    """Tune on the training rows; return the saved model's decisions, the result and the trials.

    `{folder}` in an override stands for a temporary folder.
    """
    import csopt

    with tempfile.TemporaryDirectory() as folder:
        train = _with_cost_columns(split.train, split.train_costs)
        train.assign(target=split.train_labels).to_parquet(f"{folder}/train.parquet")
        result = csopt.run(
            [
                f"dataset.path={folder}/train.parquet",
                "dataset.target=target",
                "dataset.test_size=0",
                # The peers validate at random too, as the test rows were drawn.
                "dataset.time=none",
                f"search.timeout={seconds:g}",
                "search.n_jobs=1",
                f"seed={seed}",
                f"output={folder}/run",
                *(override.replace("{folder}", folder) for override in overrides),
            ]
        )
        table = csopt.load(f"{folder}/run").decide(_with_cost_columns(split.test, split.test_costs))
        trials = json.loads(Path(folder, "run", "trials.json").read_text())
    return table["decision"].to_numpy(dtype=int), result, trials


def run_csopt(method: str, split: Split, seconds: float, seed: int) -> tuple[np.ndarray, float]:
    """The decisions of one variant of csopt, and its search's time."""
    if method in FMEASURE_VARIANTS and split.train_costs is not None:
        raise NotApplicableError("F-measure only")
    overrides = [
        "tracking.uri=sqlite:///{folder}/mlflow.db",
        *task_overrides(split.train_costs),
        *OVERRIDES[method].split(),
    ]
    decisions, result, _ = tune_csopt(split, seconds, seed, overrides)
    return decisions, result["search"]["seconds"]


def score(split: Split, decisions: np.ndarray) -> tuple[float, float]:
    """Mean cost or F1 on the test rows, with its standard error over those rows."""
    if split.test_costs is not None:
        by_row = paid(split.test_labels, decisions, split.test_costs)
        value = by_row.mean()
    else:
        # F1 is a ratio of two means, so the delta method gives each row's share of its error.
        hits, sizes = 2 * split.test_labels * decisions, split.test_labels + decisions
        value = hits.sum() / sizes.sum()
        by_row = (hits - value * sizes) / sizes.mean()
    return float(value), float(by_row.std(ddof=1) / np.sqrt(len(by_row)))


def cpu_seconds() -> float:
    """Processor time used so far, with that of finished child processes."""
    used = os.times()
    return used.user + used.system + used.children_user + used.children_system


def measure(method: str, split: Split, seconds: float, seed: int) -> dict[str, str]:
    """Run one method and return its fields of the results file."""
    row = {"status": "ok"}
    wall, cpu = time.perf_counter(), cpu_seconds()
    try:
        if method in PEERS:
            decisions = PEERS[method](split, seconds, seed)
        else:
            decisions, search_seconds = run_csopt(method, split, seconds, seed)
            row["search_seconds"] = f"{search_seconds:.2f}"
    except NotApplicableError:
        return {"status": "not_applicable"}
    except Exception:  # noqa: BLE001
        # One method's crash must not end hours of other measurements.
        traceback.print_exc()
        return {"status": "failed"}
    row["wall_seconds"] = f"{time.perf_counter() - wall:.2f}"
    row["cpu_seconds"] = f"{cpu_seconds() - cpu:.2f}"
    value, error = score(split, decisions)
    return row | {"score": f"{value:.6g}", "standard_error": f"{error:.4g}"}


def is_recorded(results: Path, key: dict[str, str]) -> bool:
    """Whether the file already has this result. A failure is tried again."""
    if not results.exists():
        return False
    with results.open(newline="") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        rows = csv.DictReader(file)
        return any(key.items() <= row.items() and row["status"] != "failed" for row in rows)


def append(results: Path, row: dict[str, str], fields: list[str] = FIELDS) -> None:
    """Add one line under a lock, and the header if the file is new."""
    results.parent.mkdir(parents=True, exist_ok=True)
    with results.open("a", newline="") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        writer = csv.DictWriter(file, fields, lineterminator="\n")
        if file.seek(0, os.SEEK_END) == 0:
            writer.writeheader()
        writer.writerow(row)


def main() -> int:
    """Measure whatever the results file lacks; return 1 if any method failed."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data_dir", type=Path, help="folder of the .csv.gz data sets")
    parser.add_argument(
        "--methods", nargs="+", choices=METHODS, default=METHODS, metavar="M", help="%(choices)s"
    )
    parser.add_argument(
        "--tasks", nargs="+", choices=TASKS, default=list(TASKS), metavar="T", help="%(choices)s"
    )
    parser.add_argument("--seeds", type=int, default=3, help="splits of each task (default 3)")
    parser.add_argument("--seconds", type=float, default=20, help="budget of a run (default 20)")
    parser.add_argument(
        "--results",
        type=Path,
        default=RESULTS,
        help="the report is written only for the default file",
    )
    args = parser.parse_args()

    failed = False
    for seed, task in itertools.product(range(args.seeds), args.tasks):
        split = load(task, args.data_dir, seed)
        for method in args.methods:
            key = {"task": task, "seed": str(seed), "method": method, "budget": f"{args.seconds:g}"}
            if is_recorded(args.results, key):
                continue
            row = key | measure(method, split, args.seconds, seed)
            append(args.results, row)
            print(*(row.get(field, "-") for field in FIELDS), flush=True)
            failed |= row["status"] == "failed"
    if args.results.resolve() == RESULTS.resolve():
        from compare_report import publish

        publish(args.results)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
