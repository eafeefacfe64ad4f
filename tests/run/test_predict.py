"""`predict` and `evaluate` on the folder of a real run."""

import json

import numpy as np
import pandas as pd
import pytest
from oracles import loans

import csopt

REVIEW = {"bad": {"good": 5, "review": 0.3}, "good": {"bad": 1, "review": 0.3}}


def train(folder, *overrides):
    X, y = loans(800)
    X.assign(status=y).to_csv(folder / "loans.csv", index=False)
    keys = [f"dataset.path={folder / 'loans.csv'}", "dataset.positive=bad", "costs.fn=5"]
    keys += ["costs.fp=1", "backend=linear", "loss=cross_entropy", "search.n_trials=1"]
    return csopt.run([*keys, "tracking.enabled=false", f"output={folder / 'run'}", *overrides])


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train(tmp_path_factory.mktemp("decisions"))["output"]


@pytest.fixture
def new(tmp_path):
    X, y = loans(300, seed=1)
    # A further decimal keeps every row from being a twin of a training row, which is no evidence.
    X["risk"] += 0.0001
    X = X.assign(status=y, id=[f"{number:04}" for number in range(300)])
    X.to_csv(tmp_path / "new.csv", index=False)
    return X, tmp_path / "new.csv"


@pytest.fixture
def evaluate(cli, tmp_path):
    def scores(*arguments):
        assert cli("evaluate", *arguments, "-o", tmp_path / "scores.json").code == 0
        return json.loads((tmp_path / "scores.json").read_bytes())

    return scores


def test_ids_are_carried_through_as_written_and_new_costs_are_repeated(cli, run, new):
    X, path = new
    output = path.with_name("decisions.csv")
    told = cli("predict", run, path, "-o", output, "costs.fn=20", "--id", "ID").err
    written = pd.read_csv(output, dtype=str)
    assert list(written) == ["id", "decision", "expected_cost", "p_bad", "p_good"]
    assert list(written["id"]) == list(X["id"])
    assert "calling a bad row good costs 20" in told


def test_the_input_is_not_overwritten(cli, run, new):
    ending = cli("predict", run, new[1], "-o", new[1])
    assert ending.code == 2
    assert "overwrite the input" in ending.err


def test_evaluate_scores_the_runs_baselines_on_later_rows(evaluate, run, new):
    X, path = new
    result = evaluate(run, path)
    decisions = csopt.load(run).predict(X)
    paid = csopt.mean_cost(X["status"], decisions, [[0, 5], [1, 0]])
    assert result["test"]["mean_cost"] == pytest.approx(paid)
    assert list(result["baselines"]) == list(csopt.load(run).baselines)
    assert result["baselines"]["constant"]["mean_cost"] == (X["status"] == "good").mean()
    assert result["verdict"][0].startswith("On 300 rows")


def test_evaluate_takes_new_decisions_and_a_capacity_for_each_group(evaluate, run, new):
    X, path = new
    X = X.assign(status=X["status"].where(X.index % 9 > 0))
    X.to_csv(path, index=False)
    result = evaluate(
        run, path, f"costs.matrix={json.dumps(REVIEW)}", "decide.capacity=4", "decide.per=day"
    )
    X = X.dropna(subset="status")
    decisions = csopt.load(run).predict(X, REVIEW, capacity=4, per="day")
    assert (decisions == "review").sum() == 12
    assert result["test"]["mean_cost"] == pytest.approx(
        csopt.mean_cost(X["status"], decisions, REVIEW)
    )
    assert any("without a label" in note for note in result["notes"])


def test_a_runs_capacity_binds_its_test_and_its_saved_model(tmp_path, new):
    result = train(tmp_path, "decide.capacity=10", "decide.per=day")
    assert np.sum(result["test"]["confusion"]["counts"], axis=0)[0] == 30
    assert "The baselines keep to the same capacity." in result["verdict"]
    assert (csopt.load(result["output"]).predict(new[0]) == "bad").sum() == 30
    lifted = csopt.load(result["output"]).decide(new[0], capacity=np.inf)
    assert ((lifted["decision"] == "bad") == (lifted["p_bad"] > 1 / 6)).all()
    assert (lifted["decision"] == "bad").sum() > 30


@pytest.mark.parametrize(
    "key", ["decide.per=week", "decide.decision=ugly", "decide.priors=2", "decide.min_recall=0.999"]
)
def test_faulty_keys_are_refused_before_the_search(tmp_path, key):
    with pytest.raises(csopt.CsoptError, match=key.split("=")[0].removeprefix("decide.")):
        train(tmp_path, "decide.capacity=10", key)
    assert not (tmp_path / "run").exists()
