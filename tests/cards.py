"""Invented card payments, in which fraud shows only against the past."""

import numpy as np
import pandas as pd

START = pd.Timestamp("2024-01-01")


def payments(n_rows=2_500, seed=0):
    """The payments, whose `settled` says when each label became known, and the cards' logins."""
    random = np.random.default_rng(seed)
    card, terminal = random.integers(120, size=n_rows), random.integers(40, size=n_rows)
    time = START + pd.to_timedelta(np.sort(random.integers(0, 200 * 24, n_rows)), "h")
    is_stolen, is_phished = random.random((2, n_rows)) < 0.06
    is_skimmed = (terminal % 8 == 0) & (random.random(n_rows) < 0.7)
    usual = np.random.default_rng(1).lognormal(3, 1.2, 120)[card]
    rows = pd.DataFrame(
        {
            "card": [f"C{each:04}x" for each in card],
            "terminal": 7_000 + terminal,
            "time": time,
            "amount": (usual * random.lognormal(0, 0.2, n_rows) * (1 + 4 * is_stolen)).round(2),
            "shop": random.choice(["food", "fuel", "books", "travel"], n_rows),
            "settled": time + pd.to_timedelta(random.integers(1, 15 * 24, n_rows), "h"),
            "fraud": (is_stolen | is_skimmed | is_phished) * 1,
        }
    )
    usual_logins = pd.DataFrame(
        {
            "owner": random.choice(rows["card"], n_rows),
            "at": START + pd.to_timedelta(random.integers(0, 200 * 24, n_rows), "h"),
            "result": "ok",
        }
    )
    phished = {"owner": rows["card"], "at": time - pd.Timedelta(hours=1), "result": "reset"}
    logins = pd.concat([usual_logins, pd.DataFrame(phished)[is_phished]], ignore_index=True)
    logins["seconds"] = random.exponential(60, len(logins)).round(1)
    logins["renewal"] = logins["at"] + pd.to_timedelta(random.integers(1, 9, len(logins)), "D")
    return rows, logins
