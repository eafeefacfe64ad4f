"""Generated features from the table to the saved model."""

import json

import numpy as np
import pandas as pd
import pytest
from tables import loaded, said, saved

import csopt

pytestmark = pytest.mark.slow

QUICK = ["costs.fn=3", "search.n_trials=3", "search.folds=2", "tracking=off"]


def tickets(n_rows=600, seed=0, noise=False):
    rng = np.random.default_rng(seed)
    words = ["".join(word) for word in np.random.default_rng(0).choice([*"abcdefgh"], (300, 5))]
    labels = rng.random(n_rows) < 0.3
    cues = np.where(rng.random(n_rows) < 0.3 if noise else labels, " refund", "")
    return pd.DataFrame(
        {
            "id": [f"T{seed}-{number}" for number in rng.permutation(n_rows)],
            "note": [" ".join(row) for row in rng.choice(words, (n_rows, 4))] + cues.astype(object),
            "shop": [f"s{code}" for code in rng.integers(80, size=n_rows)],
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(n_rows), "D"),
            "amount": rng.lognormal(size=n_rows),
            "count": rng.integers(1, 30, n_rows),
            "y": np.where(labels, "yes", "no"),
        }
    )


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("features") / "run"
    return folder, csopt.run([*QUICK, f"output={folder}"], data=tickets())


def test_a_default_run_reads_new_prose(run):
    later = tickets(200, seed=1)
    assert np.mean(csopt.load(run[0]).predict(later) == later.y) > 0.97


def test_the_result_and_the_report_name_what_mattered(run):
    folder, result = run
    assert next(iter(result["importance"]["features"])) == "note"
    assert next(iter(result["importance"]["generated"])).endswith("of note")
    assert "wording of note" in (folder / "report.html").read_text(encoding="utf-8")


def test_a_row_alone_gets_the_same_answer(run):
    model, later = csopt.load(run[0]), tickets(5, seed=1)
    alone = np.vstack([model.predict_proba(later[at : at + 1]) for at in range(5)])
    np.testing.assert_allclose(model.predict_proba(later), alone, rtol=1e-9)


def test_reasons_go_to_the_column_of_prose(run):
    reasons = csopt.load(run[0]).explain(tickets(50, seed=1))
    assert reasons.abs().mean().idxmax() == "note"


def test_noise_shows_no_gain_in_validation():
    table = tickets(1500, noise=True)
    search = csopt.CostSearchCV(n_trials=3, cv=3).fit(table.drop(columns="y"), table.y)
    assert "generated" in [params.get("features") for params in search.cv_results_["params"]]
    assert -search.best_score_ > 0.98 * np.mean(table.y == "yes")


@pytest.mark.parametrize(
    ("keys", "prose"),
    [({}, ["note"]), ({"text": ["ID"]}, ["id", "note"]), ({"categorical": "note"}, [])],
)
def test_the_keys_say_what_is_prose_and_leave_the_fingerprint(tmp_path, keys, prose):
    files = {
        "path": saved(tmp_path, tickets()),
        "test_path": str(saved(tmp_path, tickets(50, 1), "t.csv")),
    }
    data = loaded(**files, **keys)
    assert [column.name for column in data.schema.features if getattr(column, "prose", 0)] == prose
    assert data.fingerprint == loaded(**files, categorical="note").fingerprint


def test_an_estimator_takes_the_names_of_prose():
    table = tickets().assign(note=lambda rows: rows.note.str.replace(" ", "_"))
    X, y = table[["note"]], table.y
    model = csopt.CostSensitiveClassifier(backend="linear", features="generated", text=["note"])
    assert np.mean(model.fit(X[:400], y[:400]).predict(X[400:]) == y[400:]) > 0.95
    with pytest.raises(csopt.CsoptError, match="'nte', which X lacks"):
        model.set_params(text=["nte"]).fit(X, y)


def test_drift_along_a_date_is_remarked(tmp_path):
    table = tickets()
    assert "changes along" not in said(loaded(saved(tmp_path, table)).notes)
    table.loc[450:, "y"] = "yes"
    assert "changes along 'day'" in said(loaded(saved(tmp_path, table)).notes, "warning")
    assert "changes along" not in said(loaded(saved(tmp_path, table), time="day").notes)


def test_a_trend_stops_at_the_end_of_training_and_far_rows_are_remarked(tmp_path):
    table = tickets()[["amount", "shop", "y"]].assign(step=np.arange(600))
    table.loc[300::2, "y"] = "yes"
    keys = ["backend=linear", "features=generated", "dataset.time=step", "dataset.target=y"]
    csopt.run([*QUICK, *keys, f"output={tmp_path}/run"], data=table)
    model, row = csopt.load(tmp_path / "run"), table.iloc[[0]]
    early, last = (model.predict_proba(row.assign(step=step)) for step in (0, 600))
    with pytest.warns(csopt.CsoptWarning, match="beyond the training period"):
        far = model.predict_proba(row.assign(step=10_000))
    assert early[0, 1] < last[0, 1] == far[0, 1]


def test_one_named_backend_stays_plain(tmp_path):
    csopt.run([*QUICK, "backend=linear", f"output={tmp_path}/run"], data=tickets(200))
    assert json.loads((tmp_path / "run/result.json").read_text())["best"]["features"] == "plain"
