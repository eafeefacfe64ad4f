"""Which texts a model holds, and what it learns from codes, words, groups and dates."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest

import csopt

pytestmark = pytest.mark.filterwarnings("ignore::csopt.CsoptWarning")

BACKENDS = ["linear", "xgboost", "scorecard"]


def fitted(X, y, backend="linear", sample_weight=None, groups=None, **arguments):
    model = csopt.CostSensitiveClassifier(backend=backend, loss="cross_entropy", **arguments)
    return model.fit(pd.DataFrame(X), np.asarray(y, dtype=int), sample_weight, groups=groups)


def risks(model, **columns):
    return model.predict_proba(pd.DataFrame(columns))[:, 1]


def held(model, pattern):
    return set(re.findall(pattern, pickle.dumps(model).decode("latin-1").lower()))


def patients(n_rows=200):
    rng = np.random.default_rng(1)
    is_ill = rng.random(n_rows) < 0.4
    notes = [f"case secret{at} feels {'pain' if ill else 'fine'}" for at, ill in enumerate(is_ill)]
    table = {
        "mail": [f"secret{at}@example.org" for at in range(n_rows)],
        "note": notes,
        "ward": ["Secret4"] * 4 + ["Secret5"] * 5 + ["main"] * (n_rows - 9),
        "dose": [f"secret{at}" if at % 50 == 0 else str(at % 17) for at in range(n_rows)],
    }
    return pd.DataFrame(table), is_ill


@pytest.mark.parametrize("features", ["plain", "generated"])
def test_an_estimator_holds_only_texts_of_five_rows(features):
    assert held(fitted(*patients(), features=features), r"secret\d+") == {"secret5"}


def test_the_five_can_be_lowered():
    assert len(held(fitted(*patients(), min_text_rows=1), r"secret\d+@")) == 200
    with pytest.raises(csopt.CsoptError, match="min_text_rows must be a whole number"):
        fitted(*patients(), min_text_rows=0)


def test_a_weight_does_not_make_a_text_common():
    assert not held(fitted(*patients(), sample_weight=np.full(200, 10)), r"secret\d+@")


def test_a_table_of_counts_keeps_its_categories():
    X = {"region": ["north", "north", "south", "south"]}
    model = fitted(X, [0, 1, 0, 1], sample_weight=[900, 100, 100, 900])
    north, south = risks(model, region=["north", "south"])
    assert north < 0.4 < 0.6 < south


def test_private_prose_is_still_read():
    model = fitted(*patients(), features="generated")
    notes = ["someone new feels pain", "someone new feels fine"]
    ill, well = risks(model, mail="x", note=notes, ward="main", dose=3)
    assert well < 0.3 < 0.7 < ill


def test_new_prose_takes_no_training_row_for_its_own():
    X, y = patients(40)
    model = fitted(X[["note"]], y, features="plain", text=["note"])
    assert np.ptp(risks(model, note=[*X.note, *(f"new text {at}" for at in range(40))])) == 0


@pytest.mark.parametrize("backend", BACKENDS)
def test_rare_and_new_texts_share_a_value_that_is_no_gap(backend):
    shops = ["big"] * 100 + [None] * 100 + [f"small{at}" for at in range(100)]
    model = fitted({"shop": shops}, np.arange(300) >= 200, backend)
    big, gap, rare, new = risks(model, shop=["big", None, "small7", "new"])
    assert max(big, gap) < 0.3 < 0.7 < rare == new


@pytest.mark.parametrize(("safe", "risky"), [("7", "07"), ("1.1", "1.10"), ("250.0", "250.00")])
def test_codes_that_are_written_differently_stay_apart(safe, risky):
    codes = np.tile([safe, risky, "V57", "E8", "X", "41.5"], 30)
    low, high = risks(fitted({"code": codes}, codes == risky), code=[safe, risky])
    assert low < 0.3 < 0.7 < high


def test_codes_that_a_spreadsheet_respelt_still_match():
    codes = np.tile(["007", "8", "8.0", "HQ", "web", "shop"], 30)
    model = fitted({"code": codes}, codes == "007")
    np.testing.assert_array_equal(risks(model, code=[7.0, 8.0]), risks(model, code=["007", "8"]))
    assert model.model_.schema.features[0].variants == ("8.0",)


def diagnoses():
    rng = np.random.default_rng(2)
    level = rng.integers(100, size=1500)
    kind = rng.choice(["number", "V57", "E885", "gap"], 1500, p=[0.88, 0.04, 0.04, 0.04])
    cells = np.where(kind == "number", level.astype(str), np.where(kind == "gap", "", kind))
    risk = np.where(kind == "number", level / 200, np.where(kind == "V57", 0.97, 0.03))
    return {"code": cells}, rng.random(1500) < risk


@pytest.mark.parametrize("backend", BACKENDS)
def test_words_among_numbers_are_learned_and_the_numbers_keep_their_order(backend):
    model = fitted(*diagnoses(), backend, monotone={"code": 1})
    risky, safe, gap, *numbers = risks(model, code=["V57", "E885", "", *map(str, range(100))])
    assert max(safe, gap) < 0.3 < 0.7 < risky
    assert (np.diff(numbers) >= 0).all()
    assert numbers[0] < numbers[-1]


def test_words_among_numbers_pass_a_feature_step_and_a_file(tmp_path):
    X, y = diagnoses()
    X["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(len(y)), "D")
    model = csopt.load(fitted(X, y, features="generated").model_.save(tmp_path / "model.csopt"))
    risky, safe = risks(model, code=["V57", "E885"], day=pd.Timestamp("2030-01-01"))
    assert safe < 0.3 < 0.7 < risky


def test_a_scorecard_names_a_word_among_numbers():
    rows = fitted(*diagnoses(), "scorecard").model_.scorecard["rows"]
    assert 'is "v57"' in [row["condition"] for row in rows]


@pytest.mark.parametrize("n_groups", [30, 200])
@pytest.mark.parametrize("groups_a_device", [1, 2])
def test_class_rates_and_indicators_do_not_learn_a_groups_own_label(n_groups, groups_a_device):
    rng = np.random.default_rng(3)
    groups = np.repeat(np.arange(n_groups * groups_a_device**2), 10)
    y = (rng.random(groups.max() + 1) < 0.5)[groups]
    devices = [f"d{at}" for at in groups // groups_a_device]
    X = pd.DataFrame({"x": rng.normal(size=len(y)) + 2 * y, "device": devices})
    new = {"x": np.linspace(-1, 3, 9), "device": "new"}
    with_device, without = (risks(fitted(x, y, groups=groups), **new) for x in (X, X[["x"]]))
    np.testing.assert_allclose(with_device, without, atol=0.08)


@pytest.mark.parametrize("features", ["plain", "generated"])
@pytest.mark.parametrize("backend", ["linear", "network"])
def test_no_trend_runs_on_past_the_dates_of_training(backend, features):
    days = np.arange(300) // 6
    y = np.random.default_rng(4).random(300) < 0.2 + days / 100
    start = pd.Timestamp("2024-01-01")
    model = fitted({"day": start + pd.to_timedelta(days, "D")}, y, backend, features=features)
    # All are Mondays, and the second is the last day of training.
    first, last, later = risks(model, day=start + pd.to_timedelta([0, 49, 700], "D"))
    assert first < last == pytest.approx(later)


def test_a_runs_notes_show_the_form_of_an_amount_and_no_rows_own():
    X, y = patients()
    rows = X.assign(income=[f"${31_415 + at:,}" for at in range(len(X))], ill=y)
    keys = ["backend=linear", "search.n_trials=1", "search.folds=2", "search.repeats=1"]
    notes = str(csopt.run([*keys, "tracking=off"], data=rows)["notes"])
    assert "'$99,999 as 99999'" in notes
    assert "secret" not in notes.lower()
