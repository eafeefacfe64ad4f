"""Reasons for trees are Shapley values, and every decision has a reason that a person can read."""

import itertools

import numpy as np
import pandas as pd
import pytest

import csopt


def test_a_boosters_parts_are_its_shapley_values():
    # In a full grid the columns are independent at every split, so both games are the same one.
    X = pd.DataFrame(itertools.product(range(3), repeat=3), columns=list("abc"))
    rows = pd.concat([X] * 40, ignore_index=True)
    score = 4.0 * ((rows.a > 0) & (rows.b > 1)) + rows.c - 2
    y = np.random.default_rng(0).logistic(size=len(rows)) < score
    options = {"backend": "xgboost", "loss": "cross_entropy"}
    model = csopt.CostSensitiveClassifier(**options).fit(rows, y).model_
    member = model.predictor.members[0]
    margins = np.diff(member.margins(model.schema.apply(X))).reshape(3, 3, 3)
    shapley = np.zeros((3, 3, 3, 3))
    for order in itertools.permutations(range(3)):
        for at, column in enumerate(order):
            known, unknown = (margins.mean(order[x:], keepdims=True) for x in (at + 1, at))
            shapley[column] += (known - unknown) / 6
    shapley, parts = shapley.reshape(3, -1).T, model.explain(X).to_numpy()
    # Calibration scales all the parts of a row alike.
    scale = (parts * shapley).sum(axis=1) / (shapley**2).sum(axis=1)
    np.testing.assert_allclose(parts, shapley * scale[:, None], atol=0.06)


def test_a_row_that_beats_the_average_is_told_what_would_help_most():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"debt": random.integers(0, 9, 2_000), "home": random.choice([*"abc"], 2_000)})
    y = random.logistic(size=2_000) < X.debt + X.home.map({"a": 0, "b": 1, "c": 4}) - 6
    options = {"backend": "linear", "loss": "cross_entropy"}
    model = csopt.CostSensitiveClassifier({"fn": 40}, **options).fit(X, y).model_
    rows = pd.DataFrame({"debt": [3, 0], "home": ["b", "a"]})
    assert (model.explain(rows) < 0).all(axis=None)
    declined = model.decide(rows, reasons=2).iloc[0]
    assert (declined.decision, declined.reason_1, declined.reason_2) == (True, "debt", "home")
    odds = np.diff(np.log(model.predict_proba(rows.assign(home="b")))).ravel()
    assert declined.reason_1_text == (
        f"debt = 3: +{odds[0] - odds[1]:.2f} toward True, against its best value"
    )


def test_the_time_column_is_never_a_reason(tmp_path):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"debt": random.normal(size=600), "week": np.arange(600) // 6})
    y = random.logistic(size=600) < X.debt / 2 + X.week / 10 - 4
    keys = ["backend=linear", "search.n_trials=1", "dataset.time=week", "tracking=off"]
    csopt.run([*keys, f"output={tmp_path}/run"], data=X.assign(y=y))
    model = csopt.load(tmp_path / "run")
    assert model.explain(X).abs().mean().idxmax() == "week"
    decided = model.decide(X, reasons=2)
    assert set(decided.reason_1) <= {"debt", "(costs and limits)"}
    assert set(decided.reason_2) == {""}


@pytest.mark.parametrize(
    ("cell", "written"),
    [
        (0.1 + 0.2, "0.3"),
        (500 / 937, "0.5336"),
        (np.float32(0.1), "0.1"),
        (np.float32(1 / 28), "0.03571"),
        (1_234_567.89, "1234567.89"),
        (1e7 / 3, "3333333"),
        (6500.0, "6500"),
        ("0.5336179295624333", "0.5336"),
        (pd.Timestamp("2022-03-04"), "2022-03-04"),
        (pd.Timestamp("2022-03-04 17:30", tz="UTC"), "2022-03-04 17:30"),
    ],
)
def test_a_value_is_written_as_a_person_would(cell, written):
    is_date = isinstance(cell, pd.Timestamp)
    values = pd.date_range("2022-01-01", periods=20) if is_date else np.linspace(-9, 5, 20)
    fitted = csopt.CostSensitiveClassifier(backend="linear", loss="cross_entropy")
    model = fitted.fit(pd.DataFrame({"x": values}), np.arange(20) > 9).model_
    (text,) = model.decide(pd.DataFrame({"x": [cell]}), reasons=1).reason_1_text
    assert text.startswith(f"x = {written}: +")
