"""The questions put to each kind of fixture, through public names only.

The release answered them once, and the tests put them again to the installed csopt.
"""

import contextlib
import io
import json
import warnings
from importlib.metadata import entry_points
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import pytest

import csopt

RELEASES = sorted(Path(__file__).parent.glob("v[0-9]*"))
TABLES = RELEASES[0] / "tables"
COSTS = {"bad": {"good": 5}, "good": {"bad": 1}}
DEARER = {"bad": {"good": 12}, "good": {"bad": 1}}
NUMBERS = ["risk", "age", "amount"]


def each_released(argument, pattern):
    """Run a test for each release's files that match."""
    files = [file for release in RELEASES for file in sorted(release.glob(pattern))]
    assert files, pattern
    return pytest.mark.parametrize(
        argument, files, ids=lambda file: f"{file.parents[1].name}-{file.stem}"
    )


def read_json(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))


def plain(value):
    """`value` in the types of JSON. A frame becomes a list for each column."""
    if isinstance(value, pd.DataFrame):
        return plain(value.to_dict("list"))
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return float(f"{value:.8g}") if np.isfinite(value) else None
    return value if isinstance(value, str | int | None) else type(value).__name__


def assert_holds(now, then, where="answer"):
    """Require all that `then` holds of `now`, whose mappings may have more keys."""
    if isinstance(then, dict):
        assert isinstance(now, dict), where
        assert not then.keys() - now.keys(), f"{where} lacks {then.keys() - now.keys()}"
        for key in then:
            assert_holds(now[key], then[key], f"{where}.{key}")
    elif isinstance(then, list):
        assert isinstance(now, list), where
        assert len(now) == len(then), where
        for position, pair in enumerate(zip(now, then, strict=True)):
            assert_holds(*pair, f"{where}[{position}]")
    elif isinstance(then, float):
        assert now == pytest.approx(then, rel=1e-5, abs=1e-5), where
    else:
        assert now == then, where


def command(*arguments):
    """Run the `csopt` command in this process, and return what it printed."""
    (point,) = entry_points(group="console_scripts", name="csopt")
    out, err = io.StringIO(), io.StringIO()
    with (
        pytest.MonkeyPatch.context() as patch,
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        patch.setattr("sys.argv", ["csopt", *map(str, arguments)])
        try:
            code = point.load()()
        except SystemExit as stop:
            code = stop.code
    assert not code, err.getvalue()
    return out.getvalue()


def loans(name):
    rows = pd.read_csv(TABLES / f"{name}.csv")
    return rows.drop(columns="status"), rows["status"].to_numpy(dtype=str)


def numbers(name):
    X, y = loans(name)
    return X[NUMBERS].fillna(40).to_numpy(float), (y == "bad").astype(int)


def per_row(amounts):
    costs = np.zeros((len(amounts), 2, 2))
    costs[:, 0, 1], costs[:, 1, 0] = 2, amounts
    return costs


def ask_model(model, rows, questions):
    """`questions` are the arguments of `decide`, by a name for each set."""
    answers = {
        "classes": model.classes,
        "decisions": model.decisions,
        "costs": model.costs,
        "predict": model.predict(rows),
        "predict_proba": model.predict_proba(rows),
    }
    for name, arguments in {"own": {}, **questions}.items():
        with warnings.catch_warnings(action="ignore"):
            table = model.decide(rows, **arguments)
        figures = {key: value for key, value in table.attrs.items() if key != "notes"}
        answers[f"decide {name}"] = {"table": table, "attrs": figures}
    return plain(answers)


def ask_command(model, rows, keys, scratch):
    """What `csopt predict` and `csopt evaluate` give, without the wording."""
    command("predict", model, rows, *keys, "-o", scratch / "decided.csv")
    command("evaluate", model, rows, *keys, "-o", scratch / "scores.json")
    scores = read_json(scratch / "scores.json")
    figures = ("mean_cost", "f_measure", "saving")
    baselines = {
        name: {key: baseline[key] for key in figures if key in baseline}
        for name, baseline in scores["baselines"].items()
    }
    test = {key: value for key, value in scores["test"].items() if key != "interval"}
    return plain(
        {"predict": pd.read_csv(scratch / "decided.csv"), "test": test, "baselines": baselines}
    )


def rows_for(estimator, table):
    return (loans if hasattr(estimator, "feature_names_in_") else numbers)(table)


def ask_estimator(estimator):
    X, y = rows_for(estimator, "loans_new")
    fitted = {name: getattr(estimator, name) for name in fitted_names(estimator)}
    if study := fitted.pop("study_", None):
        fitted["study_"] = [[t.number, t.state.name, t.value, t.params] for t in study.trials]
    fitted["model_"] = ask_model(estimator.model_, X, {"dearer": {"costs": [[0, 9], [2, 0]]}})
    with warnings.catch_warnings(action="ignore"):
        answers = {
            "params": estimator.get_params(deep=False),
            "fitted": fitted,
            "predict": estimator.predict(X),
            "predict_proba": estimator.predict_proba(X),
            "score": estimator.score(X, y),
        }
        if "costs" in answers["params"]:
            answers["per row"] = estimator.predict(X, costs=per_row(np.arange(len(y))))
    return plain(answers)


def fitted_names(estimator):
    return sorted(name for name in vars(estimator) if name.endswith("_") and name[0] != "_")


class Cautious:
    """A classifier for the scorers to judge."""

    classes_ = np.array(["bad", "good"])

    def predict(self, X):
        return np.where(X["risk"] > -1, "bad", "good")


def ask_scorer(scorer):
    X, y = loans("loans_new")
    return plain([scorer(Cautious(), X, y), scorer(Cautious(), X, y, sample_weight=X["amount"])])


def train_booster(library, objective, metric):
    """A booster of five rounds on the training rows, and its metric's values there."""
    X, y = numbers("loans")
    history = {}
    if library == "xgboost":
        import xgboost as xgb

        data, params = xgb.DMatrix(X, y), objective.params(y) | {"max_depth": 2, "nthread": 1}
        watch = {"evals": [(data, "rows")], "evals_result": history, "verbose_eval": False}
        booster = xgb.train(params, data, 5, obj=objective, custom_metric=metric, **watch)
    else:
        import lightgbm as lgb

        params = objective.params() | {"num_leaves": 4, "verbosity": -1, "num_threads": 1}
        data, record = lgb.Dataset(X, y), [lgb.record_evaluation(history)]
        booster = lgb.train(params, data, 5, [data], ["rows"], feval=metric, callbacks=record)
    return booster, history["rows"]


def ask_objective(library, objective, is_per_row):
    booster, history = train_booster(library, objective, objective.metric([[0, 1], [5, 0]]))
    X, _ = numbers("loans")
    own = per_row(X[:, 2]) if is_per_row else None
    return plain(
        {
            "metric": history,
            "proba": objective.proba(booster, X)[:24],
            "decide": objective.decide(booster, X, costs=own)[:24],
            "dearer": objective.decide(booster, X, costs=[[0, 1], [12, 0]])[:24],
        }
    )


def ask_metric(library, metric):
    objective = getattr(csopt, f"{library}_objective")([[0, 1], [5, 0]])
    return plain(train_booster(library, objective, metric)[1])


def ask_booster(classifier):
    X, _ = numbers("loans_new")
    objective = classifier.objective
    return plain(
        {"proba": objective.proba(classifier, X), "decide": objective.decide(classifier, X)}
    )


def flag_by_t(trial):
    """An objective for ConeSampler, which flags fewer rows as t rises."""
    X, y = numbers("loans")
    flagged = X[:, 0] > 4 * trial.suggest_float("t", 0, 1) - 2
    return csopt.ConeSampler.report(trial, y, flagged.astype(int))


def ask_study(study):
    """Its trials and its bound, after two trials more."""
    study.optimize(flag_by_t, n_trials=2)
    bound = study.sampler.bound(study)
    return plain(
        {
            "trials": [[trial.params, trial.value] for trial in study.trials],
            "bound": {key: bound[key] for key in ("value", "reached", "steps")},
        }
    )


def ask_sampler(sampler):
    return ask_study(optuna.create_study(direction="maximize", sampler=sampler))


def ask_tuned(tuned):
    import xgboost as xgb

    (X, y), (new, _) = numbers("loans"), numbers("loans_new")
    course = {"obj": tuned.objective, "callbacks": tuned.callbacks}
    again = xgb.train(tuned.params, xgb.DMatrix(X, y), tuned.num_boost_round, **course)
    said = {"winner": tuned.winner, "verdict": tuned.verdict, "decide": tuned.decide(new)}
    said["trials"] = [trial.value for trial in tuned.study.trials]
    return plain(said | {"again": tuned.objective.proba(again, new)})


def ask_pickle(name, value):
    """The first word of `name` is the kind of object, and the second may be its library."""
    kind, _, rest = name.partition("_")
    if kind == "model":
        questions = {"dearer": {"costs": DEARER}, "floor": {"min_recall": 0.7}}
        rows = loans("mixed_new" if rest == "mixed" else "loans_new")[0]
        return ask_model(value, rows, questions)
    library = rest.partition("_")[0]
    if kind == "objective":
        return ask_objective(library, value, name.endswith("per_row"))
    if kind == "metric":
        return ask_metric(library, value)
    return {
        "estimator": ask_estimator,
        "scorer": ask_scorer,
        "booster": ask_booster,
        "sampler": ask_sampler,
        "study": ask_study,
        "tuned": ask_tuned,
    }[kind](value)
