"""Time and peak memory of whole runs as the data grows, against its size as float32.

    python benchmarks/size.py                  # 100,000 and 1,000,000 rows
    python benchmarks/size.py --rows 100000    # the small case alone

Each table has 50 columns: all numbers, or 49 numbers and a text of 100,000 distinct values.
A run on 1,000 rows shows what the libraries take before there is any data. Needs Linux or macOS.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

N_COLUMNS = 50
N_TEXTS = 100_000
BLOCK_ROWS = 50_000
CASES = {
    "numbers, Parquet": ("parquet", False),
    "numbers, CSV": ("csv", False),
    "with text, CSV": ("csv", True),
}
LOAD_ONLY = (
    "import sys; from csopt._data.loading.files import GoalNeeds, load_data; "
    "from csopt._base.notes import Notes; from csopt._base.spec import DatasetSpec, RunSpec; "
    "load_data(RunSpec(DatasetSpec(path=sys.argv[1])), None, GoalNeeds(), Notes())"
)


def blocks(n_rows: int, with_text: bool) -> Iterator[pa.Table]:
    """Small blocks, since a child process inherits this one's peak memory as its own."""
    rng = np.random.default_rng(0)
    text_effects = rng.normal(size=N_TEXTS)
    for start in range(0, n_rows, BLOCK_ROWS):
        size = min(BLOCK_ROWS, n_rows - start)
        x = rng.normal(size=(N_COLUMNS - with_text, size)).round(4).astype(np.float32)
        columns = {f"x{at}": values for at, values in enumerate(x)}
        margin = x[0] + x[1] * x[2] + np.sin(2 * x[3]) - 2
        if with_text:
            codes = rng.permutation(np.arange(start, start + size) % N_TEXTS)
            columns["shop"] = np.char.add("shop-", codes.astype(str))
            margin += text_effects[codes]
        yield pa.table(columns | {"y": (margin > rng.logistic(size=size)).astype(np.int8)})


def write(path: Path, n_rows: int, with_text: bool) -> Path:
    kind = pyarrow.csv.CSVWriter if path.suffix == ".csv" else pyarrow.parquet.ParquetWriter
    with kind(path, next(blocks(1, with_text)).schema) as writer:
        for block in blocks(n_rows, with_text):
            writer.write_table(block)
    return path


def measure(arguments: list[str], folder: Path) -> tuple[float, float]:
    """Seconds and peak megabytes of one Python process."""
    log, started = folder / "log.txt", time.perf_counter()
    with log.open("w") as output:
        process = subprocess.Popen(
            [sys.executable, *arguments],
            stdout=output,
            stderr=output,
            cwd=folder,
            env=os.environ | {"CSOPT_HOME": str(folder)},
        )
        _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        sys.exit(log.read_text())
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - started, usage.ru_maxrss * unit / 1e6


def load_and_run(path: Path, overrides: list[str]) -> tuple[tuple[float, float], ...]:
    run = ["-m", "csopt", "run", f"dataset.path={path}", "dataset.positive=1", "costs.fn=5"]
    output = f"output={tempfile.mkdtemp(dir=path.parent)}/run"
    commands = (["-c", LOAD_ONLY, str(path)], [*run, output, *overrides])
    return tuple(measure(command, path.parent) for command in commands)


def describe(seconds: float, peak: float, floor: float, size: float) -> str:
    return f"{seconds:.1f} s | {peak:.0f} MB, {(peak - floor) / size:.1f}×"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--case", choices=CASES, action="append", help="default: all")
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE", help="for csopt run")
    args = parser.parse_args()
    timed = any(key.startswith(("search.n_trials", "search.timeout")) for key in args.set)
    overrides = args.set if timed else ["search.n_trials=4", *args.set]
    with tempfile.TemporaryDirectory() as scratch:
        floors = load_and_run(write(Path(scratch, "rows.csv"), 1_000, False), overrides)
        for stage, (seconds, peak) in zip(("Loading", "Running"), floors, strict=True):
            print(f"{stage} 1,000 rows takes {seconds:.1f} s and {peak:.0f} MB.")
        print("Each ratio is the peak above that floor, divided by the float32 size.\n")
        print("| Table | Rows | float32 | Load | Load peak | Run | Run peak |")
        print("| --- " * 7 + "|")
        for n_rows in args.rows:
            size = 4 * n_rows * N_COLUMNS / 1e6
            for case in args.case or CASES:
                suffix, with_text = CASES[case]
                path = write(Path(scratch, f"rows.{suffix}"), n_rows, with_text)
                stages = zip(load_and_run(path, overrides), floors, strict=True)
                figures = " | ".join(describe(*stage, floor, size) for stage, (_, floor) in stages)
                print(f"| {case} | {n_rows:,} | {size:.0f} MB | {figures} |", flush=True)


if __name__ == "__main__":
    main()
