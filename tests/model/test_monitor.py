"""Drift on unlabelled rows."""

import json

import numpy as np
import pandas as pd
import pytest

import csopt
from csopt._cli.main import main

pytestmark = pytest.mark.slow

KEYS = ["backend=linear", "search.n_trials=1", "search.folds=3", "dataset.positive=bad"]
KEYS += ["costs.fn=0.5 * amount", "costs.fp=fee"]


def loans(n_rows, seed):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(
        {
            "debt": rng.normal(size=n_rows),
            "amount": rng.lognormal(6, 1, n_rows).round(),
            "fee": rng.uniform(50, 90, n_rows),
            "arrears": rng.poisson(0.1, n_rows),
            "income": np.where(rng.random(n_rows) < 0.03, np.nan, rng.normal(size=n_rows)),
            "<b>town</b>": [f"t{at}" for at in rng.zipf(1.5, n_rows)],
            "kind": rng.choice(["car", "home", "boat"], n_rows, p=[0.7, 0.29, 0.01]),
        }
    )
    return rows.assign(y=np.where(2 * rows["debt"] + rng.logistic(size=n_rows) > 2, "bad", "good"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("monitored")
    csopt.run([*KEYS, "tracking=off", "decide.share=0.1", f"output={folder}"], data=loans(2_000, 0))
    return folder


@pytest.mark.parametrize(("n_rows", "n_runs"), [(1, 40), (20, 60), (300, 60), (20_000, 3)])
def test_rows_like_those_of_training_raise_no_alert(folder, n_rows, n_runs):
    model = csopt.load(folder)
    alerted = [bool(model.monitor(loans(n_rows, 1 + at))["alerts"]) for at in range(n_runs)]
    assert np.mean(alerted) < 0.05


@pytest.mark.parametrize(
    ("change", "column", "words"),
    [
        (lambda x: x.assign(debt=x["debt"] + 0.7), "debt", "has shifted"),
        (lambda x: x.assign(debt=x["debt"] + 0.7), "(scores)", "mean probability of bad"),
        (lambda x: x.assign(debt=x["debt"] + 0.7), "(decisions)", "of the rows get bad"),
        (lambda x: x.assign(income=x["income"].mask(x.index % 5 == 0)), "income", "is missing"),
        (lambda x: x.assign(kind=x["kind"].mask(x.index % 10 == 0, "van")), "kind", "did not see"),
        (lambda x: x.assign(kind="home"), "kind", "has shifted"),
        (lambda x: x.assign(arrears=x["arrears"] + x.index % 2), "arrears", "has shifted"),
        (lambda x: x.assign(fee=20 * x["fee"]), "(costs)", "at stake"),
    ],
)
def test_each_kind_of_drift_is_named(folder, change, column, words):
    alerts = csopt.load(folder).monitor(change(loans(1_000, 1)))["alerts"]
    assert any(one["column"] == column and words in one["text"] for one in alerts), alerts
    assert {one["column"] for one in alerts if one["column"][0] != "("} <= {column, "debt"}


def test_the_command_streams_writes_a_page_and_logs(folder, tmp_path):
    import mlflow

    rows = loans(120_000, 1).drop(columns="y")
    rows[["debt", "income"]] += [0.5, 1.0]
    rows.loc[0, "<b>town</b>"] = "a private address"
    rows.to_csv(file := tmp_path / "new.csv", index=False)
    uri = f"sqlite:///{tmp_path / 'mlflow.db'}"
    command = ["monitor", str(folder), str(file), "-o", str(tmp_path / "drift.json")]
    assert main([*command, "--strict", f"tracking.uri={uri}"]) == 1
    found, model = json.loads((tmp_path / "drift.json").read_text()), csopt.load(folder)
    assert found["alerts"] == model.monitor(rows)["alerts"]
    assert [one["column"] for one in found["alerts"]][:2] == ["debt", "income"]
    decided = model.decide(rows)
    assert found["expected_cost"]["now"] == pytest.approx(decided["expected_cost"].mean())
    assert found["decisions"][0]["now"] == pytest.approx((decided["decision"] == "bad").mean())
    page = (tmp_path / "drift.html").read_text()
    assert "&lt;b&gt;town" in page
    assert "private" not in page + str(found)
    assert "<b>town" not in page
    client = mlflow.MlflowClient(uri)
    (run,) = client.search_runs([client.get_experiment_by_name("csopt").experiment_id])
    assert run.data.metrics["n_alerts"] == len(found["alerts"])
    assert {one.path for one in client.list_artifacts(run.info.run_id)} == {
        "drift.json",
        "drift.html",
    }


def test_a_model_without_summaries_says_how_to_get_them(folder, tmp_path, capsys):
    from csopt._model.store import read_state, write_state

    state = read_state(folder / "model" / "model.csopt")[0]
    write_state(old := tmp_path / "old.csopt", state | {"profile": None})
    loans(2_000, 0).to_csv(train := tmp_path / "train.csv", index=False)
    loans(900, 1).to_csv(same := tmp_path / "same.csv", index=False)
    loans(900, 1).assign(kind="home").to_csv(moved := tmp_path / "moved.csv", index=False)
    assert main(["monitor", str(old), str(same)]) == 2
    assert "--reference TRAINING_FILE" in capsys.readouterr().err
    flags = ["--reference", str(train)]
    assert main(["monitor", str(old), str(same), *flags, "--strict"]) == 0
    assert main(["monitor", str(old), str(moved), *flags]) == 0
    assert "kind has shifted" in capsys.readouterr().out


def visits(n_rows, rng, rows_per_patient=1):
    """Awkward columns: a rare flag, many rare categories, words among numbers, a moving date."""
    n = -(-n_rows // rows_per_patient)
    sick = rng.random(n) < 0.1
    level = rng.lognormal(4, 0.5, n).round(1).astype(str)
    rows = pd.DataFrame(
        {
            "patient": np.arange(n),
            "fever": rng.normal(2.0 * sick),
            "flag": (rng.random(n) < 0.01).astype(int),
            "level": np.where(rng.random(n) < 0.04, rng.choice(["<5", ""], n), level),
            "ward": [f"w{at}" for at in rng.zipf(1.3, n)],
            "doctor": [f"d{at}" for at in rng.integers(0, 600, n)],
            "seen": pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(0, 365, n), "D"),
            "y": np.where(sick, "bad", "good"),
        }
    )
    return rows.iloc[np.arange(n_rows) // rows_per_patient].reset_index(drop=True)


def trained(kind, rng):
    rows, given = (
        visits(12_000 if "weights" in kind else 3_000, rng, 1 + 4 * ("groups" in kind)),
        {},
    )
    if "weights" in kind:
        is_kept = (rows["y"] == "bad") | (rows["patient"] % 10 == 0)
        rows = rows[is_kept]
        given["sample_weight"] = np.where(rows["y"] == "bad", 1, 10)
    given |= {"groups": rows["patient"]} if "groups" in kind else {}
    fitted = csopt.CostSensitiveClassifier(backend="linear", loss="cross_entropy", cv=2)
    return fitted.fit(rows.drop(columns=["patient", "y"]), rows["y"], **given).model_


@pytest.mark.filterwarnings("ignore::csopt.CsoptWarning")
@pytest.mark.parametrize("kind", ["plain", "weights", "groups", "weights and groups"])
def test_false_alerts_are_as_rare_as_promised(kind):
    rng, alerted = np.random.default_rng(0), []
    for _ in range(8):
        model = trained(kind, rng)
        for n_rows in (10, 50, 300, 2_000, 10_000):
            later = visits(n_rows, rng, 1 + 4 * ("groups" in kind))
            later["seen"] += pd.Timedelta(days=400)
            alerted.append(bool(model.monitor(later)["alerts"]))
    assert np.mean(alerted) < 0.05


def every(n, rows, column, value):
    return rows.assign(**{column: rows[column].mask(rows.index % n == 0, value)})


@pytest.fixture(scope="module", params=["plain", "weights"])
def clinic(request):
    return trained(request.param, np.random.default_rng(1))


@pytest.mark.filterwarnings("ignore::csopt.CsoptWarning")
@pytest.mark.parametrize(
    ("change", "column", "words"),
    [
        (lambda x: every(14, x, "fever", 500), "fever", "or more in 7."),
        (lambda x: every(30, x, "fever", -999), "fever", "it is below"),
        (lambda x: x.assign(fever=0.3), "fever", "in 100.0%"),
        (lambda x: x.assign(fever=1.8 * x["fever"] + 32), "fever", "has shifted"),
        (lambda x: every(20, x, "flag", 1), "flag", "from 1 to"),
        (lambda x: every(15, x, "level", "<5"), "level", "it is '<5'"),
        (lambda x: every(15, x, "ward", "w14"), "ward", "it is w14"),
        (lambda x: x.assign(ward="new " + x["ward"]), "ward", "did not see"),
        (lambda x: every(10, x, "seen", None), "seen", "is missing"),
        (lambda x: every(10, x, "seen", pd.Timestamp("1970-01-01")), "seen", "it is below"),
    ],
)
def test_a_change_in_a_few_rows_is_named(clinic, change, column, words):
    alerts = clinic.monitor(change(visits(4_000, np.random.default_rng(2))))["alerts"]
    (alert,) = (one for one in alerts if one["column"][0] != "(")
    assert alert["column"] == column
    assert words in alert["text"]


def test_rows_count_by_the_weight_column_if_they_have_it(tmp_path):
    population = visits(12_000, np.random.default_rng(0))[["fever", "y"]]
    sample = population[(population["y"] == "bad") | (population.index % 10 == 0)]
    sample = sample.assign(weight=np.where(sample["y"] == "bad", 1, 10))
    keys = [*KEYS[:4], "dataset.target=y", "dataset.weight=weight", "tracking=off"]
    csopt.run([*keys, f"output={tmp_path}"], data=sample)
    model = csopt.load(tmp_path)
    assert not model.monitor(population)["alerts"]
    assert not model.monitor(sample)["alerts"]
    assert model.monitor(sample)["n_rows"] == len(sample)
    assert model.monitor(sample.drop(columns="weight"))["alerts"]
