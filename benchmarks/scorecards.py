"""Scorecards on the business tables of two classes: their cost, its sources, and their speed.

    python benchmarks/scorecards.py kept RESULTS_CSV [--label scorecard] [--blend csopt]
    python benchmarks/scorecards.py ablation DATA_DIR
    python benchmarks/scorecards.py scale DATA_DIR
    python benchmarks/scorecards.py speed

`kept` reads what business.py recorded for the scorecard, the blend, optbinning and the constant.
`ablation` makes single fits at the default settings, with no search and no calibration.
`scale` fits one calibrated card on the labels, with and without the lenders' scale.
`speed` counts CPU seconds on one thread.
"""

import argparse
import itertools
import time
from collections.abc import Callable
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path

import numpy as np
import pandas as pd
import xgboost
from business_tables import TABLES, load
from compare import score
from scipy.special import softmax
from tasks import cheapest
from threadpoolctl import threadpool_limits

import csopt
from csopt.protocols import FitRequest, Rows

Scorecard = entry_points(group="csopt.backends")["scorecard"].load()
Bregman, CrossEntropy = (
    entry_points(group="csopt.losses")[name].load() for name in ("bregman", "cross_entropy")
)
BINARY = [name for name, table in TABLES.items() if len(table.classes) == 2]
LOSSES = {
    "cross-entropy": (CrossEntropy(), {}),
    "class weights": (CrossEntropy(), {"class_weights": True}),
    "Bregman": (Bregman(32.0), {}),
}


def geometric_mean(ratios: pd.DataFrame) -> pd.Series:
    return np.exp(np.log(ratios).mean())


def kept(results: Path, label: str, blend: str) -> None:
    rows = pd.read_csv(results).query("goal == 'cost' and status == 'ok' and table in @BINARY")
    costs = rows.pivot_table("score", ["table", "seed"], "label", sort=False)
    costs = costs[[label, blend, "optbinning", "constant"]].dropna().groupby("table").mean()
    costs["over optbinning"] = costs[label] / costs["optbinning"]
    costs["kept"] = (costs["constant"] - costs[label]) / (costs["constant"] - costs[blend])
    sizes = rows.pivot_table("n_conditions", "table", "label")
    sizes = sizes[[label, "optbinning"]].add_suffix(" conditions")
    print(costs.join(sizes).round(3).to_string())
    print(f"Geometric mean over optbinning: {geometric_mean(costs['over optbinning']):.3f}")
    print(f"Median share of the saving kept: {costs['kept'].median():.1%}")


def scale(folder: Path, seeds: list[int]) -> None:
    found = []
    for name, seed in itertools.product(BINARY, seeds):
        split, made = load(name, folder, seed), []
        for params in ({}, {"scale": {"score": 600, "odds": 50, "pdo": 20}}):
            card = csopt.CostSensitiveClassifier(backend="scorecard", R=32, cv=3, params=params)
            card.fit(split.train, split.train_labels, costs=split.train_costs)
            made.append(card.predict(split.test, costs=split.test_costs))
        plain, scaled = (score(split, decisions)[0] for decisions in made)
        found.append((name, scaled / plain, np.mean(made[0] == made[1])))
    means = pd.DataFrame(found, columns=["table", "cost", "same decision"]).groupby("table").mean()
    print(means.round(4).to_string(), geometric_mean(means).round(4).to_string(), sep="\n")


def ablation(folder: Path, seeds: list[int]) -> None:
    costs: dict[tuple[str, int], dict[tuple[str, str], float]] = {}
    for name, seed in ((name, seed) for name in BINARY for seed in seeds):
        split = load(name, folder, seed)
        strong = csopt.CostSearchCV(backend=["linear", "xgboost"], loss="cross_entropy", n_trials=2)
        teacher = strong.fit(split.train, split.train_labels).model_
        train, test = map(teacher.schema.apply, (split.train, split.test))
        costs[name, seed] = {}
        for source, taught in {"labels": None, "teacher": teacher.validation.proba}.items():
            rows = Rows(train, split.train_labels, split.train_costs, taught=taught)
            for title, (loss, params) in LOSSES.items():
                card = Scorecard().fit(FitRequest(rows, loss, Scorecard.defaults | params)).model
                decisions = cheapest(softmax(card.margins(test), axis=1), split.test_costs)
                costs[name, seed][source, title] = score(split, decisions)[0]
    table = pd.DataFrame(costs).T.groupby(level=0, sort=False).mean()
    table = table.div(table["labels", "cross-entropy"], axis=0)
    table.loc["geometric mean"], table.loc["median"] = geometric_mean(table), table.median()
    print("Test cost over that of cross-entropy on the labels")
    print(table.round(3).to_string())


def seconds(call: Callable[[], object]) -> float:
    began = time.process_time()
    call()
    return time.process_time() - began


def speed(sizes: list[int]) -> None:
    for n_rows in sizes:
        random = np.random.default_rng(0)
        X = pd.DataFrame(random.standard_normal((n_rows, 50), dtype=np.float32))
        risk = softmax(np.outer(X.iloc[:, :12].sum(axis=1) - 2, [0, 1]), axis=1)
        labels = (random.random(n_rows) < risk[:, 1]).astype(int)
        costs = np.array([[0, 1], [5, 0]]) * random.uniform(1, 2, (n_rows, 2, 2))
        booster = partial(xgboost.XGBClassifier(n_estimators=100, n_jobs=1).fit, X, labels)
        turns = []
        for _ in range(3 if n_rows <= 10_000 else 1):
            rows = Rows(X, labels, costs, taught=risk)
            card = partial(Scorecard().fit, FitRequest(rows, Bregman(32.0), Scorecard.defaults))
            turns.append([seconds(card), seconds(booster)])
        ours, theirs = np.min(turns, axis=0)
        print(f"{n_rows:>9,} rows: {ours:.2f} s, XGBoost {theirs:.2f} s, ratio {ours / theirs:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["kept", "ablation", "scale", "speed"])
    parser.add_argument("path", type=Path, nargs="?")
    parser.add_argument("--label", default="scorecard")
    parser.add_argument("--blend", default="csopt")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    given = parser.parse_args()
    with threadpool_limits(1):
        if given.what == "speed":
            speed(given.rows)
        elif given.path is None:
            parser.error(f"{given.what} needs a path")
        elif given.what == "kept":
            kept(given.path, given.label, given.blend)
        elif given.what == "scale":
            scale(given.path, given.seeds)
        else:
            ablation(given.path, given.seeds)


if __name__ == "__main__":
    main()
