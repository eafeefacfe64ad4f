"""The past, replayed with only what was known at the time."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from loan_book import command, loans, paid, read, saved, train

import csopt

DAYS = pd.Timestamp("2023-01-01") + pd.to_timedelta(np.arange(2_920) // 4, unit="D")


def book(turn):
    return loans(len(DAYS), 0, turn=turn).assign(day=DAYS).sample(frac=1, random_state=0)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    rows = loans(400, 9).assign(day=DAYS[:400] - pd.Timedelta(days=200))
    return train(
        rows, tmp_path_factory.mktemp("run") / "run", "dataset.time=day", "dataset.drop=day"
    )


def replayed(run, rows, *words):
    assert command("backtest", run, saved(rows, "book.csv"), "-o", "out.json", *words) == 0
    return read("out.json")


def test_each_period_costs_what_a_refit_on_its_past_would(run):
    rows = book(turn=np.linspace(-0.5, 1, len(DAYS)).clip(0))
    found = replayed(run, rows, "--every", "3M")
    starts = [period["start"] for period in found["periods"]]
    assert starts == ["2023-10-01", "2024-01-01", "2024-04-01", "2024-07-01", "2024-10-01"]
    last, now = found["periods"][-1], rows[rows["day"] >= starts[-1]]
    assert last["n_rows"] == len(now)
    for name, start in {"frozen": starts[0], "refitted": starts[-1]}.items():
        assert command("refit", run, saved(rows[rows["day"] < start], "past.csv"), "-o", name) == 0
        assert last[name] == pytest.approx(paid(now, csopt.load(name).predict(now)).mean())
    assert found["saving_interval"][0] > 0
    assert f"Refit every {found['refit_every']}" in Path("out.html").read_text()


def test_a_steady_book_needs_no_refit(run):
    found = replayed(run, book(turn=0.0), "--every", "26w", "--start", "2023-08-15")
    assert [period["start"] for period in found["periods"]][:2] == ["2023-08-15", "2024-02-13"]
    assert found["refit_every"] is None


def test_bad_input_names_its_remedy(run, old, capsys):
    file = saved(book(turn=0.0), "book.csv")
    faults = {
        "dataset.time=COL": [old, "--every", "3M"],
        "such as 30d": [run, "--every", "often"],
        "shorter periods": [run, "--every", "2y"],
        "more than 120 periods": [run, "--every", "1d"],
        "later --start": [run, "--every", "1y", "--start", "2023-01-01"],
    }
    for message, (folder, *words) in faults.items():
        assert command("backtest", folder, file, *words) == 2
        assert message in capsys.readouterr().err
