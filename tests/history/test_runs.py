"""A run that learns from the past, and the commands that must be given it."""

import json

import numpy as np
import pandas as pd
import pytest
from cards import payments

import csopt
from csopt._cli.main import main

pytestmark = pytest.mark.slow
TINY = [
    "backend=linear",
    "search.n_trials=1",
    "search.folds=2",
    "tracking=off",
    "dataset.time=time",
]


def test_the_verdict_says_what_the_past_was_worth(cards):
    alone = cards.result["baselines"]["rows_alone"]
    assert alone["significant"]
    assert cards.result["test"]["mean_cost"] < 0.6 * alone["mean_cost"]
    assert any("the rows alone" in sentence for sentence in cards.result["verdict"])
    assert "against this card" in (cards.folder / "run" / "report.html").read_text()


def test_training_uses_only_labels_that_were_known(cards):
    rows, described = cards.rows, cards.result["data"]
    start = rows.time.iloc[-described["n_test"]]
    assert described["n_train"] == (rows.settled < start).sum() < (rows.time < start).sum()


def test_serving_repeats_the_runs_test(cards, tmp_path):
    file, output = str(cards.folder / "payments.csv"), tmp_path / "out.csv"
    assert main(["predict", f"{cards.folder}/run", file, *cards.flags, "-o", str(output)]) == 0
    tested = np.load(cards.folder / "run" / "evidence.npz")["proba"][:, 1]
    np.testing.assert_allclose(pd.read_csv(output)["p_1"][-len(tested) :], tested, atol=1e-6)
    in_python = cards.model.predict_proba(cards.rows[-len(tested) :], **cards.past)
    np.testing.assert_allclose(in_python[:, 1], tested, atol=1e-6)
    scores = tmp_path / "scores.json"
    assert main(["evaluate", f"{cards.folder}/run", file, *cards.flags, "-o", str(scores)]) == 0
    assert json.loads(scores.read_text())["n_trained_on"] == cards.result["data"]["n_train"]
    assert main(["monitor", f"{cards.folder}/run", file, *cards.flags]) == 0


def test_written_features_stand_in_for_the_past(cards, tmp_path, onnx):
    run, written = f"{cards.folder}/run", tmp_path / "features.parquet"
    file = str(cards.folder / "payments.csv")
    assert main(["features", run, file, *cards.flags, "-o", str(written)]) == 0
    rows, expected = pd.read_parquet(written), cards.model.decide(cards.rows, **cards.past)
    assert list(rows)[:7] == list(cards.rows)
    assert cards.model.decide(rows)["p_1"].tolist() == expected["p_1"].tolist()
    np.testing.assert_allclose(onnx.decide(cards.model, rows)["p_1"], expected["p_1"], atol=1e-5)


@pytest.mark.parametrize("command", ["predict", "evaluate", "monitor", "features"])
def test_no_command_goes_without_the_past(cards, capsys, command):
    words = [command, f"{cards.folder}/run", str(cards.folder / "payments.csv")]
    assert main(words) == main([*words, *cards.flags[:2]]) == 2
    neither, no_events = capsys.readouterr().err.strip().splitlines()
    assert "--history FILE and --events logins=FILE" in neither
    assert "Give --events logins=FILE" in no_events


def test_the_model_holds_no_key_and_names_summaries_in_words(cards):
    stored = repr(cards.model.__getstate__()).lower()
    assert not any(key.lower() in stored for key in cards.rows["card"].unique())
    decided = cards.model.decide(cards.rows[-300:], reasons=1, **cards.past)
    assert decided.reason_1_text.str.match(r"amount against this card's \w+.* = [\d.]+: \+").any()


def test_a_stale_past_draws_a_warning(cards):
    old = cards.logins[cards.logins["at"] < "2024-05-01"]
    with pytest.warns(csopt.CsoptWarning, match="events 'logins' is from 2024-04-30.*stale"):
        cards.model.decide(cards.rows[-50:], history=cards.rows, events={"logins": old})
    own = cards.logins[cards.logins.owner == cards.rows.card.iloc[-1]]
    with np.testing.assert_no_warnings():
        cards.model.decide(cards.rows[-1:], history=cards.rows, events={"logins": own})


@pytest.mark.parametrize(
    ("change", "keys", "message"),
    [
        ({"owner": np.arange(2_000) % 99}, [], "The first are texts, and the second numbers"),
        ({"owner": "nobody"}, [], "No 'card' of the rows"),
        ({"at": lambda x: x["at"].mask(x.index == 4)}, [], "needs a time, but in 'at' data row 5"),
        ({"at": lambda x: x["at"].dt.tz_localize("UTC")}, [], "some times have a time zone"),
        ({"at": 5}, [], "must hold dates"),
        ({}, ["events.logins.time=when"], "need a time"),
        ({}, ["events.logins.entity=holder"], "'holder', which they lack"),
        ({}, ["events.logins.tiem=at"], "no key events.logins.tiem"),
        ({}, ["dataset.label_delay=3M"], "neither a column nor a span"),
        ({}, ["dataset.label_delay=shop"], "must say when each label became known"),
        ({}, ["dataset.time=none"], "needs dataset.time"),
        ({}, ["dataset.entity=null"], "Events need dataset.entity"),
    ],
)
def test_bad_input_is_named(tmp_path, change, keys, message):
    rows, logins = payments(2_000)
    logins[:2_000].assign(**change).to_csv(path := tmp_path / "logins.csv", index=False)
    events = [f"events.logins.{key}" for key in (f"path={path}", "time=at", "entity=owner")]
    with pytest.raises(csopt.CsoptError, match=message):
        csopt.run(
            [*TINY, "dataset.entity=card", *events, *keys, f"output={tmp_path}/run"], data=rows
        )
    assert not (tmp_path / "run").exists()


def test_a_key_is_suggested_and_a_summary_of_the_future_questioned(tmp_path):
    rows = payments(1_500)[0].drop(columns=["settled", "terminal"])
    amounts = rows.groupby("card")["amount"]
    made = {"lifetime": amounts.transform("count"), "so_far": amounts.cumsum()}
    result = csopt.run(
        [*TINY, "dataset.target=fraud", f"output={tmp_path}/run"], data=rows.assign(**made)
    )
    said = " ".join(note["text"] for note in result["notes"])
    assert "dataset.entity=card" in said
    assert "'lifetime' seems to summarise the future" in said
    assert "'so_far' seems" not in said


def test_a_test_file_has_the_training_file_behind_it(tmp_path):
    rows = payments()[0]
    rows.loc[::7, "fraud"] = None
    rows[2_000:].to_csv(path := tmp_path / "test.csv", index=False)
    keys = [
        "dataset.entity=[card,terminal]",
        "dataset.label_delay=settled",
        f"dataset.test_path={path}",
    ]
    csopt.run([*TINY, *keys, f"output={tmp_path}/run"], data=rows[:2_000])
    served = csopt.load(tmp_path / "run").predict_proba(rows[2_000:].dropna(), history=rows)
    np.testing.assert_allclose(
        np.load(tmp_path / "run" / "evidence.npz")["proba"], served, atol=1e-6
    )


def test_a_search_estimator_takes_the_past():
    rows = payments()[0]
    X, y = rows.drop(columns="fraud"), rows["fraud"]
    past = {"entity": ["card", "terminal"], "time": "time", "label_delay": "settled"}
    search = csopt.ConeSearchCV(backend="xgboost", n_trials=1, cv=2, **past).fit(
        X[:2_000], y[:2_000]
    )
    assert search.score(X[2_000:], y[2_000:], history=rows) > 0.5
    with pytest.raises(csopt.CsoptError, match="cannot go without it"):
        search.predict(X[2_000:])
