"""How well a run keeps `search.timeout` on a very wide table and on much prose.

    python benchmarks/timeout.py
    python benchmarks/timeout.py --case prose --seconds 5 60

The tables are generated. It exits with 1 if a search overruns by more than a fifth.
"""

import argparse
import sys
import tempfile
import time

import numpy as np
import pandas as pd

import csopt

ALLOWED = 1.2


def wide(rng: np.random.Generator) -> pd.DataFrame:
    """2,000 rows of 5,000 numbers, two of which matter. The best rule costs 0.70 of a constant."""
    x = rng.normal(size=(2_000, 5_000)).astype(np.float32)
    margin = 2 * x[:, 0] + x[:, 1] + 1.5 * x[:, 0] * x[:, 1] - 0.5
    return pd.DataFrame(x).add_prefix("x").assign(y=margin > rng.logistic(size=len(x)))


def wide_clear(rng: np.random.Generator) -> pd.DataFrame:
    """The same with a clearer signal, whose best rule costs 0.39 of a constant."""
    x = rng.normal(size=(2_000, 5_000)).astype(np.float32)
    margin = 2.5 * x[:, 17] - 2.5 * x[:, 3_000] - 2
    return pd.DataFrame(x).add_prefix("x").assign(y=margin > rng.logistic(size=len(x)))


def prose(rng: np.random.Generator) -> pd.DataFrame:
    """100,000 texts of 50 words, which follow Zipf's law; one word in twenty matters."""
    letters = rng.choice(list("abcdefghijklmnopqrstuvwxyz"), (20_000, 8))
    words = np.array(["".join(row[: 3 + at % 6]) for at, row in enumerate(letters)], dtype=object)
    chances = 1 / np.arange(10, len(words) + 10)
    drawn = rng.choice(len(words), (100_000, 50), p=chances / chances.sum())
    margin = (2 * rng.normal(size=len(words)) * (rng.random(len(words)) < 0.05))[drawn].sum(axis=1)
    labels = margin - np.quantile(margin, 0.75) > rng.logistic(size=len(drawn))
    return pd.DataFrame({"note": [" ".join(row) for row in words[drawn]], "y": labels})


CASES = {"wide": wide, "wide_clear": wide_clear, "prose": prose}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--case", choices=CASES, action="append", help="default: all")
    parser.add_argument("--seconds", type=float, nargs="+", default=[5, 20])
    args, kept = parser.parse_args(), True
    print("| Table | Timeout | Search | Whole run | Trials | Cost over a constant's |")
    print("| --- " * 6 + "|")
    for case in args.case or CASES:
        table = CASES[case](np.random.default_rng(0))
        for seconds in args.seconds:
            keys = ["dataset.positive=True", "costs.fn=5", f"search.timeout={seconds}"]
            with tempfile.TemporaryDirectory() as folder:
                started = time.perf_counter()
                result = csopt.run([*keys, "tracking=off", f"output={folder}/run"], data=table)
                whole = time.perf_counter() - started
            search, constant = result["search"], result["baselines"]["constant"]["mean_cost"]
            kept &= search["seconds"] <= ALLOWED * seconds
            print(
                f"| {case} | {seconds:g} s | {search['seconds']:.1f} s | {whole:.1f} s | "
                f"{search['n_trials']} | {result['test']['mean_cost'] / constant:.2f} |",
                flush=True,
            )
    return int(not kept)


if __name__ == "__main__":
    sys.exit(main())
