"""Refit, compare and backtest, for a model that uses the past."""

import pandas as pd
import pytest
from loan_book import command, read, saved

import csopt


def test_a_backtest_learns_only_from_labels_that_were_known(cards, tmp_path):
    rows, out, start = cards.rows, tmp_path / "out.json", "2024-05-01"
    assert command("backtest", cards.folder / "run", "--every", "2M", "-o", out) == 0
    first = read(out)["periods"][0]
    assert (first["start"], first["n_train"]) == (start, (rows["settled"] < start).sum())
    known = rows[rows["time"] < start]
    known = known.assign(fraud=known["fraud"].astype("Int64").where(known["settled"] < start))
    past = saved(known, tmp_path / "past.csv")
    assert command("refit", cards.folder / "run", past, "-o", tmp_path / "then") == 0
    now = rows[rows["time"].between(start, pd.Timestamp("2024-07-01"), inclusive="left")]
    made = csopt.load(tmp_path / "then").predict(now, **cards.past)
    paid = 4 * (now["fraud"] > made) + (now["fraud"] < made)
    assert first["frozen"] == pytest.approx(paid.mean())


def test_a_refit_takes_its_past_from_the_history_and_meets_a_model_without_one(cards, tmp_path):
    recent, new = saved(cards.rows[1_000:2_000], tmp_path / "recent.csv"), tmp_path / "new"
    assert command("refit", cards.folder / "run", recent, "-o", new, *cards.flags) == 0
    assert csopt.load(new).schema.columns == cards.model.schema.columns
    keys = [key for key in cards.keys if not key.startswith(("events", "dataset.entity"))]
    csopt.run([*keys, "dataset.drop=[card,terminal]", f"output={tmp_path}/plain"])
    words = [cards.folder / "payments.csv", "--strict", *cards.flags]
    assert command("compare", tmp_path / "plain", new, *words) == 0
