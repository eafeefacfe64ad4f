"""A date, a repeating key or the order of the rows does not flatter the saving."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold, TimeSeriesSplit
from tables import loaded, said, saved

import csopt
from csopt._cli.main import main

TINY = ["backend=linear", "search.n_trials=1", "search.folds=2", "tracking=off"]
slow = pytest.mark.slow


def table(n_rows=2_000, seed=0, shift=lambda frame, rng: 0):
    """`shift` adds to the log-odds. `t` runs from 0 to 1, and is no column."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n_rows, 3)).round(4), columns=list("abc"))
    frame["t"], frame["shop"] = rng.random(n_rows), 500 + rng.integers(0, n_rows // 10, n_rows)
    frame["opened"] = pd.Timestamp("2022-01-01") + pd.to_timedelta((frame.t * 700).round(), "D")
    frame["y"] = (rng.logistic(size=n_rows) < frame.a + shift(frame, rng)).astype(int)
    return frame.drop(columns="t")


def turning(frame, rng):
    return frame.b * (3 - 6 * frame.t)


def by_shop(frame, rng):
    return rng.choice([-3, 3], 1_000)[frame.shop]


def load(tmp_path, frame, **keys):
    return loaded(saved(tmp_path, frame), target="y", test_size=0.25, **keys)


def run(tmp_path, frame, *keys):
    keys = [f"dataset.path={saved(tmp_path, frame)}", "dataset.target=y", *TINY, *keys]
    return csopt.run([*keys, f"output={tmp_path / 'run'}"])


@pytest.mark.parametrize("seed", range(8))
def test_independent_rows_are_split_at_random(tmp_path, seed):
    found = load(tmp_path, table(seed=seed).assign(id=np.arange(2_000)))
    assert found.data.times is None
    assert "id" in found.schema.columns


@pytest.mark.parametrize("shift", [turning, lambda frame, _: 2 * np.sin(30 * frame.t)])
@pytest.mark.parametrize("drop", [None, "opened"])
def test_a_date_that_matters_splits_the_rows(tmp_path, shift, drop):
    found = load(tmp_path, table(shift=shift), drop=drop)
    assert found.data.times.max() < found.test.times.min()
    assert "along 'opened'" in said(found.notes)


@pytest.mark.parametrize(
    ("name", "written", "is_time"),
    [
        ("opened", lambda days: days.dt.strftime("%Y%m%d"), True),
        ("opened", lambda days: days.dt.strftime("%d.%m.%y %H:%M"), True),
        ("created_at", lambda days: (days - pd.Timestamp(0)).dt.total_seconds(), True),
        ("week", lambda days: (days - days.min()).dt.days // 7, True),
        ("month", lambda days: days.dt.month, False),
        ("days_overdue", lambda days: (days - days.min()).dt.days, False),
    ],
)
def test_numbers_may_tell_the_time(tmp_path, name, written, is_time):
    frame = table(shift=turning)
    frame[name] = written(frame.pop("opened"))
    assert load(tmp_path, frame).schema.roles.get("time") == (name if is_time else None)


def test_none_overrules_the_date_unless_a_column_is_called_so(tmp_path):
    frame = table(shift=turning)
    assert load(tmp_path, frame, time="none").data.times is None
    named = load(tmp_path, frame.rename(columns={"opened": "none"}), time="none")
    assert named.schema.roles["time"] == "none"


def test_a_date_of_birth_is_only_a_feature(tmp_path):
    frame = table(shift=lambda frame, _: 4 * frame.t - 2)
    assert load(tmp_path, frame.rename(columns={"opened": "birthDate"})).data.times is None
    lifetime = pd.Timestamp("1950-01-01") + (frame.opened - frame.opened.min()) * 25
    assert load(tmp_path, frame.assign(opened=lifetime)).data.times is None


def test_undated_rows_only_train(tmp_path):
    frame = table(shift=turning)
    found = load(tmp_path, frame.assign(opened=frame.opened.where(frame.index % 25 > 0)))
    assert found.data.features.opened.isna().sum() == 80
    assert found.test.features.opened.min() > found.data.features.opened.max()


def test_the_last_rows_are_the_test_if_the_pattern_fades_along_the_file(tmp_path):
    frame = table(shift=lambda frame, _: frame.b * (4 - 6 * frame.t)).sort_values("opened")
    found = load(tmp_path, frame.drop(columns="opened"))
    np.testing.assert_allclose(found.test.features.a, frame.a[-500:], atol=1e-6)


@pytest.mark.parametrize(("shuffled", "power"), [(False, 1), (True, 1), (False, 1.5)])
def test_a_running_number_in_a_file_sorted_by_label_is_left_out(tmp_path, shuffled, power):
    frame = table().sort_values("y").assign(nr=np.arange(2_000) ** power)
    frame = frame.sample(frac=1, random_state=0) if shuffled else frame
    found = load(tmp_path, frame)
    assert "nr" not in found.schema.columns
    assert found.data.times is None
    assert "nr" in load(tmp_path, frame, keep="nr").schema.columns


def search(frame, **arguments):
    tuner = csopt.CostSearchCV(backend="linear", n_trials=1, **{"cv": 2} | arguments)
    return tuner.fit(frame.drop(columns="y"), frame.y)


@pytest.mark.parametrize(
    "written",
    [
        lambda shop: shop + 4_000_123_400_000_000,
        lambda shop: np.random.default_rng(0).normal(5e4, 1e4, 1_000).round(2)[shop],
        lambda shop: "Ann van den Berg of " + shop.astype(str),
        lambda shop: shop.astype(str).radd("u").where(shop.index % 4 > 0, "guest"),
    ],
    ids=["card", "income", "name", "with guests"],
)
def test_a_key_is_found_however_it_is_written(written):
    frame = table(shift=by_shop)
    frame["who"] = written(frame.pop("shop"))
    with pytest.warns(csopt.CsoptWarning, match="Rows of one 'who' are alike"):
        search(frame)


@pytest.mark.filterwarnings("error::csopt.CsoptWarning")
def test_an_estimator_validates_on_later_rows_unless_it_is_given_a_splitter():
    frame = table(shift=turning).drop(columns="shop")
    with pytest.warns(csopt.CsoptWarning, match="'opened', so each fold is validated on later"):
        forward = search(frame, features="plain")
    with pytest.warns(csopt.CsoptWarning, match="these folds flatter"):
        at_random = search(frame, features="plain", cv=KFold(2))
    assert forward.best_score_ < at_random.best_score_ - 0.03
    search(frame.sort_values("opened"), cv=TimeSeriesSplit(2))


@slow
def test_a_study_goes_on_with_the_split_that_it_began_with(tmp_path):
    frame = table(shift=turning)
    first = run(tmp_path, frame, "dataset.time=none")
    again = run(tmp_path, frame, "search.n_trials=2")
    assert again["data"]["test_fingerprint"] == first["data"]["test_fingerprint"]
    assert again["search"]["n_trials"] == 2
    assert "'opened'" in again["doubts"][0]


@slow
def test_the_saving_on_new_keys_leads_and_the_model_still_knows_the_others(tmp_path):
    frame = table(shift=by_shop).assign(shop=lambda rows: "S" + rows.shop.astype(str), a=0.0)
    result = run(tmp_path, frame)
    new, known = result["keys"]["savings"]
    assert (new["keys"], known["keys"]) == ("new", "known")
    assert new["saving_interval"][0] < 0 < 0.25 < known["saving_interval"][0]
    assert result["baselines"]["constant"]["saving"] == new["saving"]
    assert result["verdict"][0].startswith("Rows of one 'shop' are alike")
    assert "for known shop" in (tmp_path / "run" / "report.html").read_text()
    assert run(tmp_path, frame, "report.volume=10")["keys"] == result["keys"]

    (plain := tmp_path / "plain").mkdir()
    assert run(plain, frame, "dataset.group=none")["keys"] is None
    proba = [csopt.load(folder / "run").predict_proba(frame) for folder in (tmp_path, plain)]
    np.testing.assert_array_equal(*proba)


@slow
def test_a_dropped_key_counts_if_its_rows_are_alike(tmp_path):
    frame = table(shift=by_shop)
    traits = np.random.default_rng(1).normal(size=(1_000, 2))[frame.shop]
    frame = frame.assign(b=traits[:, 0], c=traits[:, 1], a=np.random.default_rng(2).random(2_000))
    result = run(tmp_path, frame, "dataset.drop=[shop,opened]", "backend=xgboost")
    new, known = result["keys"]["savings"]
    assert new["saving_interval"][0] < 0 < known["saving_interval"][0]


@slow
def test_later_amounts_do_not_change_earlier_expectations(tmp_path):
    frame, costs = table().sort_values("opened"), []
    keys = ["costs.fn=lost", "costs.fp=9", "dataset.outcome=lost", "dataset.positive=1"]
    for factor in (1, 30):
        (folder := tmp_path / str(factor)).mkdir()
        lost = frame.y * (20 + 5 * frame.b.abs()) * np.repeat([1, factor], [1_800, 200])
        run(folder, frame.assign(lost=lost), *keys, "dataset.time=opened", "dataset.test_size=0")
        costs.append(np.load(folder / "run" / "evidence.npz")["costs"][:400])
    np.testing.assert_array_equal(*costs)


def test_a_measure_that_never_changes_is_refused():
    def share_counted(confusion):
        return confusion[1].sum() / confusion.sum()

    frame = table(100)
    with pytest.raises(csopt.CsoptError, match=r"'share_counted'.*cannot choose"):
        csopt.MetricSearchCV(share_counted, backend="linear").fit(frame[["a"]], frame.y)


def evaluated(tmp_path, frame, *words, model="run"):
    path, output = saved(tmp_path, frame, "later.csv"), tmp_path / "later.json"
    assert not main(["evaluate", str(tmp_path / model), str(path), "-o", str(output), *words])
    return json.loads(output.read_text())


@slow
def test_evaluate_leaves_out_the_training_rows(tmp_path):
    frame = table(900).assign(note=[f"n{row % 400}" for row in range(900)])
    run(tmp_path, frame[:600], "dataset.test_size=0")
    fresh, mixed = evaluated(tmp_path, frame[600:]), evaluated(tmp_path, frame[::-1])
    assert (fresh["n_trained_on"], mixed["n_trained_on"]) == (0, 600)
    assert mixed["test"]["confusion"] == fresh["test"]["confusion"]
    nothing = evaluated(tmp_path, frame[:50], model="run/model")
    assert (nothing["test"], nothing["n_trained_on"]) == (None, 50)


@slow
def test_evaluating_the_training_file_repeats_the_test(tmp_path):
    frame = pd.concat([table(600), table(600)[:100]]).sample(frac=1, random_state=0)
    result = run(tmp_path, frame)
    assert evaluated(tmp_path, frame)["test"]["confusion"] == result["test"]["confusion"]


@slow
def test_a_test_file_loses_its_training_rows(tmp_path):
    frame = table(900)
    test = saved(tmp_path, frame[400:], "test.csv")
    assert run(tmp_path, frame[:600], f"dataset.test_path={test}")["test"]["n_rows"] == 300


@slow
def test_rows_of_few_columns_may_repeat_by_chance(tmp_path):
    frame = table(1_200)[["a", "b", "y"]].round()
    run(tmp_path, frame[:600], "dataset.test_size=0")
    assert evaluated(tmp_path, frame[600:])["n_trained_on"] == 0
    assert evaluated(tmp_path, frame)["n_trained_on"] == 600


@slow
def test_a_lone_model_doubts_rows_of_its_training_period(tmp_path):
    frame = table(900)
    run(tmp_path, frame, "dataset.time=opened")
    csopt.load(tmp_path / "run").save(tmp_path / "lone")
    assert evaluated(tmp_path, frame, model="lone")["baselines"]["constant"]["in_doubt"]


@slow
def test_shares_count_rows_without_a_label(tmp_path):
    frame = table(4_000).drop(columns="opened")
    frame["side"] = np.select([frame.a > 1.5, frame.a > 0], ["far", "high"], "low")
    frame["y"] = frame.y.astype("Int64").where((frame.a < 0) | (frame.b < 0) & (frame.a < 1.5))
    result = run(tmp_path, frame[:3_000], "report.by=[side]", "dataset.drop=side")
    in_run = {one["value"]: one for one in result["slices"]}
    assert in_run["high"]["n_unlabelled"] == pytest.approx(in_run["high"]["n_rows"], rel=0.3)
    assert (in_run["far"]["n_rows"], in_run["far"]["shares"]["1"]) == (0, 1)

    later = frame[3_000:]
    flagged = pd.Series(csopt.load(tmp_path / "run").predict(later) == 1, later.index)
    slices = evaluated(tmp_path, later, "--by", "side")["slices"]
    shown = {one["value"]: one["shares"]["1"] for one in slices}
    assert shown == pytest.approx(flagged.groupby(later.side).mean().to_dict())


@pytest.mark.parametrize(("start", "slope"), [(-4, 8), (2, -8)])
def test_a_trend_splits_by_time_unless_the_saving_grows_with_it(tmp_path, start, slope):
    """Risk either rises past the cut-off, or falls until a model has nothing left to save."""
    frame = table(shift=lambda frame, rng: start + slope * frame.t)
    assert (load(tmp_path, frame).data.times is not None) == (slope < 0)
