"""How the files in this folder were written, by csopt 0.2.0.

They are never regenerated. This ran once, in an empty working folder, with that release and
csopt-lightgbm installed. It takes the tables of `v0_1`, and adds one as people write them.

Each run's report and charts are left out for their size, and so are the example data sets among
the code that the MLflow model carries.
"""

import os
import shutil
import socket
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import csopt

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parents[1]))
from released import asking  # noqa: E402
from released.asking import COSTS, TABLES  # noqa: E402
from released.v0_1 import make as first  # noqa: E402
from released.v0_1.make import BAD, FIVE, FOLDS, GRADES, SMALL, TREES, write_json  # noqa: E402

CARD = ["backend=scorecard", "backend.teacher=none"]
GENERATED = [*FIVE, "features=generated"]
# name: the table, the number of trials, and the keys
MODELS = {
    "blend": ("loans", 6, [*FIVE, *SMALL]),
    "mixed_blend": ("mixed", 8, [*FIVE, *SMALL]),
    "mixed_linear": ("mixed", 1, [*FIVE, "backend=linear", "features=plain"]),
    "three_classes": ("grades", 6, [GRADES, *SMALL]),
    "forest": ("mixed", 1, [*FIVE, "backend=forest", "backend.n_trees=4"]),
    "network": ("mixed", 1, [*FIVE, "backend=network", "backend.width=4"]),
    "svm": ("loans", 1, [*FIVE, "backend=svm"]),
    "lightgbm": ("loans", 2, [*FIVE, "backend=lightgbm", "backend.n_rounds=8"]),
    "scorecard": ("mixed", 1, [*FIVE, *CARD]),
    "scorecard_three": ("grades", 1, [GRADES, *CARD]),
    "prose": ("mixed", 1, [*GENERATED, "backend=linear", "dataset.text=remark"]),
    "generated_linear": ("written", 1, [*GENERATED, "backend=linear", "dataset.time=paid"]),
    "generated_xgboost": ("written", 1, [*GENERATED, *TREES]),
    "written": ("written", 1, [*FIVE, "backend=linear", "features=plain", "dataset.time=paid"]),
    "monotone": ("loans", 1, [*FIVE, *TREES, "dataset.monotone={risk:1}"]),
    "formula": ("loans", 1, [*BAD, "costs.fn='2 + amount / 3'", "costs.fp=2", *TREES]),
    "outcome": (
        "written",
        1,
        [*BAD, "costs.fn=lost", "costs.fp=4", "dataset.outcome=[lost]", "backend=linear"],
    ),
    "floor": ("loans", 1, [*FIVE, "backend=linear", "decide.min_recall=0.85", "decide.priors=0.2"]),
    "share": ("loans", 1, [*FIVE, "backend=linear", "decide.share=0.2"]),
    "capacity": ("loans", 1, [*FIVE, "backend=linear", "decide.capacity=2", "decide.per=day"]),
    "todays_rule": ("loans", 1, [*FIVE, "backend=linear", "baseline.score=risk"]),
    "macro_f1": ("grades", 1, ["task=metric", "task.metric=macro_f1", "backend=linear"]),
}
FOLDERS = {
    "auto": (8, None, [*FIVE, *SMALL]),
    "auto_killed": (12, 9, FIVE),
    "linear": (4, None, [*FIVE, "backend=linear"]),
    "xgboost_killed": (9, 6, [*FIVE, "backend=xgboost"]),
    "fmeasure": (3, None, [*BAD, "task=fmeasure", "task.beta=2", "backend=linear"]),
    "scorecard": (2, None, [*FIVE, "backend=scorecard"]),
    "written": (2, None, [*FIVE, "backend=linear", "dataset.path=written.csv"]),
}


def written(n_rows, seed):
    """Units, separators, zones, words among numbers, and codes that differ in a trailing zero."""
    rng = np.random.default_rng(seed)
    income, debt = rng.integers(1_000, 60_000, n_rows), rng.integers(500, 30_000, n_rows)
    shop = rng.integers(0, 60, n_rows)
    paid = pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(0, 700_000, n_rows), "min")
    risk = 2 * np.log(debt / income) + 2 * (shop % 3 == 0) + 2 * (paid.hour < 8)
    bad = rng.logistic(size=n_rows) < risk
    opened = paid - pd.to_timedelta(rng.integers(10, 900, n_rows), "D")
    return pd.DataFrame(
        {
            "income": [f"{each:,}" for each in income],
            "debt": debt,
            "amount": rng.integers(1, 30, n_rows),
            "rate": [f"{each:.1f}%" for each in rng.uniform(3, 20, n_rows) + 3 * bad],
            "visits": np.where(rng.random(n_rows) < 0.05, "<5", rng.integers(5, 90, n_rows)),
            "code": rng.choice(["250.1", "250.10", "V57", "07", "7"], n_rows),
            "shop": [f"S{each}" for each in shop],
            "day": rng.choice(["Mon", "Tue", "Wed"], n_rows),
            "opened": opened.strftime("%d/%m/%Y"),
            "paid": paid.strftime("%Y-%m-%dT%H:%M:%S") + rng.choice(["+01:00", "+02:00"], n_rows),
            "lost": (bad * rng.uniform(5, 30, n_rows)).round(1),
            "status": np.where(bad, "bad", "good"),
        }
    )


def write_tables():
    (HERE / "tables").mkdir()
    written(400, 0).to_csv(HERE / "tables" / "written.csv", index=False)
    written(24, 1).to_csv(HERE / "tables" / "written_new.csv", index=False)
    for folder in (TABLES, HERE / "tables"):
        shutil.copytree(folder, ".", dirs_exist_ok=True)


def new_rows(table):
    return f"{'' if table == 'written' else '../v0_1/'}tables/{table}_new.csv"


def explained(model, rows):
    """What needs no more than the model, and what this release added to the answers."""
    model, rows = csopt.load(model), pd.read_csv(HERE / rows)
    monitored = model.monitor(rows)
    said = {"scorecard": model.scorecard, "monitor": {"scores": monitored["scores"]}}
    names = model.baselines
    said["baselines"] = {name: model.baseline(name).predict_proba(rows) for name in names}
    return asking.plain(said)


def write_models():
    (folder := HERE / "models").mkdir()
    for name, (table, n_trials, keys) in MODELS.items():
        common = [f"dataset.path={table}.csv", f"search.n_trials={n_trials}", "tracking=off"]
        common += ["dataset.drop=lost"] * (table == "written" and name != "outcome")
        csopt.run([*common, *FOLDS, *keys, f"output=model_{name}"])
        file = shutil.copy(f"model_{name}/model/model.csopt", folder / f"{name}.csopt")
        said = first.answers(file, new_rows(table)) | {"more": explained(file, new_rows(table))}
        write_json(file.with_suffix(".json"), said)
    bare = csopt.load("model_floor").save(folder / "without_rows.csopt", keep_rows=False)
    rows, questions = new_rows("loans"), {}
    answers = asking.ask_model(csopt.load(bare), pd.read_csv(HERE / rows), questions)
    said = {"rows": rows, "questions": questions, "python": answers, "commands": []}
    write_json(bare.with_suffix(".json"), said)


def write_folders():
    folder = HERE / "folders"
    for name, (n_trials, n_ended, keys) in FOLDERS.items():
        table = "written" if name == "written" else "loans"
        overrides = ["dataset.path=loans.csv", *FOLDS, *keys]
        overrides += ["dataset.drop=lost"] * (table == "written")
        tracking = "tracking.uri=mlflow.db" if name == "linear" else "tracking=off"
        whole = [*overrides, f"search.n_trials={n_trials}", tracking, f"output={name}"]
        about = {"overrides": overrides, "n_trials": n_trials}
        if n_ended:
            first.kill_amid_trial(whole, name, n_ended)
        else:
            csopt.run(whole)
            about |= first.answers(name, new_rows(table))
        shutil.copytree(name, folder / name, ignore=shutil.ignore_patterns("*.html", "charts"))
        write_json(folder / f"{name}.json", about | {"trials": first.ended_trials(name)})
    rows = asking.loans("loans_new")[0]
    of_trials = {
        file.name: asking.ask_model(csopt.load(file), rows, {})
        for file in sorted(Path("linear/trials").glob("*.csopt"))
    }
    write_json(folder / "linear_trials.json", of_trials)


def objects():
    (X, y), few = asking.loans("loans"), {"n_trials": 2, "cv": 2, "backend": "linear"}
    card = {"backend": "scorecard", "params": {"teacher": "none"}}
    made = first_objects()
    made["estimator_metric_search"] = csopt.MetricSearchCV("mcc", **few).fit(X, y)
    made["estimator_generated"] = csopt.CostSearchCV(COSTS, features="generated", **few).fit(X, y)
    made["estimator_scorecard"] = csopt.CostSensitiveClassifier(COSTS, **card).fit(X, y)
    made["scorer_formula"] = csopt.cost_scorer({"bad": {"good": "2 * amount"}, "good": {"bad": 3}})
    made["tuned_xgboost"] = csopt.tune_xgboost(
        {"max_depth": 2, "nthread": 1},
        *asking.numbers("loans"),
        [[0, 1], [5, 0]],
        n_trials=4,
        cv=2,
        tracking=False,
        num_boost_round=8,
    )
    return made


first_objects = first.objects


def main():
    assert csopt.__version__ == "0.2.0"
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    socket.gethostname = lambda: "host"  # A finished study records it.
    first.HERE, first.objects = HERE, objects
    # A share takes no new costs that differ by row, so such costs come without one.
    first.TWO_CLASSES["per row"]["share"] = 1
    write_tables()
    write_models()
    first.write_pickles()
    write_folders()
    first.write_logged_model()


if __name__ == "__main__":
    main()
