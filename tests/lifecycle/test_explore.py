"""A few decisions turned by chance: the same ones everywhere, and within the limits."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from loan_book import command, loans, paid, saved

import csopt

ROWS = loans(20_000, 11)
ROWS.loc[::7, "late"], ROWS.loc[::11, "region"] = np.nan, None


@pytest.fixture(scope="module")
def model(old):
    return csopt.load(old)


def test_the_share_is_turned_whatever_the_row_and_the_price_is_as_stated(model):
    plain, made = model.decide(ROWS), model.decide(ROWS, explore=0.1)
    turned = made["decision"] != plain["decision"]
    np.testing.assert_allclose(made["propensity"], np.where(turned, 0.1, 0.9))
    for by in pd.qcut(ROWS["debt"], 4), ROWS["region"], ROWS["status"]:
        np.testing.assert_allclose(turned.groupby(by, observed=True).mean(), 0.1, atol=0.015)
    extra = (made["expected_cost"] - plain["expected_cost"]).sum()
    assert made.attrs["price_of_exploring"] == pytest.approx(extra, rel=0.1)
    others = model.decide(ROWS, explore=0.1, seed=1)["propensity"] < 0.5
    assert (turned & others).mean() == pytest.approx(0.01, abs=0.003)
    assert paid(ROWS, made["decision"]).mean() > paid(ROWS, plain["decision"]).mean()


def test_evenly_spaced_values_get_independent_draws(model):
    rows = ROWS.assign(debt=0.0, late=0.0, region="north", amount=np.arange(len(ROWS)) + 1)
    turned = (model.decide(rows, explore=0.1)["propensity"] < 0.5).to_numpy()
    for lag in 1, 2, 3, 10:
        assert (turned[lag:] & turned[:-lag]).mean() == pytest.approx(0.01, abs=0.003)
    with pytest.warns(csopt.CsoptWarning, match="same values"):
        model.decide(rows.assign(amount=1_000), explore=0.1)


@pytest.mark.parametrize("limits", [{}, {"min_recall": 0.8}, {"share": 0.4, "seed": 5}])
def test_a_row_gets_one_decision_alone_in_a_file_and_in_the_exports(model, old, limits):
    rows, keys = ROWS[:2_000].drop(columns="status"), {"explore": 0.2, **limits}
    wanted = model.decide(rows, **keys)
    found = [pd.concat(model.decide(rows[at : at + 1], **keys) for at in range(30))]
    words = [f"decide.{key}={value}" for key, value in keys.items()]
    assert command("predict", old, saved(rows, "rows.csv"), "-o", "out.csv", *words) == 0
    found.append(pd.read_csv("out.csv"))
    with closing(sqlite3.connect(":memory:")) as database:
        rows.to_sql("loans", database)
        found.append(pd.read_sql(model.export(dialect="sqlite", table="loans", **keys), database))
    session = pytest.importorskip("onnxruntime").InferenceSession(
        model.export(format="onnx", **keys)
    )
    feed = {name: rows[[name]].to_numpy(float) for name in ("debt", "late", "amount")}
    decision, _, chance = session.run(
        None, feed | {"region": rows[["region"]].fillna("").to_numpy()}
    )
    found.append(pd.DataFrame({"decision": decision, "propensity": chance[:, 0]}))
    for made in found:
        assert made["decision"].tolist() == wanted["decision"][: len(made)].tolist()
        np.testing.assert_allclose(made["propensity"], wanted["propensity"][: len(made)])


def test_the_limits_still_hold(model):
    def declined(**keys):
        return model.decide(ROWS, **keys)["decision"] == "bad"

    assert declined(share=0.2, explore=0.1).mean() <= declined(share=0.2).mean()
    assert not (declined(min_precision=0.6, explore=0.2) & ~declined(min_precision=0.6)).any()
    assert declined(min_recall=0.9, explore=0.2)[ROWS["status"] == "bad"].mean() >= 0.9
    made = model.decide(ROWS, capacity=1_000, explore=0.02)
    is_declined, turned = made["decision"] == "bad", made["propensity"] < 0.5
    assert 950 < is_declined.sum() <= 1_000
    assert turned.mean() == pytest.approx(0.02, abs=0.004)
    with pytest.warns(csopt.CsoptWarning, match="more places"):
        assert declined(capacity=100, explore=0.02).sum() <= 100
    with pytest.raises(csopt.CsoptError, match=r"With a capacity, decide\.explore"):
        model.export(dialect="sqlite", table="loans", capacity=10, explore=0.02)


def test_chance_is_given_as_the_reason(model):
    made = model.decide(ROWS[:200], explore=0.2, reasons=2)
    assert ((made["reason_1"] == "(explored)") == (made["propensity"] < 0.5)).all()
    with pytest.raises(csopt.CsoptError, match="a share below"):
        model.decide(ROWS[:1], explore=2)
