"""A row's decision never depends on the other rows of its file, or on unused columns."""

import numpy as np
import pandas as pd
import pytest

import csopt
from csopt._cli.main import main
from csopt._data.io import delimited

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::csopt.CsoptWarning")]

SLIPS = {
    "income": ["12,50", "1.234,5", "5%", "lots", "", "1e9"],
    "balance": ["12,50", "1.234.567", "<0"],
    "rate": ["0.07", "7,5%", "700", "n/a"],
    "visits": [">200", "V57", "2,5"],
    "opened": ["13/01/2024", "31.12.99", "2024-01-31", "soon", "45000"],
    "paid": ["2024-05-01T10:00:00-08:00", "2024-05-01", "1 May 68"],
    "loss": ["12,50", "1.234,5"],
}
JUNK = ["0,5", "1.234,56", "25/12/2024", "7%", "Total", ""]


def applications(rng, n):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 500_000, n), "min")
    return pd.DataFrame(
        {
            "income": [f"{value:,}" for value in rng.integers(1_000, 60_000, n)],
            "balance": [f"{value / 2:,}".removesuffix(".0") for value in rng.integers(1, 9**5, n)],
            "rate": [f"{value:.1f}%" for value in rng.uniform(3, 20, n)],
            "visits": [str(value) if value > 4 else "<5" for value in rng.integers(0, 60, n)],
            "opened": days.strftime("%m/%d/%Y"),
            "paid": days[::-1].strftime("%Y-%m-%dT%H:%M:%S+02:00"),
            "loss": [f"{value:,}" for value in rng.integers(1_000, 9_000, n)],
        }
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("independence"), np.random.default_rng(0)
    rows = applications(rng, 200)
    risky = (rows["income"].str.len() < 6) | (rows["opened"] < "04") | (rows["visits"] == "<5")
    rows.assign(status=np.where(risky, "bad", "good")).to_csv(folder / "train.csv", index=False)
    keys = ["dataset.positive=bad", "costs.fn=loss", "costs.fp=4000", "backend=linear"]
    keys += ["search.n_trials=1", "search.folds=2", "search.repeats=1", "tracking=off"]
    csopt.run([f"dataset.path={folder / 'train.csv'}", f"output={folder / 'run'}", *keys])
    return folder


def by_command(folder, rows):
    rows.to_csv(folder / "new.csv", index=False)
    files = [str(folder / name) for name in ("run", "new.csv", "out.csv")]
    assert main(["predict", *files[:2], "-o", files[2]]) == 0
    return pd.read_csv(files[2]).set_axis(rows.index)


def in_python(folder, rows):
    return csopt.load(folder / "run").decide(rows).set_axis(rows.index)


@pytest.mark.parametrize("decide", [by_command, in_python])
@pytest.mark.parametrize("seed", range(6))
def test_other_rows_and_unused_columns_change_nothing(folder, decide, seed, monkeypatch):
    rng = np.random.default_rng(seed)
    rows, others = applications(rng, 30), applications(rng, 3).set_axis([100, 101, 102])
    for name, slips in SLIPS.items():
        others.loc[rng.choice(others.index), name] = rng.choice(slips)
    expected = decide(folder, rows)

    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", int(rng.integers(300, 3_000)))
    monkeypatch.setattr(delimited, "_ROWS_OF_A_WIDE_BLOCK", 0)
    mixed = pd.concat([rows, others]).sample(frac=1, random_state=seed)
    mixed.insert(rng.integers(1, 7), "unused", JUNK[seed])
    for batch in (mixed, rows.sample(1, random_state=seed)):
        found = decide(folder, batch).drop(others.index, errors="ignore")
        pd.testing.assert_frame_equal(found, expected.loc[found.index], rtol=1e-5)
