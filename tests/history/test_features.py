"""Every kind of summary has its plain meaning, and none looks ahead."""

import numpy as np
import pandas as pd
import pytest
from cards import payments

import csopt
from csopt._features.history import choice

pytestmark = pytest.mark.filterwarnings("ignore::csopt.CsoptWarning")


def fitted(rows, logins, monkeypatch, **options):
    """It keeps every candidate."""
    monkeypatch.setattr(choice, "most_telling", lambda rows, values, tables: range(len(tables)))
    options = {"entity": ["card", "terminal"], "time": "time", "label_delay": "settled"} | options
    events = {"logins": {"data": logins, "time": "at", "entity": "owner"}}
    estimator = csopt.CostSensitiveClassifier(backend="linear", loss="cross_entropy", **options)
    return estimator.fit(rows.drop(columns="fraud"), rows["fraud"], events=events).model_


@pytest.fixture(scope="module")
def model():
    with pytest.MonkeyPatch.context() as monkeypatch:
        return fitted(*payments(1_200), monkeypatch)


def features(model, asked, rows, logins):
    return model.features(asked, history=rows, events={"logins": logins}).drop(columns=list(asked))


def test_summaries_mean_what_their_names_say(model):
    rows, logins = payments(1_200)
    found = features(model, rows[-25:], rows, logins)
    for at, row in rows[-25:].iterrows():
        own = rows[(rows.card == row.card) & (rows.time < row.time)]
        recent = own[own.time >= row.time - pd.Timedelta(days=30)]
        known = rows[(rows.terminal == row.terminal) & (rows.settled < row.time)]
        seen = logins[(logins.owner == row.card) & (logins["at"] < row.time)]
        renewed, resets = seen[seen.renewal < row.time], seen[seen.result == "reset"]
        day = pd.Timedelta(days=1)
        expected = {
            "number of this card's earlier rows over 30 days": len(recent),
            "days since the first of this card's earlier rows": (row.time - own.time.min()) / day,
            "amount against this card's mean over 30 days": row.amount / recent.amount.mean(),
            "this card's last amount": own.amount[own.time == own.time.max()].mean(),
            "this card's highest amount": own.amount.max(),
            "number of this card's earlier rows with this shop": (own.shop == row.shop).sum(),
            "share of this terminal's known outcomes with fraud 1": known.fraud.mean(),
            "this card's total seconds in logins": seen.seconds.sum(),
            "days since the last of this card's logins with result reset": (
                (row.time - resets["at"].max()) / day if len(resets) else np.nan
            ),
            "this card's mean days from at to renewal in logins": (
                (renewed.renewal - renewed["at"]) / day
            ).mean(),
        }
        assert found.loc[at, [*expected]].to_dict() == pytest.approx(
            expected, rel=1e-6, nan_ok=True
        )


@pytest.mark.parametrize("seed", range(4))
def test_nothing_at_or_after_a_rows_time_changes_its_features(model, seed):
    random, (rows, logins) = np.random.default_rng(seed), payments(1_200)
    now = rows.time[random.integers(300, 1_100)]
    asked = rows[rows.time <= now][-40:]
    before = features(model, asked, rows, logins)
    other_rows, other_logins = payments(1_200, seed=seed + 10)
    # Labels that were not yet known turn around, and so do dates that were still to come.
    rows["fraud"] ^= rows.settled >= now
    rows["settled"] += pd.to_timedelta((rows.settled >= now) * random.integers(9), "D")
    logins["renewal"] += pd.to_timedelta((logins.renewal >= now) * random.integers(9), "D")
    twins = asked.assign(time=now, settled=now, amount=1e9, fraud=1)
    rows = pd.concat([rows[rows.time < now], other_rows[other_rows.time >= now], twins])
    resets = logins[:40].assign(owner=asked.card.array, at=now, renewal=now, result="reset")
    logins = pd.concat(
        [logins[logins["at"] < now], other_logins[other_logins["at"] >= now], resets]
    )
    rows, logins = (each.sample(frac=1, random_state=seed) for each in (rows, logins))
    pd.testing.assert_frame_equal(features(model, asked, rows, logins), before, check_exact=True)
    alone = features(model, asked[-1:], rows, logins)
    pd.testing.assert_frame_equal(alone, before[-1:], check_exact=True)


def test_without_a_delay_no_summary_reads_a_label(monkeypatch):
    rows, logins = payments(400)
    rows = rows.drop(columns="settled")
    model = fitted(rows, logins, monkeypatch, label_delay=None)
    unlabelled = features(model, rows, rows.drop(columns="fraud"), logins)
    assert not unlabelled.filter(like="fraud").shape[1]
    pd.testing.assert_frame_equal(features(model, rows, rows, logins), unlabelled)


def test_an_event_without_a_clock_counts_once_its_day_is_over(monkeypatch):
    rows, logins = payments(400)
    logins["at"] = logins["at"].dt.floor("D")
    model = fitted(rows, logins, monkeypatch)
    asked = rows[:2].assign(
        card="C9", time=pd.to_datetime(["2024-03-05 23:00", "2024-03-06 00:00"])
    )
    login = logins[:1].assign(owner="C9", at=pd.Timestamp("2024-03-05"))
    assert features(model, asked, rows, login)["number of this card's logins"].tolist() == [0, 1]


def test_times_may_be_numbers_and_keys_of_any_type(monkeypatch):
    rows, logins = payments(400)
    hours = {name: (rows[name] - rows.time[0]) / pd.Timedelta("1h") for name in ("time", "settled")}
    logins["at"] = (logins["at"] - rows.time[0]) / pd.Timedelta("1h")
    rows, logins = rows.assign(**hours), logins.drop(columns="renewal")
    model = fitted(rows, logins, monkeypatch)
    found = features(model, rows, rows, logins)
    assert (
        found["number of this terminal's earlier rows"].iloc[-1]
        == ((rows.terminal == rows.terminal.iloc[-1]) & (rows.time < rows.time.max())).sum()
    )
    respelt = rows.assign(terminal=rows.terminal * 1.0, card=rows.card.str.lower() + " ")
    pd.testing.assert_frame_equal(features(model, rows, respelt, logins), found)


@pytest.mark.parametrize("separator", [",", ".", " ", "\N{NARROW NO-BREAK SPACE}"])
def test_keys_with_thousands_separators_on_one_side_are_refused(model, separator):
    rows, logins = payments(400)
    rows["terminal"] += 17_001
    texts = [f"{key:,.0f}".replace(",", separator) for key in rows.terminal]
    grouped = rows.assign(terminal=texts)
    for asked, past in ((rows, grouped), (grouped, rows)):
        with pytest.raises(csopt.CsoptError, match="without thousands separators"):
            features(model, asked, past, logins)
    pd.testing.assert_series_equal(
        features(model, grouped, grouped, logins)["number of this terminal's earlier rows"],
        features(model, rows, rows, logins)["number of this terminal's earlier rows"],
    )


@pytest.mark.slow
def test_the_sql_computes_the_same_summaries(model, database):
    if database.name == "sqlite":
        with pytest.raises(csopt.CsoptError, match="duckdb or postgres"):
            model.export(dialect="sqlite", table="t", history="h", events={"logins": "e"})
        return
    rows, logins = payments(1_200, seed=5)
    rows = rows.astype({"fraud": float, "terminal": float})
    rows.loc[::9, "fraud"] = rows.loc[::11, "amount"] = rows.loc[::13, "card"] = None
    asked = rows[-150:].drop(columns=["fraud", "settled"]).assign(id=range(150))
    for name, table in {"asked": asked, "earlier": rows, "Log ins": logins}.items():
        database.fill(table, name)
    tables = {"table": "asked", "history": "earlier", "events": {"logins": "Log ins"}}
    found = database.query(model.export(dialect=database.name, ids=["id"], **tables))
    expected = model.decide(asked, history=rows, events={"logins": logins})
    np.testing.assert_allclose(found.sort_values("id")["p_1"], expected["p_1"], atol=1e-6)
    assert expected["p_1"].std() > 0.1
