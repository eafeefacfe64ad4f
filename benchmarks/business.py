"""Run csopt and its peers on ten raw business tables, with the same time, on one thread.

    python benchmarks/business.py DATA_DIR --methods constant csopt
    python benchmarks/business.py DATA_DIR --methods csopt --label linear --set backend=linear
    python benchmarks/business.py DATA_DIR --report

Each seed splits a table 60/40 by class, with at most 10,000 rows a side. The goals
other than cost use the tables of more than two classes.

Each result is appended to a CSV file as it arrives, and the same command resumes.
Several processes and environments may share a file. For paired tests, `decisions`
holds one byte for each test row, compressed by zlib and written in Base64.
"""

from __future__ import annotations

import argparse
import base64
import itertools
import os
import sys
import time
import traceback
import zlib
from pathlib import Path
from typing import Any

# The numerical libraries read these once, when they load.
os.environ.update({f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")})

from business_methods import METHODS, StudyJob
from business_report import report
from business_tables import MEASURES, TABLES, load
from compare import append, cpu_seconds, is_recorded, score
from peers import NotApplicableError

RESULTS = Path(__file__).parent / "results" / "business.csv"
FIELDS = [
    *("table", "seed", "goal", "label", "budget", "status", "score", "standard_error"),
    *("wall_seconds", "cpu_seconds", "search_seconds"),
    *("n_trials", "n_bregman_trials", "n_networks", "n_conditions", "overrides", "decisions"),
]


def measure(method: str, job: StudyJob) -> dict[str, Any]:
    """Run one method and return its fields of the results file."""
    wall, cpu = time.perf_counter(), cpu_seconds()
    try:
        decisions, row = METHODS[method](job)
    except NotApplicableError:
        return {"status": "not_applicable"}
    except Exception:  # noqa: BLE001
        # One method's crash must not end hours of other measurements.
        traceback.print_exc()
        return {"status": "failed"}
    row["wall_seconds"] = f"{time.perf_counter() - wall:.2f}"
    row["cpu_seconds"] = f"{cpu_seconds() - cpu:.2f}"
    if job.goal == "cost":
        value, error = score(job.split, decisions)
        row["standard_error"] = f"{error:.4g}"
    else:
        value = MEASURES[job.goal](job.split.test_labels, decisions)
    row["decisions"] = base64.b64encode(zlib.compress(bytes(decisions.tolist()), 9)).decode()
    return row | {"status": "ok", "score": f"{value:.6g}", "overrides": " ".join(job.overrides)}


def parse_arguments() -> argparse.Namespace:
    """Read the command line."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("data_dir", type=Path, help="folder of the .csv.gz business tables")
    add("--tables", nargs="+", choices=TABLES, default=[*TABLES], metavar="T", help="%(choices)s")
    add("--methods", nargs="+", choices=METHODS, default=["csopt"], metavar="M", help="%(choices)s")
    add("--seeds", nargs="+", type=int, default=[0, 1, 2], help="of the splits (default 0 1 2)")
    add("--goal", choices=["cost", *MEASURES], default="cost")
    add("--seconds", type=float, default=20, help="budget of a run (default 20)")
    add("--results", type=Path, default=RESULTS, metavar="FILE")
    add("--set", nargs="+", action="extend", default=[], metavar="KEY=VALUE", help="for csopt")
    add("--label", default="csopt", help="the name of this variant of csopt in the results")
    add("--report", action="store_true", help="print the stored results, and measure nothing")
    add("--reference", default="autogluon_best", metavar="LABEL", help="what to compare with")
    args = parser.parse_args()
    if args.label in METHODS and (args.set or args.label != "csopt"):
        parser.error("a variant of csopt needs a --label that is not the name of a method")
    if args.report and not args.results.exists():
        parser.error(f"there are no results in {args.results} yet")
    return args


def main() -> int:
    """Measure whatever the results file lacks; return 1 if any method failed."""
    args = parse_arguments()
    if args.report:
        print(report(args.results, args.tables, args.seeds, args.reference))
        return 0
    tables = [t for t in args.tables if args.goal == "cost" or len(TABLES[t].classes) > 2]
    failed = False
    for seed, table, method in itertools.product(args.seeds, tables, args.methods):
        label, overrides = (args.label, args.set) if method == "csopt" else (method, [])
        key = {"table": table, "seed": str(seed), "goal": args.goal, "label": label}
        key["budget"] = f"{args.seconds:g}"
        if is_recorded(args.results, key):
            continue
        split = load(table, args.data_dir, seed, args.goal)
        row = key | measure(method, StudyJob(split, args.goal, args.seconds, seed, overrides))
        append(args.results, row, FIELDS)
        print(*(row.get(field, "-") for field in FIELDS[:-1]), flush=True)
        failed |= row["status"] == "failed"
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
