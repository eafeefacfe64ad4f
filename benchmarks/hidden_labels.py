"""How often `csopt compare` holds the true saving when the champion's refusals hide the labels.

    python benchmarks/hidden_labels.py [--runs 200]

The champion learned before the risks changed, and the challenger after. Each run draws new
applicants, with skewed amounts, and keeps the outcomes only of those whom the champion approves.
The true saving is that on the same applicants with all their outcomes.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import csopt
from csopt._base.spec import DatasetSpec, ReportSpec
from csopt._runs.comparing import compare

# Applicants, the share explored, and how far the risks have changed when they apply.
CASES = [(2_000, 0.02, 0.6), (10_000, 0.02, 0.6), (10_000, 0.02, 0.0), (10_000, 0.05, 0.3)]
KEYS = ["costs.fn=0.5*amount", "costs.fp=0.1*amount", "dataset.positive=bad", "tracking=off"]


def applicants(n_rows: int, seed: int, change: float) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    debt, late = rng.normal(size=(2, n_rows))
    odds = 2 * (1 - change) * debt + 2 * change * late - 1.5
    is_bad = rng.random(n_rows) < 1 / (1 + np.exp(-odds))
    amount = rng.lognormal(7, 0.6, n_rows).round()
    status = np.where(is_bad, "bad", "good")
    return pd.DataFrame({"debt": debt, "late": late, "amount": amount, "status": status})


def paid(rows: pd.DataFrame, decisions: np.ndarray) -> pd.Series:
    is_bad, declined = rows["status"] == "bad", decisions == "bad"
    return rows["amount"] * (0.5 * (is_bad & ~declined) + 0.1 * (~is_bad & declined))


def one_run(folder: Path, rows: pd.DataFrame, share: float) -> dict[str, float]:
    old, new = (csopt.load(folder / name) for name in ("old", "new"))
    each = paid(rows, old.predict(rows)) - paid(rows, new.predict(rows))

    def compared(explore: float) -> dict:
        made, file = old.decide(rows, explore=explore), folder / "log.parquet"
        status = rows["status"].where(made["decision"] == "good")
        rows.assign(status=status, propensity=made.get("propensity", 1.0)).to_parquet(file)
        options = DatasetSpec(propensity="propensity" if explore else None)
        return compare(folder / "old", folder / "new", file, report=ReportSpec(), dataset=options)

    truth, plain, explored = each.mean(), compared(0.0), compared(share)
    (least, most), (low, high) = plain["saving_range"], explored["saving_interval"]
    return {
        "true saving": truth,
        "on labelled rows": each[old.predict(rows) == "good"].mean(),
        "range holds": least <= truth <= most,
        "range width": most - least,
        "explored estimate": explored["saving"],
        "interval holds": low <= truth <= high,
        "interval width": high - low,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    runs, found = parser.parse_args().runs, {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for seed, (name, change) in enumerate({"old": 0.0, "new": 0.6}.items()):
            keys = [*KEYS, "backend=linear", "search.n_trials=1", f"output={folder / name}"]
            csopt.run(keys, data=applicants(3_000, seed, change))
        for n_rows, share, change in CASES:
            each = [
                one_run(folder, applicants(n_rows, 100 + run, change), share) for run in range(runs)
            ]
            found[n_rows, share, change] = pd.DataFrame(each).astype(float).mean()
    print(pd.DataFrame(found).round(3).to_string())


if __name__ == "__main__":
    main()
