"""Taught boosters on the business tables: what they cost, and what the teacher and the loss add.

    python benchmarks/students.py DATA_DIR FOLDER [--seeds 0 1 2]

FOLDER keeps each split's blend and results, so the same command resumes. Every budget is a number
of trials. The ablation makes single uncalibrated fits, all with the generated features.
"""

import argparse
import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from business_methods import StudyJob, constant
from business_tables import TABLES, load
from tasks import Split, cheapest, paid
from threadpoolctl import threadpool_limits

import csopt
from csopt._base.math.link import softmax
from csopt._base.records import Candidate
from csopt._base.spec import ComponentSpec
from csopt._data.table.dataset import Dataset
from csopt._data.table.split import make_splits
from csopt._features.view import ColumnView
from csopt._search.folds import Folds
from csopt._search.lessons import longer_lesson
from csopt._search.plan import Plan

BLEND_TRIALS, TRIALS = 20, 6
# Trees, depth, and the learning rates that suit the labels and the teacher.
SIZES = [(16, 3, 0.4, 0.5), (100, 4, 0.1, 0.3)]
LOSSES = {"cross_entropy": {}, "bregman": {"R": 32.0, "warmup": 0.7, "ramp": 0.3}}


def cost(split: Split, proba: np.ndarray) -> float:
    decisions = cheapest(proba, split.test_costs)
    return float(paid(split.test_labels, decisions, split.test_costs).mean())


def searched(split: Split, seed: int, **settings: object) -> csopt.DecisionModel:
    search = csopt.CostSearchCV(random_state=seed, **settings)
    return search.fit(split.train, split.train_labels, costs=split.train_costs).model_


def measure(split: Split, seed: int, saved: Path) -> dict[str, float]:
    if not saved.exists():
        searched(split, seed, n_trials=BLEND_TRIALS).save(saved, keep_rows=True)
    blend, boosted = csopt.load(saved), {"backend": "xgboost", "n_trials": TRIALS}
    student = searched(split, seed, **boosted, param_distributions={"teacher": saved})
    tuned = searched(
        split, seed, **boosted, loss="cross_entropy", param_distributions={"max_depth": 4}
    )
    test = student.schema.apply(split.test)
    always = constant(StudyJob(split, "cost", 0, seed))[0]
    return {
        "constant": float(paid(split.test_labels, always, split.test_costs).mean()),
        "blend": cost(split, blend.predict_proba(split.test)),
        "student": cost(split, student.predict_proba(split.test)),
        "tuned": cost(split, tuned.predict_proba(split.test)),
        "untaught": cost(split, student.baselines["untaught"].predictor.proba(test)),
        "bregman won": float(student.parts[0].loss == "bregman"),
    } | ablation(split, seed, blend)


def ablation(split: Split, seed: int, blend: csopt.DecisionModel) -> dict[str, float]:
    rows = Dataset(blend.schema.apply(split.train), split.train_labels, split.train_costs)
    test, costs = blend.schema.apply(split.test), {}
    plan = Plan(
        ComponentSpec("xgboost", {"teacher": "auto"}), seed=seed, view=ColumnView.of(blend.schema)
    )
    taught = Folds(rows, make_splits(rows, 1, 1, seed), plan)
    taught.lessons[None] = longer_lesson(rows, blend.predictor.proba, rows.costs, seed)
    sources = {"labels": taught.under(Plan(seed=seed, view=plan.view)), "teacher": taught}
    for n_rounds, depth, *rates in SIZES:
        for (source, folds), rate in zip(sources.items(), rates, strict=True):
            params = {"n_rounds": n_rounds, "max_depth": depth, "learning_rate": rate}
            for loss, settings in LOSSES.items():
                member = folds.refit(Candidate("xgboost", loss, params, settings, "generated"), {})
                costs[f"{n_rounds} {source} {loss}"] = cost(split, softmax(member.margins(test)))
    return costs


def geometric_mean(ratios: pd.DataFrame) -> pd.Series:
    return np.exp(np.log(ratios).mean())


def report(results: pd.DataFrame) -> None:
    costs = results.groupby(level=0, sort=False).mean()
    table = pd.DataFrame(
        {name: costs["student"] / costs[name] for name in ("tuned", "untaught", "blend")}
    )
    summary = {"geometric mean": geometric_mean(table)}
    table["kept"] = (costs["constant"] - costs["student"]) / (costs["constant"] - costs["blend"])
    table = pd.concat([table, pd.DataFrame(summary | {"median": table.median()}).T])
    print(f"The student's test cost over each rival's, on {len(results)} splits")
    print(table.round(3).to_string())
    print(f"The Bregman loss won {results['bregman won'].sum():.0f} of the searches.")
    for n_rounds, depth, *_ in SIZES:
        cells = costs.filter(regex=f"^{n_rounds} ")
        cells = cells.div(cells.iloc[:, 0], axis=0)
        summary = {"geometric mean": geometric_mean(cells), "median": cells.median()}
        summary["tables won"] = (cells < 1).sum()
        print(f"\n{n_rounds} trees of depth {depth}: test cost over that of the first column")
        print(pd.concat([cells, pd.DataFrame(summary).T]).round(3).to_string())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=[*TABLES])
    given, results = parser.parse_args(), {}
    warnings.simplefilter("ignore", csopt.CsoptWarning)
    for seed in given.seeds:
        for name in given.tables:
            saved = given.folder / f"{name}_{seed}"
            if not (file := saved.with_suffix(".json")).exists():
                with threadpool_limits(1):
                    costs = measure(load(name, given.data_dir, seed), seed, saved)
                file.write_text(json.dumps(costs), encoding="utf-8")
            results[name, seed] = json.loads(file.read_text(encoding="utf-8"))
    report(pd.DataFrame(results).T)


if __name__ == "__main__":
    main()
