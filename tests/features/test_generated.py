"""What the built-in feature step finds, and what it must not learn."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from csopt._data.table.dataset import Dataset
from csopt._data.table.schema import Schema
from csopt._features.formulas import Derived
from csopt._features.generated import Generated, Recipes
from csopt._features.lookups import Lookup
from csopt._features.view import ColumnView
from csopt.testing import FeaturesContract

N = 2000


class TestGenerated(FeaturesContract):
    @pytest.fixture
    def step(self):
        return Generated()


class TestTheContractFails:
    def test_a_step_that_reads_its_own_labels(self):
        class Leaky(Generated):
            def fit(self, request):
                everything = np.arange(len(request.rows))
                return super().fit(replace(request, splits=[(everything, everything)]))

        rows = pd.DataFrame({"note": prose(np.random.default_rng(0), 600)})
        with pytest.raises(AssertionError, match="labels that are noise"):
            FeaturesContract().test_gives_no_label_away(Leaky(), rows)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def prose(rng, n_rows=N, letters="abcdefghijklmnop", space=" "):
    words = ["".join(word) for word in rng.choice(list(letters), (500, 4))]
    return pd.Series([space.join(row) for row in rng.choice(words, (n_rows, 6))])


def added(frame, labels, hidden=(), **beside):
    """The added columns of the training rows by name, and a function for those of later rows."""
    schema = Schema.infer(frame)
    data = Dataset(schema.apply(frame), np.asarray(labels, dtype=int), 1 - np.eye(2), **beside)
    view = ColumnView.of(schema, hidden)
    maker, values = Generated().fit(view.request(data, 0, np.inf))
    names = [feature.name for feature in maker.features]

    def later(rows):
        return pd.DataFrame(maker.transform(view.show(schema.apply(rows))), columns=names)

    return pd.DataFrame(values, columns=names), later


def test_a_pair_is_found_whose_columns_tell_nothing_alone(rng):
    frame = pd.DataFrame(rng.normal(size=(N, 40))).add_prefix("x")
    found, _ = added(frame, frame.x17 * frame.x31 > 0)
    assert {"x17", "x31"} < set(found.columns[0].split())


def test_hidden_columns_are_left_alone(rng):
    frame = pd.DataFrame(rng.normal(size=(N, 4)), columns=[*"pqrs"])
    found, _ = added(frame, frame.p * frame.q + frame.r * frame.s > 0, hidden={"p"})
    assert len(found.columns)
    assert not [name for name in found if "p" in name.split()]


@pytest.mark.parametrize("kind", [lambda codes: [f"p{code}" for code in codes], np.asarray])
def test_a_price_is_set_against_its_usual_value(rng, kind):
    product, quantity = rng.integers(60, size=N), rng.lognormal(3, 1, N)
    odd = rng.random(N) < 0.1
    price = rng.lognormal(0, 2, 60)[product] * np.where(odd, 2, 1) * rng.lognormal(0, 0.05, N)
    frame = pd.DataFrame({"Prod": kind(product), "Quant": quantity, "Val": price * quantity})
    found, _ = added(frame, odd)
    assert found.columns[0].endswith("against its usual value for Prod")
    assert abs(roc_auc_score(odd, found.iloc[:, 0]) - 0.5) > 0.49


def test_categories_are_crossed(rng):
    codes = rng.integers(8, size=(N, 6))
    frame = pd.DataFrame(codes).add_prefix("c").map("v{}".format)
    labels = (codes[:, 2] + codes[:, 4]) % 2
    found, _ = added(frame, labels)
    assert {"c2", "c4"} < set(found.columns[0].split())
    assert roc_auc_score(labels, found.iloc[:, 0]) > 0.99


def test_dates_give_their_parts_and_the_days_between(rng):
    sent = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(25_000, size=N), "h")
    frame = pd.DataFrame(
        {"sent": sent, "paid": sent + pd.to_timedelta(rng.integers(40, size=N), "D")}
    )
    found, _ = added(frame.astype(str), rng.random(N) < 0.5)
    for part, values in {
        "weekday": sent.day_of_week,
        "month": sent.month,
        "hour": sent.hour,
    }.items():
        np.testing.assert_array_equal(found[f"{part} of sent"], values)
    np.testing.assert_allclose(
        found["days from sent to paid"], (frame.paid - frame.sent).dt.days, atol=0.01
    )


@pytest.mark.parametrize(
    ("letters", "space", "cue"),
    [
        ("abcdefghij", " ", " refund"),
        ("абвгдежзик", " ", " возврат"),
        ("的一是不了人我在有他", "", "退款"),
    ],
)
def test_prose_is_read_in_any_script(rng, letters, space, cue):
    labels = rng.random(N) < 0.3
    frame = (prose(rng, N, letters, space) + np.where(labels, cue, "")).to_frame("note")
    _, later = added(frame[:1500], labels[:1500])
    assert roc_auc_score(labels[1500:], later(frame[1500:])["wording of note"]) > 0.99


def test_a_group_does_not_teach_its_own_rows(rng):
    groups = rng.integers(200, size=N)
    frame, labels = prose(rng, 200)[groups].to_frame("note"), (rng.random(200) < 0.5)[groups]
    assert roc_auc_score(labels, added(frame, labels)[0]["wording of note"]) > 0.95
    assert roc_auc_score(labels, added(frame, labels, groups=groups)[0]["wording of note"]) < 0.62


def test_later_labels_do_not_reach_earlier_rows(rng):
    frame, labels = prose(rng).to_frame("note"), rng.random(N) < 0.5
    changed = labels ^ (np.arange(N) >= N // 2)
    first, second = (added(frame, y, times=np.arange(N))[0] for y in (labels, changed))
    first, second = first["wording of note"], second["wording of note"]
    np.testing.assert_array_equal(first[: N // 2], second[: N // 2])
    assert (first[-100:] != second[-100:]).all()


def test_weights_count_as_rows(rng):
    frame = pd.DataFrame({"shop": [f"s{code}" for code in rng.integers(50, size=N)]})
    weights = rng.integers(1, 4, N).astype(float)
    _, later = added(frame, rng.random(N) < 0.5, weights=weights)
    shares = pd.Series(weights).groupby(frame.shop).transform("sum") / weights.sum()
    np.testing.assert_allclose(later(frame)["frequency of shop"], shares, rtol=1e-5)


def test_a_lookup_holds_no_key_of_a_single_row():
    frame = pd.DataFrame({"shop": [1, 1, 2, 3, 3], "amount": [10, 20, 777, 555, None]})
    schema = Schema.infer(frame)
    data = Dataset(schema.apply(frame), np.array([0, 1, 1, 0, 1]), 1 - np.eye(2))
    request = ColumnView.of(schema).request(data, 0, np.inf)
    shop, amount = (Derived("value", (name,)) for name in frame)
    rates, usual = Lookup("rate", (shop,)), Lookup("less_usual", (shop,), amount)
    assert sorted(rates.fit(request)[0].keys.ravel()) == [1, 3]
    usual = Recipes([usual.fit(request)[0]])
    np.testing.assert_array_equal(usual.transform(request.rows).ravel(), [-5, 5, *[np.nan] * 3])


@pytest.mark.parametrize(("n_texts", "is_held"), [(4, False), (5, True)])
def test_wording_is_held_only_if_five_texts_have_it(rng, n_texts, is_held):
    labels = np.arange(300) < 100
    notes = prose(rng, 300) + np.where(np.arange(300) < n_texts, " zzz", "")
    later = added(notes.to_frame("note"), labels)[1]
    secret, other = later(pd.DataFrame({"note": ["zzz", "yyy"]}))["wording of note"]
    assert (secret != other) == is_held
