"""Write conf/data/simulated_loans.csv.gz: an invented loan book, as untidy as an export is."""

from pathlib import Path

import numpy as np
import pandas as pd

N_ROWS = 12_000
PURPOSES = {"car": -0.4, "home": -0.3, "credit card": 0.0, "holiday": 0.6, "business": 0.9}

rng = np.random.default_rng(0)
income = np.exp(rng.normal(10.7, 0.45, N_ROWS)).round(-2)
amount = np.exp(rng.normal(9.0, 0.6, N_ROWS)).round(-2)
utilisation = rng.beta(2, 2.5, N_ROWS)
late = rng.poisson(0.2 + 0.6 * utilisation)
years = rng.exponential(6, N_ROWS).astype(int)
purpose = rng.choice(list(PURPOSES), N_ROWS)
housing = rng.choice(["rent", "mortgage", "own"], N_ROWS, p=[0.45, 0.4, 0.15])
is_unknown = rng.random(N_ROWS) < 0.06

history = 3.0 * np.maximum(utilisation - 0.45, 0) + 0.6 * late
risk = history + 0.7 * np.log(amount / income) + 0.6 * (years < 2) + 0.4 * (housing == "rent")
risk += pd.Series(purpose).map(PURPOSES).to_numpy() + 0.7 * is_unknown
is_bad = 1.4 * risk - 2.0 + rng.logistic(size=N_ROWS) > 0

loans = pd.DataFrame(
    {
        "loan id": [f"L{number:05d}" for number in range(N_ROWS)],
        "loan amount": [f"${each:,.0f}" for each in amount],
        "income": np.where(is_unknown, "n/a", income.astype(int)),
        "card utilisation": [f"{each:.0%}" for each in utilisation],
        "late payments": late,
        "years employed": years,
        "purpose": np.where(rng.random(N_ROWS) < 0.05, np.char.title(purpose), purpose),
        "housing": housing,
        "age": rng.integers(20, 70, N_ROWS),
        "bureau score": (720 - 70 * history + rng.normal(0, 25, N_ROWS)).astype(int),
        "status": np.where(is_bad, "bad", "good"),
    }
)
# The bureau has no file on some applicants who are new to work, and then sends a code.
loans.loc[(years < 2) & (rng.random(N_ROWS) < 0.2), "bureau score"] = 9999
file = Path(__file__).parents[1] / "conf" / "data" / "simulated_loans.csv.gz"
loans.to_csv(file, index=False, compression={"method": "gzip", "mtime": 0})
