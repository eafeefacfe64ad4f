"""The time and memory of summarising a past, on one thread.

    python benchmarks/history_speed.py [--events 10000000] [--featuretools PYTHON]

It writes simulated payments and a tenth as many decisions, with one card holding a tenth of both,
and runs `csopt features` on the whole and on a tenth. With a Python that has Featuretools, it also
times that library on 2,000 decisions with cutoff times, beside csopt on the same rows.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

os.environ.update({f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS")})

import numpy as np
import pandas as pd

WINDOWS = (None, "30 days")
PRIMITIVES = ["count", "sum", "mean", "min", "max", "last", "time_since_last", "time_since_first"]


def simulated(n_events: int, folder: Path, heavy: float = 0.1) -> tuple[Path, Path]:
    random, paths = np.random.default_rng(0), []
    for name, n_rows in {"rows": n_events // 10, "events": n_events}.items():
        card = random.integers(n_events // 100, size=n_rows) * (random.random(n_rows) > heavy)
        seconds = np.sort(random.integers(365 * 86_400, size=n_rows))
        table = pd.DataFrame({"card": card, "time": np.datetime64("2024-01-01", "s") + seconds})
        table["amount"] = random.lognormal(3 + card % 3).round(2)
        if name == "rows":
            table["target"] = np.log(table["amount"]) - card % 3 + random.normal(size=n_rows) > 4
        else:
            table["fee"] = random.random(n_rows).round(2)
        table.to_parquet(path := folder / f"{name}_{n_events}.parquet")
        paths.append(path)
    return paths[0], paths[1]


def command(*words: object) -> tuple[float, float]:
    """Processor seconds, and the peak of memory in GB."""
    process = subprocess.Popen(
        [sys.executable, "-m", "csopt", *map(str, words)], stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"csopt {words[0]} failed.")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20


def in_featuretools(rows: Path, events: Path) -> None:
    import featuretools

    decided, payments = pd.read_parquet(rows), pd.read_parquet(events)
    cards = pd.DataFrame({"card": np.union1d(decided["card"], payments["card"])})
    tables = featuretools.EntitySet().add_dataframe(cards, "cards", index="card")
    tables.add_dataframe(payments.reset_index(), "payments", index="index", time_index="time")
    tables.add_relationship("cards", "card", "payments", "card")
    options = {"entityset": tables, "target_dataframe_name": "cards", "trans_primitives": []}
    options |= {"cutoff_time": decided[["card", "time"]], "include_cutoff_time": False}
    start = time.process_time()
    made = [
        featuretools.dfs(**options, agg_primitives=PRIMITIVES, training_window=x)[1]
        for x in WINDOWS
    ]
    print(time.process_time() - start, sum(map(len, made)))


def beside_featuretools(run: Path, folder: Path, python: str) -> None:
    import csopt

    rows, events = simulated(20_000, folder, heavy=0)
    printed = subprocess.check_output([python, __file__, "--in-featuretools", rows, events])
    seconds, count = map(float, printed.split())
    model, decided, payments = csopt.load(run), pd.read_parquet(rows), pd.read_parquet(events)
    start = time.process_time()
    made = model.features(decided, history=decided, events={"payments": payments})
    own, own_count = time.process_time() - start, made.shape[1] - decided.shape[1]
    ratio = (seconds / count) / (own / own_count)
    print(
        f"Featuretools: {count:.0f} features in {seconds:.0f} s. "
        f"csopt: {own_count} in {own:.2f} s, or {ratio:.0f} times as quick a feature"
    )


def main() -> None:
    if sys.argv[1:2] == ["--in-featuretools"]:
        return in_featuretools(*map(Path, sys.argv[2:]))
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--events", type=int, default=10_000_000)
    parser.add_argument("--featuretools", metavar="PYTHON")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for n_events in (options.events // 10, options.events):
            (rows, events), run = simulated(n_events, folder), folder / f"run_{n_events}"
            keys = [
                f"dataset.path={rows}",
                "dataset.entity=card",
                "dataset.time=time",
                "backend=linear",
            ]
            keys += [f"events.payments.path={events}", "search.n_trials=1", "tracking=off"]
            trained = command("run", *keys, f"output={run}")
            past = [
                "--history",
                rows,
                "--events",
                f"payments={events}",
                "-o",
                folder / "out.parquet",
            ]
            written = command("features", run, rows, *past)
            count = pd.read_parquet(folder / "out.parquet").shape[1] - 4
            print(f"{n_events:,} events, {count} summaries:", end=" ")
            print(
                "a run {:.0f} s and {:.1f} GB; the features {:.0f} s and {:.1f} GB".format(
                    *trained, *written
                ),
                flush=True,
            )
        if options.featuretools:
            beside_featuretools(run, folder, options.featuretools)
    return None


if __name__ == "__main__":
    main()
