"""How the files in this folder were written, by csopt 0.1.0.

They are never regenerated: they stand for what users of that release have on their disks. A test
that fails on them has found a fault in csopt. A later release gets a folder of its own.

This ran once, in an empty working folder, with the release and csopt-lightgbm installed. The same
release had already written `models/rows.csv`, the five models that are named after a built-in
backend with their `.csv` answers, and `folders/own_ranges_killed`.

Two things are left out for their size: each run's report and charts, and the example data sets
among the code that the MLflow model carries.
"""

import json
import os
import pickle
import shutil
import socket
import subprocess
import sys
import tarfile
import time
from pathlib import Path

import lightgbm as lgb
import numpy as np
import optuna
import pandas as pd
import xgboost as xgb
from sklearn.linear_model import LogisticRegression

import csopt
import csopt.protocols

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parents[1]))
from released import asking  # noqa: E402
from released.asking import COSTS, DEARER, TABLES  # noqa: E402

REVIEW = {"bad": {"good": 5, "review": 0.4}, "good": {"bad": 1, "review": 0.4}}
TWO_CLASSES = {
    "one cell": {"costs": {"fn": 20}},
    "per row": {"costs": {"bad": {"good": "amount"}, "good": {"bad": 3}}},
    "capacity": {"costs": REVIEW, "capacity": 2, "per": "day", "decision": "review"},
    "priors": {"priors": 0.1},
    "estimate": {"priors": "estimate"},
    "recall": {"min_recall": 0.8, "decision": "bad"},
    "precision": {"min_precision": 0.6, "min_recall": 0, "confidence": 0, "decision": "bad"},
}
THREE_CLASSES = {
    "dearer": {"costs": [[0, 1, 1], [9, 0, 9], [1, 1, 0]]},
    "capacity": {"capacity": 3, "decision": "late"},
    "priors": {"priors": {"bad": 0.1, "good": 0.8, "late": 0.1}},
    "recall": {"min_recall": 0.7, "decision": "bad"},
}
TWO_KEYS = ["costs.fn=20", "decide.priors=0.2", "decide.capacity=6", "decide.decision=bad"]
THREE_KEYS = ["costs.matrix=[[0,1,1],[9,0,9],[1,1,0]]", "decide.capacity=3", "decide.decision=late"]

FOLDS = ["search.folds=2", "search.repeats=1"]
BAD = ["dataset.target=status", "dataset.positive=bad"]
FIVE = [*BAD, "costs.fn=5", "costs.fp=1"]
TREES = ["backend=xgboost", "backend.n_rounds=8", "backend.max_depth=3"]
SMALL = ["backend.forest.n_trees=4", "backend.xgboost.n_rounds=8", "backend.network.width=4"]
GRADES = "costs.matrix=[[0,6,2],[1,0,1],[1,3,0]]"
# name: the table, the number of trials, and the keys
MODELS = {
    "blend": ("loans", 6, [*FIVE, *SMALL]),
    "three_classes": ("grades", 6, [GRADES, *SMALL]),
    "micro_f": ("grades", 1, ["task=fmeasure", "task.background=good", "backend=linear"]),
    "per_row": ("loans", 2, [*BAD, "costs.fn=amount", "costs.fp=4", "loss=bregman", *TREES]),
    "floor": ("loans", 1, [*FIVE, "backend=linear", "decide.min_recall=0.85", "decide.priors=0.2"]),
    "capacity": ("loans", 1, [*FIVE, "backend=linear", "decide.capacity=2", "decide.per=day"]),
    "mixed_linear": ("mixed", 1, [*FIVE, "backend=linear"]),
    "mixed_xgboost": ("mixed", 1, [*FIVE, *TREES]),
    "lightgbm": ("loans", 2, [*FIVE, "backend=lightgbm", "backend.n_rounds=8"]),
}
# name: the number of trials, how many end before the kill, and the keys. Every range is built in.
FOLDERS = {
    "auto": (8, None, FIVE),
    "auto_killed": (18, 15, FIVE),
    "linear": (4, None, [*FIVE, "backend=linear"]),
    "xgboost_killed": (9, 6, [*FIVE, "backend=xgboost"]),
    "fmeasure": (3, None, [*BAD, "task=fmeasure", "task.beta=2", "backend=linear"]),
    "fmeasure_killed": (6, 3, [*BAD, "task=fmeasure"]),
}
OWN_RANGES = [
    "dataset=german_numeric",
    "backend=linear",
    "backend.l2={low:0.01,high:100}",
    "loss=bregman",
    "loss.R={low:2,high:32}",
    "loss.warmup=0.2",
    "loss.ramp=0.5",
    *FOLDS,
]


def write_json(path, value):
    path.write_text(json.dumps(value, separators=(",", ":")) + "\n", encoding="utf-8")


def tables(n_rows, seed):
    rng = np.random.default_rng(seed)
    bad = rng.random(n_rows) < 0.3
    status = np.where(bad, "bad", "good")
    loans = pd.DataFrame(
        {
            "risk": rng.normal(1.8 * bad - 1).round(3),
            "age": np.where(rng.random(n_rows) < 0.1, np.nan, rng.integers(18, 80, n_rows)),
            "town": np.where(rng.random(n_rows) < 0.2 + 0.4 * bad, "Ely", "Rye"),
            "amount": rng.integers(1, 30, n_rows),
            "day": rng.choice(["Mon", "Tue", "Wed"], n_rows),
        }
    )
    late = ~bad & (loans["amount"] + rng.normal(0, 5, n_rows) > 20)
    words = ["paid", "on", "time", "missed", "a", "call", "moved", "house", "new", "job", "asked"]
    mixed = loans.assign(
        branch=[f"B{n:02}" for n in rng.integers(0, 45, n_rows) + (15 + 9 * seed) * bad],
        opened=pd.Timestamp("2020-01-01")
        + pd.to_timedelta(rng.integers(0, 700, n_rows) + 300 * bad, "D"),
        owner=rng.random(n_rows) < 0.7 - 0.4 * bad,
        insured=rng.choice(["yes", "no", ""], n_rows),
        town=loans["town"].mask(rng.random(n_rows) < 0.1),
        remark=[" ".join([*rng.choice(words, 7), "overdue" if b else "settled"]) for b in bad],
    )
    return {
        "loans": loans.assign(status=status),
        "grades": loans.assign(status=np.where(late, "late", status)),
        "mixed": mixed.assign(status=status),
    }


def write_tables():
    TABLES.mkdir()
    for suffix, made in (("", tables(240, 0)), ("_new", tables(24, 1))):
        for name, table in made.items():
            table.to_csv(TABLES / f"{name}{suffix}.csv", index=False)
    shutil.copytree(TABLES, ".", dirs_exist_ok=True)


def answers(model, rows):
    """What a model file or a run's folder says about `rows`, with the questions."""
    loaded = csopt.load(model)
    two = len(loaded.classes) == 2
    questions, keys = (TWO_CLASSES, TWO_KEYS) if two else (THREE_CLASSES, THREE_KEYS)
    return {
        "rows": rows,
        "questions": questions,
        "python": asking.ask_model(loaded, pd.read_csv(HERE / rows), questions),
        "commands": [
            {"keys": given, "answer": asking.ask_command(model, HERE / rows, given, Path())}
            for given in ([], keys)
        ],
    }


def write_models():
    folder = HERE / "models"
    for name, (table, n_trials, keys) in MODELS.items():
        common = [f"dataset.path={table}.csv", f"search.n_trials={n_trials}", "tracking=off"]
        csopt.run([*common, *FOLDS, *keys, f"output=model_{name}"])
        shutil.copy(f"model_{name}/model/model.csopt", folder / f"{name}.csopt")
    for file in folder.glob("*.csopt"):
        rows = (
            f"tables/{MODELS[file.stem][0]}_new.csv" if file.stem in MODELS else "models/rows.csv"
        )
        write_json(file.with_suffix(".json"), answers(file, rows))


def journal(folder):
    path = Path(folder, "study", "journal.log")
    lines = path.read_text(encoding="utf-8").split("\n")[:-1] if path.exists() else []
    return [json.loads(line) for line in lines]


def ended_trials(folder):
    """Each with the number, state, candidate and scores that `trials.json` would give it."""
    stored = [line["user_attr"] for line in journal(folder) if line["op_code"] == 8]
    records = [attrs["csopt"]["record"] for attrs in stored if "csopt" in attrs]
    return [
        {key: record[key] for key in ("number", "state", "candidate", "started")}
        | {"scores": {key: record["scores"][key] for key in ("value", "fold_scores", "metrics")}}
        for record in records
    ]


def kill_amid_trial(overrides, folder, n_ended):
    with subprocess.Popen([sys.executable, "-m", "csopt", "run", *overrides]) as process:
        while sum(line["op_code"] == 4 for line in journal(folder)) <= n_ended:
            assert process.poll() is None
            time.sleep(0.002)
        process.kill()


def write_folders():
    folder = HERE / "folders"
    for name, (n_trials, n_ended, keys) in FOLDERS.items():
        overrides = ["dataset.path=loans.csv", *FOLDS, *keys]
        tracking = "tracking.uri=mlflow.db" if name == "linear" else "tracking=off"
        whole = [*overrides, f"search.n_trials={n_trials}", tracking, f"output={name}"]
        about = {"overrides": overrides, "n_trials": n_trials}
        if n_ended:
            kill_amid_trial(whole, name, n_ended)
        else:
            csopt.run(whole)
            about |= answers(name, "tables/loans_new.csv")
        shutil.copytree(name, folder / name, ignore=shutil.ignore_patterns("*.html", "charts"))
        write_json(folder / f"{name}.json", about | {"trials": ended_trials(name)})
    trials = ended_trials(folder / "own_ranges_killed")
    about = {"overrides": OWN_RANGES, "n_trials": 6, "trials": trials}
    write_json(folder / "own_ranges_killed.json", about)
    rows = asking.loans("loans_new")[0]
    of_trials = {
        file.name: asking.ask_model(csopt.load(file), rows, {})
        for file in sorted(Path("linear/trials").glob("*.csopt"))
    }
    write_json(folder / "linear_trials.json", of_trials)


def write_logged_model():
    import mlflow

    def anonymous(member):
        if "__pycache__" in member.name or member.name.endswith(".csv.gz"):
            return None
        return member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    where = asking.read_json("linear/result.json")["mlflow"]
    mlflow.set_tracking_uri(where["tracking_uri"])
    folder = mlflow.artifacts.download_artifacts(where["model_uri"], dst_path="logged")
    with tarfile.open(HERE / "logged_model.tar.xz", "w:xz", preset=9) as archive:
        archive.add(folder, "model", filter=anonymous)
    model, rows = mlflow.pyfunc.load_model(folder), asking.loans("loans_new")[0]
    dearer = model.get_raw_model().decide(rows, DEARER, capacity=5)
    said = {"predict": model.predict(rows), "dearer": dearer}
    write_json(HERE / "logged_model.json", asking.plain(said))


def estimators():
    (X, y), (A, b) = asking.loans("loans"), asking.numbers("loans")
    one, cost, cone = csopt.CostSensitiveClassifier, csopt.CostSearchCV, csopt.ConeSearchCV
    few = {"n_trials": 3, "cv": 2}
    own = {"R": [2, 8], "l2": csopt.protocols.Float(0.1, 10, log=True)}
    small = {"forest.n_trees": 4, "xgboost.n_rounds": 8, "network.width": 4}
    wrapped = {
        "estimator": LogisticRegression(),
        "param_distributions": {"C": {"low": 0.01, "high": 10.0, "log": True}},
    }
    return {
        "classifier": one(COSTS, params={"n_rounds": 8, "max_depth": 2}).fit(X, y),
        "classifier_cv": one(COSTS, backend="linear", R=8, params={"l2": 3.0}, cv=2).fit(X, y),
        "classifier_per_row": one(backend="linear").fit(A, b, costs=asking.per_row(A[:, 2])),
        "classifier_forest": one(
            COSTS, backend="forest", loss="cross_entropy", params={"n_trees": 3}
        ).fit(X, y),
        "classifier_lightgbm": one(COSTS, backend="lightgbm", params={"n_rounds": 8}).fit(X, y),
        "cost_search": cost(COSTS, backend="linear", param_distributions=own, **few).fit(X, y),
        "cost_search_blend": cost(COSTS, param_distributions=small, n_trials=5, cv=2).fit(X, y),
        "cost_search_wrapped": cost([[0, 1], [5, 0]], **wrapped, **few).fit(A, b),
        "cone_search": cone(beta=2, backend="svm", pos_label="bad", **few).fit(X, y),
        "cone_search_wrapped": cone(**wrapped, n_candidates=2, **few).fit(A, b),
    }


def objects():
    made = {f"estimator_{name}": estimator for name, estimator in estimators().items()}
    made["model_blend"] = csopt.load(HERE / "models" / "blend.csopt")
    made["model_mixed"] = csopt.load(HERE / "models" / "mixed_linear.csopt")
    made["scorer_cost"] = csopt.cost_scorer(COSTS)
    made["scorer_savings"] = csopt.savings_scorer({"bad": {"good": "amount"}, "good": {"bad": 3}})
    (A, b), matrix = asking.numbers("loans"), [[0, 1], [5, 0]]
    for library in ("xgboost", "lightgbm"):
        objective = getattr(csopt, f"{library}_objective")
        made[f"objective_{library}"] = objective(matrix)
        made[f"objective_{library}_per_row"] = objective(asking.per_row(A[:, 2]), R=8, ramp=4)
        made[f"objective_{library}_named"] = objective(matrix, loss="cross_entropy")
        made[f"metric_{library}"] = objective(matrix).metric()
        made[f"metric_{library}_per_row"] = objective(matrix).metric(asking.per_row(A[:, 2]))
    objective = csopt.xgboost_objective(matrix)
    made["booster_xgboost"] = xgb.XGBClassifier(
        objective=objective,
        eval_metric=objective.metric(),
        base_score=objective.base_score(b),
        n_estimators=5,
        max_depth=2,
    ).fit(A, b, eval_set=[(A, b)], verbose=False)
    params = csopt.lightgbm_objective(matrix).params()
    made["booster_lightgbm"] = lgb.LGBMClassifier(n_estimators=5, verbosity=-1, **params).fit(A, b)
    made["sampler_cone"] = csopt.ConeSampler(2.0, strategy="bisection", max_fits=7, seed=0)
    study = optuna.create_study(direction="maximize", sampler=csopt.ConeSampler(2.0, seed=0))
    study.optimize(asking.flag_by_t, n_trials=3)
    made["study_cone"] = study
    return made


def write_pickles():
    folder = HERE / "pickles"
    folder.mkdir()
    made = objects()
    for name, value in made.items():
        content = pickle.dumps(value)
        (folder / f"{name}.pkl").write_bytes(content)
        write_json(folder / f"{name}.json", asking.ask_pickle(name, pickle.loads(content)))
    # The file of a wrapped estimator's model holds a pickle too.
    file = made["estimator_cost_search_wrapped"].model_.save(folder / "wrapped.csopt")
    said = asking.ask_model(csopt.load(file, trust=True), asking.numbers("loans_new")[0], {})
    write_json(folder / "wrapped.json", said)


def main():
    assert csopt.__version__ == "0.1.0"
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    socket.gethostname = lambda: "host"  # A finished study records it.
    write_tables()
    write_models()
    write_pickles()
    write_folders()
    write_logged_model()


if __name__ == "__main__":
    main()
