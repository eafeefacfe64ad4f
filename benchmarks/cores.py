"""A default run on all the cores, against the same command held to one. Needs Linux.

    python benchmarks/cores.py DATA_DIR [--tables telco_churn hpc_jobs] [--set KEY=VALUE ...]

Each time is that of the whole command, from its start to its report. Run it on an idle machine.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from business_tables import TABLES


def timed(arguments: list[str], cpus: set[int], folder: Path) -> tuple[float, float, np.ndarray]:
    """The seconds of the command and of its search, and its probabilities for the test rows."""
    output, started = folder / f"on_{len(cpus)}", time.perf_counter()
    unlimited = {name: x for name, x in os.environ.items() if not name.endswith("_NUM_THREADS")}
    subprocess.run(
        [sys.executable, "-m", "csopt", "run", *arguments, f"output={output}"],
        env=unlimited,
        preexec_fn=lambda: os.sched_setaffinity(0, cpus),
        stdout=subprocess.DEVNULL,
        check=True,
    )
    whole = time.perf_counter() - started
    search = json.loads((output / "result.json").read_text())["search"]["seconds"]
    return whole, search, np.load(output / "evidence.npz")["proba"]


def settings(name: str, data_dir: Path) -> list[str]:
    if name not in TABLES:
        return [f"dataset={name}"]
    table, path = TABLES[name], [f"dataset.path={data_dir / name}.csv.gz"]
    if len(table.classes) > 2:
        return path
    prices = [f"costs.{key}={getattr(table, key)}" for key in ("fn", "fp", "tp")]
    return [*path, f"dataset.positive={table.classes[1]}", *prices]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data_dir", type=Path, help="folder of the business tables")
    parser.add_argument("--tables", nargs="+", default=["german", "telco_churn", "hpc_jobs"])
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE")
    args, cpus, all_same = parser.parse_args(), os.sched_getaffinity(0), True
    print(f"| Table | One core | {len(cpus)} cores | Speed-up | Of the search | Same model |")
    print("| --- " * 6 + "|")
    for name in args.tables:
        with tempfile.TemporaryDirectory() as scratch:
            arguments = [*settings(name, args.data_dir), *args.set]
            one, many = (timed(arguments, each, Path(scratch)) for each in ({min(cpus)}, cpus))
        all_same &= (is_same := np.array_equal(one[2], many[2]))
        print(
            f"| {name} | {one[0]:.1f} s | {many[0]:.1f} s | {one[0] / many[0]:.2f} | "
            f"{one[1] / many[1]:.2f} | {'yes' if is_same else 'NO'} |",
            flush=True,
        )
    return int(not all_same)


if __name__ == "__main__":
    sys.exit(main())
