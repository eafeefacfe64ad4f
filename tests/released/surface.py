"""The public names of the installed csopt, one to a line, found by using it.

At a release, `python -m released.surface FILE`, run in `tests`, writes that release's snapshot.
"""

import ast
import contextlib
import inspect
import json
import re
import sys
import tempfile
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path

import numpy as np
import optuna
import yaml
from released.asking import COSTS, TABLES, command, fitted_names, flag_by_t, loans, read_json
from sklearn.linear_model import LogisticRegression

import csopt

COMMANDS = ("run", "predict", "evaluate", "report", "ui", "plugins")
MODEL_MEMBERS = ("classes", "costs", "decide", "decisions", "predict", "predict_proba", "save")
OPTIONS = {
    "dataset": "abalone10 abalone12 bank_marketing contraceptive default german german_numeric",
    "task": "cost fmeasure",
    "backend": "auto forest linear network svm xgboost",
    "loss": "auto bregman cross_entropy",
    "strategy": "auto bisection cone cone_threshold dinkelbach grid imbalance threshold",
    "search": "default quick thorough",
    "tracking": "default off",
}
# The keys of these come from the data or from the search.
OPEN_MAPPINGS = ("params", "features", "backend_params", "loss_params", "settled")


def signature(function):
    """Without `self` and types. A default that is no literal shows as `...`."""
    kept = []
    for parameter in inspect.signature(function).parameters.values():
        default = parameter.default
        if default is not parameter.empty:
            try:
                ast.literal_eval(repr(default))
            except (SyntaxError, ValueError):
                default = ...
        if parameter.name != "self":
            kept.append(parameter.replace(annotation=parameter.empty, default=default))
    return str(inspect.Signature(kept)).replace("Ellipsis", "...")


def members(name, owner, names):
    for attribute in names:
        member = inspect.getattr_static(owner, attribute, None)
        if inspect.isfunction(member) or isinstance(member, staticmethod | classmethod):
            yield f"{name}.{attribute}{signature(getattr(owner, attribute))}"
        elif hasattr(owner, attribute):
            yield f"{name}.{attribute}"


def own_names(kind):
    """What csopt defines on a class. scikit-learn generates the `set_*_request` methods."""
    bases = [base for base in kind.__mro__ if base.__module__.startswith("csopt")]
    names = {name for base in bases for name in vars(base)}
    hidden = re.compile(r"_(?!_call__).*|test_.*|set_.*_request")
    return sorted(name for name in names if not hidden.fullmatch(name))


def python_names():
    for module in map(import_module, ["csopt", "csopt.protocols", "csopt.testing"]):
        for short in sorted(module.__all__):
            name, value = f"{module.__name__}.{short}", getattr(module, short)
            is_class = inspect.isclass(value)
            is_built = is_class and inspect.isfunction(value.__init__)
            is_called = inspect.isfunction(value) or (
                is_built and not getattr(value, "_is_protocol", False)
            )
            yield name + (signature(value) if is_called else "")
            if is_class:
                yield from members(name, value, own_names(value))


def returned_objects():
    X, y = loans("loans")
    search = {"backend": "linear", "n_trials": 2, "cv": 2}
    estimators = [
        csopt.CostSensitiveClassifier(COSTS, backend="linear", cv=2),
        csopt.CostSearchCV(COSTS, loss="bregman", **search),
        csopt.ConeSearchCV(loss="bregman", **search),
    ]
    for estimator in estimators:
        yield from fitted(type(estimator).__name__, estimator.fit(X, y))
    own = {"estimator": LogisticRegression(), "param_distributions": {"C": [0.1, 1.0]}}
    for kind in (csopt.CostSearchCV, csopt.ConeSearchCV):
        wrapping = kind(**own, n_trials=2, cv=2).fit(X[["risk"]], y)
        yield from fitted(f"{kind.__name__} with estimator", wrapping)

    model = estimators[0].model_
    yield from members("object DecisionModel", model, MODEL_MEMBERS)
    table = model.decide(X, capacity=5, decision="bad", priors=0.2)
    yield from (f"object DecisionModel.decide: column {name}" for name in table)
    yield from (f"object DecisionModel.decide: attrs {name}" for name in table.attrs)
    returned = {"cost_scorer": csopt.cost_scorer(), "savings_scorer": csopt.savings_scorer()}
    for name in ("xgboost_objective", "lightgbm_objective"):
        objective = getattr(csopt, name)(COSTS)
        returned |= {name: objective, f"{name}.metric": objective.metric()}
    for name, value in returned.items():
        attributes = [key for key in getattr(value, "__dict__", ()) if not key.startswith("_")]
        yield from members(f"object {name}", value, {*own_names(type(value)), *attributes})

    study = optuna.create_study(direction="maximize", sampler=csopt.ConeSampler())
    study.optimize(flag_by_t, n_trials=2)
    yield from fields("object ConeSampler.bound: ", study.sampler.bound(study))
    yield from fields("object ConeSampler.report: user_attrs ", study.trials[0].user_attrs)


def fitted(name, estimator):
    for attribute in fitted_names(estimator):
        yield f"object {name}: {attribute}"
        if attribute in ("cv_results_", "best_params_", "history_"):
            value = getattr(estimator, attribute)
            keys = value[0] if isinstance(value, list) else value
            yield from (f"object {name}: {attribute} {key}" for key in keys)


def leaves(tree, path=""):
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from leaves(value, f"{path}{key}.")
        else:
            yield f"{path}{key}", value


def command_line():
    for name in COMMANDS:
        options = command(name, "--help").partition("options:")[2].partition("\n\n")[0]
        usages = [line.strip().split("  ")[0] for line in re.findall(r"(?m)^  -.*", options)]
        yield from (f"flag {name} {flag}" for flag in re.findall(r"-[-\w]+", " ".join(usages)))
    defaults = dict(leaves(yaml.safe_load(command("run", "--cfg", "dataset.path=rows.csv"))))
    for key, value in (defaults | {"dataset.path": None}).items():
        yield f"key {key} = {json.dumps(value)}"
    for group, options in OPTIONS.items():
        for option in options.split():
            command("run", "--cfg", "dataset.path=rows.csv", f"{group}={option}")
            yield f"option {group}={option}"
    for group in ("backends", "losses", "strategies"):
        for point in entry_points(group=f"csopt.{group}"):
            if point.dist.name == "csopt":
                kind = point.load()
                params = (
                    kind().defaults if group == "backends" else inspect.signature(kind).parameters
                )
                yield from (f"param {point.name}.{param}" for param in params)


def fields(prefix, value, path=""):
    if isinstance(value, list):
        for item in value:
            yield from fields(prefix, item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            inner = f"{path}.{key}" if path else key
            yield prefix + inner
            if key not in OPEN_MAPPINGS:
                yield from fields(prefix, item, inner)


def logged(prefix, client, runs):
    def files(run_id, path=None):
        for entry in client.list_artifacts(run_id, path):
            yield from files(run_id, entry.path) if entry.is_dir else [entry.path]

    for run in runs:
        kind = run.data.tags.get("csopt.kind", "own run")
        tags = [tag for tag in run.data.tags if re.match(r"csopt|mlflow\.parentRunId", tag)]
        named = {"param": run.data.params, "metric": run.data.metrics, "tag": tags}
        for what, names in (named | {"artifact": files(run.info.run_id)}).items():
            yield from (f"mlflow {prefix} {kind}: {what} {name}" for name in names)


def runs():
    """What runs write. This needs an empty working folder."""
    import mlflow

    common = [f"dataset.path={TABLES / 'loans.csv'}", "dataset.positive=bad"]
    common += ["search.folds=3", "search.repeats=1", "dataset.weight=amount"]
    small = ["backend.forest.n_trees=4", "backend.xgboost.n_rounds=8", "backend.network.width=4"]
    searches = [
        # Enough trials for some to be pruned.
        ("cost", ["costs.fn=5", "backend=linear", "loss=bregman", "search.n_trials=24"]),
        ("cost", ["costs.fn=5", *small, "search.n_trials=4", "tracking=off"]),
        ("fmeasure", ["task=fmeasure", "backend=linear", "loss=bregman", "search.n_trials=1"]),
    ]
    store = f"sqlite:///{Path('mlflow.db').resolve()}"
    for number, (task, keys) in enumerate(searches):
        folder = Path(f"run{number}")
        where = [f"output={folder}", f"tracking.uri={store}", f"tracking.experiment={folder}"]
        result = csopt.run([*common, *keys, *where])
        assert result == read_json(folder / "result.json")
        yield from fields(f"result {task}: ", result)
        yield from fields(f"trials {task}: ", read_json(folder / "trials.json"))
        command("evaluate", folder, TABLES / "loans_new.csv", "-o", "scores.json")
        yield from fields(f"evaluate {task}: ", read_json("scores.json"))
        yield from files_of(task, folder)
        if "tracking=off" not in keys:
            client = mlflow.MlflowClient(store)
            experiment = client.get_experiment_by_name(str(folder)).experiment_id
            yield from logged(task, client, client.search_runs([experiment]))
            model = client.get_logged_model(result["mlflow"]["model_uri"].rpartition("/")[2])
            yield f"mlflow {task} model: name {model.name}"
            described = mlflow.artifacts.load_text(f"{model.artifact_location}/MLmodel")
            for side in ("inputs", "outputs"):
                columns = json.loads(yaml.safe_load(described)["signature"][side])
                typed = [f"{column['name']}: {column['type']}" for column in columns]
                yield f"mlflow {task} model: {side} {', '.join(typed)}"

    tracking = {"uri": store, "experiment": "estimator"}
    search = csopt.CostSearchCV(COSTS, backend="xgboost", n_trials=1, cv=2, tracking=tracking)
    search.fit(*loans("loans"))
    experiment = client.get_experiment_by_name("estimator").experiment_id
    yield from logged("estimator", client, client.search_runs([experiment]))

    experiment = client.create_experiment("open")
    mlflow.set_tracking_uri(store)
    try:
        with mlflow.start_run(experiment_id=experiment) as own:
            search.set_params(backend="linear", tracking=True).fit(*loans("loans"))
    finally:
        mlflow.set_tracking_uri(None)
    yield from logged("open", client, [client.get_run(own.info.run_id)])


def files_of(task, folder):
    for file in folder.rglob("*"):
        name = re.sub(r"\d+", "N", file.relative_to(folder).as_posix())
        if file.is_file() and (not name.startswith("study/") or name == "study/journal.log"):
            yield f"file {task}: {name}"
    with np.load(folder / "evidence.npz") as arrays:
        yield from (f"file {task}: evidence.npz {name}" for name in arrays)


PARTS = {
    python_names: ("csopt.",),
    returned_objects: ("object ",),
    command_line: ("flag ", "key ", "option ", "param "),
    runs: ("result ", "trials ", "evaluate ", "file ", "mlflow "),
}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        lines = [line for part in PARTS for line in sorted(set(part()))]
    Path(sys.argv[1]).write_text("\n".join(lines) + "\n", encoding="utf-8")
