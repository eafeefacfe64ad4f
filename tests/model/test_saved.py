import json
import pickle
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from oracles import loans
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import csopt

COSTS = {"bad": {"good": "amount"}, "good": {"bad": 3}}


@pytest.fixture(scope="module")
def model():
    return csopt.CostSearchCV(COSTS, backend="linear", n_trials=1, cv=3).fit(*loans()).model_


def parts_of(file):
    with zipfile.ZipFile(file) as archive:
        return json.loads(archive.read("state.json")), archive.read("arrays.zst")


@pytest.mark.slow
def test_a_new_process_gives_identical_probabilities_and_decisions(model, tmp_path):
    X = loans(seed=1)[0]
    model.save(tmp_path / "model", keep_rows=True)
    X.to_pickle(tmp_path / "rows")
    script = (
        "import csopt, pandas; "
        "csopt.load('.').decide(pandas.read_pickle('rows'), min_recall=0.9).to_pickle('decided')"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    decided = pd.read_pickle(tmp_path / "decided")
    pd.testing.assert_frame_equal(decided, model.decide(X, min_recall=0.9), check_exact=True)


def test_loading_unpickles_nothing_and_shares_a_predictor_again(model, tmp_path, monkeypatch):
    file = model.save(tmp_path / "loans.csopt")
    for name in ("load", "loads", "Unpickler"):
        monkeypatch.delattr(pickle, name)
    loaded = csopt.load(file)
    assert loaded.costs == {"bad": {"bad": 0, "good": "amount"}, "good": {"bad": 3, "good": 0}}
    first, again = (parts_of(path)[0]["state"] for path in (file, loaded.save(tmp_path)))
    assert again["baselines"] == first["baselines"]
    assert len(again["predictors"]) == len(first["predictors"]) < len(first["baselines"]) - 1


def test_a_wrapped_estimator_loads_only_with_trust(tmp_path, monkeypatch):
    X, y = loans()
    pipeline = make_pipeline(FunctionTransformer(lambda rows: rows / 2), LogisticRegression())
    search = csopt.CostSearchCV(estimator=pipeline, cv=2).fit(X[["risk", "amount"]], y)
    search.model_.save(tmp_path)
    trusted = csopt.load(tmp_path, trust=True)
    np.testing.assert_array_equal(trusted.predict_proba(X), search.predict_proba(X))
    monkeypatch.delattr(pickle, "loads")
    with pytest.raises(csopt.CsoptError, match="trust=True"):
        csopt.load(tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda state: state.pop("costs"), "damaged"),
        (lambda state: state["predictors"].clear(), "damaged"),
        (
            lambda state: state["predictors"][0]["components"][0]["members"][0].update(backend="x"),
            "no backend called 'x'.*install",
        ),
    ],
)
def test_a_state_that_is_no_model_is_named(model, tmp_path, change, message):
    file = model.save(tmp_path)
    header, arrays = parts_of(file)
    change(header["state"])
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("state.json", json.dumps(header))
        archive.writestr("arrays.zst", arrays)
    with pytest.raises(csopt.CsoptError, match=message):
        csopt.load(tmp_path)


@pytest.mark.parametrize(
    ("present", "asked", "message"),
    [
        ("other", "run", "does not exist"),
        ("run/notes.txt", "run", "holds no csopt model"),
        ("run/config.yaml", "run", "no model yet"),
        ("sweep/0/model/model.csopt", "sweep", "several runs"),
        ("rows.csv", "rows.csv", "not a csopt model"),
    ],
)
def test_a_path_without_a_model_says_what_is_there(tmp_path, present, asked, message):
    (tmp_path / present).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / present).write_text("a,b")
    with pytest.raises(csopt.CsoptError, match=message):
        csopt.load(tmp_path / asked)
