"""The logged model gives the table of `csopt predict`, wherever it is loaded."""

import json
import os
import subprocess
import sys
import uuid
from pathlib import Path
from types import SimpleNamespace
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import mlflow
import numpy as np
import pandas as pd
import pytest
from mlflow.exceptions import MlflowException
from mlflow_server import free_port, listening
from tracked import Study

import csopt
from csopt._cli.main import main

pytestmark = pytest.mark.slow

NEW_ROWS = """\
id,amount,region,visits,ratio
a,120,north,3,0.5
b,4000,,7,-1.25
c,35,never seen,,
d,800,south,0,2
"""


@pytest.fixture(scope="module")
def loans(tmp_path_factory):
    """A run with text, gaps, whole numbers and a column of costs."""
    folder, random = tmp_path_factory.mktemp("loans"), np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "region": random.choice(["north", "south", "east", None], 300),
            "visits": random.integers(0, 9, 300),
            "ratio": random.normal(size=300),
            "amount": random.integers(10, 5000, 300),
        }
    )
    risk = rows["ratio"] + (rows["region"] == "north") - rows["visits"] / 3
    rows["status"] = np.where(risk + random.normal(size=300) > 0, "bad", "good")
    rows.to_csv(folder / "loans.csv", index=False)
    (folder / "new.csv").write_text(NEW_ROWS)
    (folder / "uv.lock").write_text("not ours to upload")
    (folder / "pyproject.toml").write_text("")
    overrides = [
        "dataset.path=loans.csv",
        "dataset.positive=bad",
        "costs.fn=amount",
        "costs.fp=400",
    ]
    overrides += ["backend=linear", "search.n_trials=2", "output=run"]
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        where = csopt.run(overrides)["mlflow"]
        again = csopt.run(overrides)["mlflow"]
        assert main(["predict", "run", "new.csv", "-o", "decided.csv"]) == 0
    return SimpleNamespace(
        where=where,
        again=again,
        rows=pd.read_csv(folder / "new.csv"),
        decided=pd.read_csv(folder / "decided.csv"),
        client=Study(where["tracking_uri"], "").client,
    )


@pytest.fixture
def store(loans, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", loans.where["tracking_uri"])
    monkeypatch.setattr(sys, "path", list(sys.path))  # MLflow puts the model's code in front.


def assert_as_predicted(table, loans):
    assert set(loans.decided["decision"]) == {"good", "bad"}
    pd.testing.assert_frame_equal(table, loans.decided, check_dtype=False, rtol=1e-5)


@pytest.mark.usefixtures("store")
def test_the_model_takes_raw_rows(loans):
    for uri in (loans.where["model_uri"], f"runs:/{loans.where['run_id']}/model"):
        model = mlflow.pyfunc.load_model(uri)
        assert_as_predicted(model.predict(loans.rows), loans)
    signature = model.metadata.signature
    assert signature.inputs.input_names() == ["region", "visits", "ratio", "amount"]
    assert signature.outputs.input_names() == list(loans.decided.columns)
    assert model.get_raw_model().classes == ("bad", "good")
    with pytest.raises(MlflowException, match="'amount' needs a number in every row"):
        model.predict(loans.rows.assign(amount=None))


@pytest.mark.filterwarnings("ignore::csopt.CsoptWarning")
@pytest.mark.usefixtures("store")
@pytest.mark.parametrize(
    ("names", "face"),
    [
        (["age", " income", "term\n(months)"], "estimator"),
        (["age", "income\xa0", "e\u0301tat"], "frame"),
        (["age", " income", "loan  amount"], "file"),
        ([10, 20, 30], "estimator"),
        ([10, 20, 30], "frame"),
    ],
)
def test_the_model_takes_the_very_frame_that_it_learnt_from(names, face, tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 3)), columns=names)
    y, experiment = X.sum(axis=1) > 0, uuid.uuid4().hex
    if face == "estimator":
        settings = {"n_trials": 1, "cv": 2, "tracking": {"experiment": experiment}}
        model = csopt.CostSearchCV(backend="linear", **settings).fit(X, y)
    else:
        keys = ["dataset.target=y", "costs.fn=2", "backend=linear", "search.n_trials=1"]
        keys += ["search.folds=2", f"tracking.experiment=e{experiment}", f"output={tmp_path}/run"]
        experiment = f"e{experiment}"
        if face == "file":
            X.assign(y=y).to_csv(tmp_path / "rows.csv", index=False)
            keys.append(f"dataset.path={tmp_path}/rows.csv")
        csopt.run(keys, data=X.assign(y=y) if face == "frame" else None)
        model = csopt.load(tmp_path / "run")
    found = [mlflow.get_experiment_by_name(experiment).experiment_id]
    (logged,) = mlflow.search_logged_models(found, output_format="list")
    served = mlflow.pyfunc.load_model(logged.model_uri)
    for rows in (X, X.rename(columns=lambda name: " ".join(str(name).split()))):
        assert list(served.predict(rows)["decision"]) == list(model.predict(X))
    with pytest.raises(MlflowException):
        served.predict(X.iloc[:, :2])


def test_repeating_the_command_logs_no_second_model(loans):
    run = loans.client.get_run(loans.where["run_id"])
    assert loans.again == loans.where
    assert len(run.outputs.model_outputs) == 1


def test_a_trials_model_loads(loans):
    parent = loans.client.get_run(loans.where["run_id"])
    for trial in Study(loans.where["tracking_uri"], parent.data.tags["csopt.study"]).runs("trial"):
        model = csopt.load(loans.client.download_artifacts(trial.info.run_id, "model.csopt"))
        assert list(model.decide(loans.rows).columns) == list(loans.decided.columns)


@pytest.mark.usefixtures("store")
def test_the_model_carries_its_code_and_asks_pip_for_the_rest(loans, tmp_path):
    folder = Path(mlflow.artifacts.download_artifacts(loans.where["model_uri"], dst_path=tmp_path))
    requirements = (folder / "requirements.txt").read_text()
    assert f"numpy=={np.__version__}" in requirements
    listed = {line.partition("==")[0] for line in requirements.split()}
    assert listed - {"numba"} == {"mlflow-skinny", "numpy", "pandas", "pyarrow", "scipy"}
    assert not {"uv.lock", "pyproject.toml"} & {path.name for path in folder.rglob("*")}
    # Like a machine with the requirements but without csopt: no site hooks, and no entry points
    # but the model's own. What is left out of the requirements cannot be imported.
    script = """
import importlib.metadata, sys
from functools import partial
code, data, rows = sys.argv[1:4]
sys.path[:0] = [code, *sys.argv[4:]]
sys.modules |= dict.fromkeys(["hydra", "omegaconf", "jinja2", "matplotlib", "optuna", "rich"])
sys.modules |= dict.fromkeys(["xgboost", "sklearn", "xopen", "chardet", "filelock"])
importlib.metadata.distributions = partial(importlib.metadata.distributions, path=[code])
import csopt, pandas
assert csopt.__file__.startswith(code)
print(*csopt.load(data).decide(pandas.read_csv(rows), reasons=1).decision)
"""
    (tmp_path / "new.csv").write_text(NEW_ROWS)
    places = [folder / "code", folder / "data" / "model", tmp_path / "new.csv"]
    command = [sys.executable, "-I", "-S", "-c", script, *places, Path(np.__file__).parents[1]]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout.split() == list(loans.decided["decision"]), done.stderr


@pytest.mark.usefixtures("store")
def test_a_registered_model_is_served(loans, tmp_path):
    version = mlflow.register_model(loans.where["model_uri"], "loans").version
    loans.client.set_registered_model_alias("loans", "champion", version)
    port = free_port()

    def post(body):
        address = f"http://127.0.0.1:{port}/invocations"
        request = Request(address, body.encode(), {"Content-Type": "application/json"})
        with build_opener(ProxyHandler({})).open(request) as answer:
            return pd.DataFrame(json.load(answer)["predictions"])

    arguments = ["-m", "mlflow", "models", "serve", "-m", "models:/loans@champion"]
    arguments += ["--host", "127.0.0.1", "--port", str(port), "--env-manager", "local"]
    # MLflow starts a bare "uvicorn".
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    with listening(
        arguments, port, tmp_path / "log", env=os.environ | {"PATH": path}, cwd=tmp_path
    ):
        for shape in ("records", "split"):
            body = f'{{"dataframe_{shape}": {loans.rows.to_json(orient=shape)}}}'
            assert_as_predicted(post(body), loans)
        with pytest.raises(HTTPError, match="400") as refusal:
            post(body.replace("120", "null"))
        assert "'amount' needs a number" in refusal.value.read().decode()
