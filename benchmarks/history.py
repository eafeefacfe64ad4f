"""What the past is worth on three tasks: csopt's own summaries, beside none and prepared ones.

    python benchmarks/history.py DATA_DIR [--seconds 30] [--seeds 0 1]

The test is the latest 30% of the rows, and training uses the labels that were known by then.
The prepared summaries are those that a careful person would write by hand, all of them unscreened.
"""

import argparse
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

# The numerical libraries read these once, when they load.
os.environ.update({f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS")})

import numpy as np
import pandas as pd

import csopt

TASKS = {
    "student_withdrawal": ("course_end", "costs.fn=600", "costs.fp=100", "costs.tp=100"),
    "retail_return": ("30d", "costs.fn='0.05 * amount'", "costs.fp=5", "costs.tp=5"),
    "food_inspection": ("1d", "costs.fn=800", "costs.fp=100", "costs.tp=100"),
}
DAY = 86_400


def seconds_of(cells: pd.Series) -> Any:
    return pd.to_datetime(cells).to_numpy("M8[s]").astype(np.int64)


def prepared(rows: pd.DataFrame, past: pd.DataFrame, times: Any) -> Iterator[tuple[str, Any]]:
    """Summaries of a table whose first column is the key. `times` are when its rows were known."""
    keys, now = rows.iloc[:, 0].to_numpy() * 2**32, seconds_of(rows.iloc[:, 1])
    order = np.lexsort((times, past.iloc[:, 0]))
    past, times = past.iloc[order].reset_index(drop=True), times[order]
    stamps = past.iloc[:, 0].to_numpy() * 2**32 + times
    first, end = stamps.searchsorted(keys), stamps.searchsorted(keys + now)
    starts = {days: stamps.searchsorted(keys + now - days * DAY) for days in (1, 7, 30, 180)}
    starts["ever"], has_past = first, np.where(end > first, 1.0, np.nan)
    yield "since_first", has_past * (now - times[first.clip(max=len(times) - 1)]) / DAY
    yield "since_last", has_past * (now - times[end - 1]) / DAY
    yield from ((f"count_{days}", end - start) for days, start in starts.items())
    values = past.iloc[:, 1:].select_dtypes(["number", "bool"]).astype(float)
    for name, cells in past.iloc[:, 1:].select_dtypes("str").items():
        shares = cells.value_counts(normalize=True)
        values = values.assign(
            **{f"{name}_{x}": cells.eq(x) * 1.0 for x in shares.index[shares > 0.05][:4]}
        )
    for name, cells in values.items():
        own = cells.groupby(past.iloc[:, 0])
        for kind, running in {
            "last": own.ffill(),
            "min": own.cummin(),
            "max": own.cummax(),
        }.items():
            yield (
                f"{name}_{kind}",
                has_past * running.groupby(past.iloc[:, 0]).ffill().to_numpy()[end - 1],
            )
        sums, counts = (np.append(0, np.cumsum(x)) for x in (cells.fillna(0), cells.notna()))
        for days in (7, 30, "ever"):
            mean = (sums[end] - sums[starts[days]]) / (counts[end] - counts[starts[days]])
            yield f"{name}_mean_{days}", mean
            if name in rows and name != "target" and rows[name].dtype.kind in "if":
                yield (
                    f"{name}_over_{days}",
                    rows[name].to_numpy() / np.where(mean == 0, np.nan, mean),
                )


def by_hand(rows: pd.DataFrame, events: Path, delay: str) -> pd.DataFrame:
    key, time = rows.columns[:2]
    known = seconds_of(
        rows[delay] if delay in rows else pd.to_datetime(rows[time]) + pd.Timedelta(delay.upper())
    )
    plain = rows.drop(columns=[time, "target", delay], errors="ignore")
    sources = {"own": (plain, seconds_of(rows[time])), "labels": (rows[[key, "target"]], known)}
    if events.exists():
        table = pd.read_csv(events, low_memory=False)
        sources["events"] = table.drop(columns=table.columns[1]), seconds_of(table.iloc[:, 1])
    with np.errstate(all="ignore"):
        made = {
            f"{x}_{name}": v for x, past in sources.items() for name, v in prepared(rows, *past)
        }
    made = pd.DataFrame(made)
    return pd.concat([made.loc[:, made.nunique() > 1], rows], axis=1)


def costs(task: str, folder: Path, seconds: float, seed: int, ways: list[str]) -> Iterator[float]:
    rows, events = pd.read_csv(folder / task / "decisions.csv.gz"), folder / task / "events.csv.gz"
    (key, time), (delay, *prices) = rows.columns[:2], TASKS[task]
    keys = [
        f"dataset.time={time}",
        f"dataset.label_delay={delay}",
        "dataset.test_size=0.3",
        *prices,
    ]
    keys += [f"search.timeout={seconds}", f"seed={seed}", "dataset.target=target", "tracking=off"]
    own = [f"dataset.entity={key}", *[f"events.events.path={events}"] * events.exists()]
    for way in ways:
        table = by_hand(rows, events, delay) if way == "prepared" else rows
        more = own if way == "csopt" else [f"dataset.drop={key}", "dataset.group=none"]
        with tempfile.TemporaryDirectory() as scratch:
            yield csopt.run([*keys, *more, f"output={scratch}/run"], data=table)["test"][
                "mean_cost"
            ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    parser.add_argument("--tasks", nargs="+", default=[*TASKS], choices=TASKS)
    parser.add_argument("--ways", nargs="+", default=["alone", "prepared", "csopt"])
    options = parser.parse_args()
    found = {}
    for task in options.tasks:
        runs = [
            [*costs(task, options.folder, options.seconds, x, options.ways)] for x in options.seeds
        ]
        found[task] = np.mean(runs, axis=0)
        print(task, np.round(runs, 3).tolist(), flush=True)
    table = pd.DataFrame(found, options.ways).T
    table.loc["geometric mean, over the first"] = np.exp(
        np.log(table.div(table.iloc[:, 0], axis=0)).mean()
    )
    print(table.round(3))


if __name__ == "__main__":
    main()
