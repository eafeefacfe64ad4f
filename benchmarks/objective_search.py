"""Test cost after `tune_xgboost`, over that of the built-in loss with the cheapest decision.

    python benchmarks/objective_search.py BUSINESS_DIR [--seeds 3] [--trials 24]
    python benchmarks/objective_search.py BUSINESS_DIR --teacher auto --rounds 100 --trials 4

Both sides have the same params and folds. The built-in side takes its rounds from `xgboost.cv`,
with early stopping on the log loss.
"""

import argparse
import time
from pathlib import Path

import business_tables
import numpy as np
import pandas as pd
import tasks
import xgboost as xgb
from sklearn.model_selection import StratifiedKFold

import csopt

PARAMS = {"max_depth": 4, "eta": 0.15, "subsample": 0.8, "max_bin": 64, "nthread": 1}
MOST_LEVELS = 60


def measure(split: tasks.Split, seed: int, n_trials: int, **more: object) -> dict[str, float]:
    rows = pd.concat([split.train, split.test])
    words = split.train.select_dtypes(exclude="number").nunique()
    rows = rows.astype(dict.fromkeys(words.index, "category"))
    rows = rows.drop(columns=words.index[words > MOST_LEVELS])
    rows.columns = [f"x{at}" for at in range(rows.shape[1])]
    X, X_test, y = rows[: len(split.train)], rows[len(split.train) :], split.train_labels
    folds = list(StratifiedKFold(3, shuffle=True, random_state=seed).split(X, y))
    started = time.process_time()
    tuned = csopt.tune_xgboost(
        PARAMS, X, y, split.train_costs, n_trials, cv=folds, tracking=False, **more
    )
    seconds = time.process_time() - started
    data = xgb.DMatrix(X, y, enable_categorical=True)
    rounds = len(xgb.cv(tuned.params, data, 1000, folds=folds, early_stopping_rounds=20))
    costs = split.test_costs
    ours, built_in = (
        tasks.paid(split.test_labels, tuned.objective.decide(model, X_test, costs=costs), costs)
        for model in (tuned.booster, xgb.train(tuned.params, data, rounds))
    )
    won = tuned.winner == "bregman"
    return {
        "ours": ours.mean(),
        "built_in": built_in.mean(),
        "won": won,
        "clear": won and "more than noise" in tuned.verdict,
        "seconds": seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--trials", type=int, default=24)
    parser.add_argument("--teacher")
    parser.add_argument("--rounds", type=int, default=1000, help="the most for tune_xgboost")
    parser.add_argument(
        "--tables", nargs="+", default=[*business_tables.TABLES.keys() - {"sms_spam"}]
    )
    args = parser.parse_args()
    print("| Table | Ratio | Bregman won | Beyond noise | CPU seconds |")
    print("| --- | --- | --- | --- | --- |")
    ratios, more = [], {"teacher": args.teacher, "num_boost_round": args.rounds}
    for name in sorted(args.tables):
        splits = (business_tables.load(name, args.data_dir, seed) for seed in range(args.seeds))
        results = (measure(each, at, args.trials, **more) for at, each in enumerate(splits))
        sums = pd.DataFrame(results).sum()
        ratios.append(sums["ours"] / sums["built_in"])
        counts = f"{sums['won']:.0f} | {sums['clear']:.0f} | {sums['seconds'] / args.seeds:.0f}"
        print(f"| {name} | {ratios[-1]:.3f} | {counts} |", flush=True)
    print(f"\nGeometric mean {np.exp(np.log(ratios).mean()):.3f}.")


if __name__ == "__main__":
    main()
