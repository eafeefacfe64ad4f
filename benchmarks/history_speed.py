"""The time and memory of summarising a past, on one thread.

    python benchmarks/history_speed.py [--events 10000000] [--featuretools PYTHON]

It writes simulated payments and a tenth as many decisions, with one card holding a tenth of both.
On the whole and on a tenth, it times a run of one trial, and then 28 summaries: eight of
Featuretools' primitives, over all the past and over 30 days. With a Python that has Featuretools,
it also times that library with cutoff times, beside csopt, on 2,000 decisions.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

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
    process = subprocess.Popen([sys.executable, *map(str, words)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"This failed: {words}")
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


def in_csopt(run: Path, rows: Path, events: Path) -> None:
    import duckdb  # noqa: F401 - neither side's time includes its imports

    import csopt
    from csopt._data.table.summaries import Summary, Value

    kinds: list[Any] = [(statistic, None) for statistic in ("count", "since_last", "since_first")]
    kinds += product(("sum", "mean", "min", "max", "last"), map(Value, ("amount", "fee")))
    kinds += [("last", Value("time"))]
    summaries = tuple(
        Summary(f"{kind} {days}", "payments", ("card",), *kind, days)
        for kind, days in product(kinds, (None, 30.0))
    )
    model, decided = csopt.load(run), pd.read_parquet(rows)
    history = replace(model.schema.history, summaries=summaries)
    model.schema, start = replace(model.schema, history=history), time.process_time()
    model.features(decided, history=rows, events={"payments": events})
    print(time.process_time() - start, len(summaries))


def beside_featuretools(run: Path, folder: Path, python: str) -> None:
    files = simulated(20_000, folder, heavy=0)
    sides = [python, __file__, "--in-featuretools"], [sys.executable, __file__, "--in-csopt", run]
    printed = [
        subprocess.check_output([*side, *files], stderr=subprocess.DEVNULL) for side in sides
    ]
    (theirs, their_count), (ours, our_count) = (map(float, each.split()) for each in printed)
    print(f"Featuretools: {their_count:.0f} features in {theirs:.0f} s.", end=" ")
    print(f"csopt: {our_count:.0f} in {ours:.2f} s, {theirs / ours:.0f} times as quick")


def main() -> None:
    if side := {"--in-featuretools": in_featuretools, "--in-csopt": in_csopt}.get(
        *sys.argv[1:2] or [""]
    ):
        return side(*map(Path, sys.argv[2:]))
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--events", type=int, default=10_000_000)
    parser.add_argument("--featuretools", metavar="PYTHON")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for n_events in (options.events // 10, options.events):
            (rows, events), run = simulated(n_events, folder), folder / f"run_{n_events}"
            keys = [f"dataset.path={rows}", "dataset.entity=card", "dataset.time=time"]
            keys += [f"events.payments.path={events}", "backend=linear", "search.n_trials=1"]
            trained = command("-m", "csopt", "run", *keys, "tracking=off", f"output={run}")
            summarised = command(__file__, "--in-csopt", run, rows, events)
            words = "{:,} events: a run {:.0f} s and {:.1f} GB; 28 summaries {:.0f} s and {:.1f} GB"
            print(words.format(n_events, *trained, *summarised), flush=True)
        if options.featuretools:
            beside_featuretools(run, folder, options.featuretools)
    return None


if __name__ == "__main__":
    main()
