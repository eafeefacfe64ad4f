import warnings

import numpy as np
import pytest
from oracles import FIVE_TO_ONE, M, forecasts, gaussians, oracle, posterior, rows, toy_backends

from csopt import ConeSearchCV, CostSensitiveClassifier, CsoptError, CsoptWarning

pytestmark = pytest.mark.filterwarnings("error::csopt.CsoptWarning")

KNOWN = forecasts(6_000, 0.3)
REVIEW = {
    "fine": {"approve": 0, "review": 0.4, "decline": 1},
    "risky": {"approve": 5, "review": 0.4, "decline": 0},
}


@pytest.fixture(scope="module")
def validated():
    return oracle(known=KNOWN, cv=2)


@pytest.fixture(scope="module")
def later():
    """Rows from a time when positives are 5%, the old model's answers to them, and the labels."""
    x, labels = gaussians(20_000, 0.05, np.random.default_rng(1))
    return x, rows(posterior(x, 0.3)), labels


def test_the_cheapest_decision_is_not_the_likeliest_class():
    table = oracle(M, ("a", "b", "c")).decide(rows([[0.6, 0.3, 0.1]]).set_axis(["only"]))
    assert table.loc["only"].to_dict() == pytest.approx(
        {"decision": "b", "expected_cost": 0.8, "p_a": 0.6, "p_b": 0.3, "p_c": 0.1}
    )


@pytest.mark.parametrize(
    "costs",
    [
        {"fn": "loss"},
        {"fine": {"risky": 1}, "risky": {"fine": "loss"}},
        [[[0, 1], [5, 0]], [[0, 1], [50, 0]]],
    ],
)
def test_each_row_is_decided_by_its_own_costs(costs):
    assert list(oracle().predict(rows([0.1, 0.1], loss=[5, 50]), costs)) == ["fine", "risky"]


@pytest.mark.parametrize("factor", [1e-3, 1e3])
def test_the_currency_does_not_matter(factor):
    X = rows(np.linspace(0.01, 0.99, 50))
    assert (oracle().predict(X, factor * np.array(FIVE_TO_ONE)) == oracle().predict(X)).all()


def test_a_further_decision_takes_the_doubtful_rows():
    table = oracle().decide(rows([0.05, 0.3, 0.9]), REVIEW)
    assert list(table["decision"]) == ["approve", "review", "decline"]
    assert list(table["expected_cost"]) == pytest.approx([0.25, 0.4, 0.1])


def test_a_bare_matrix_keeps_the_names_of_the_models_decisions():
    assert list(oracle(REVIEW).predict(rows([0.3]), [[0, 0.1, 1], [5, 0.1, 0]])) == ["review"]


def test_new_costs_that_flag_everything_are_questioned():
    with pytest.warns(CsoptWarning, match="every row will be flagged") as caught:
        oracle().predict(rows([0.3]), {"fp": 0})
    assert caught[0].filename == __file__


def test_a_capacity_goes_to_the_greatest_savings_not_the_highest_probabilities():
    X = rows([0.9, 0.2, 0.5, 0.01], loss=[2, 100, 10, 10])
    table = oracle().decide(X, {"fn": "loss"}, capacity=2)
    assert list(table["decision"]) == ["fine", "risky", "risky", "fine"]
    assert table.attrs["worth_of_one_more"] == pytest.approx(0.9 * 2 - 0.1)


@pytest.mark.parametrize("costs", [None, REVIEW])
@pytest.mark.parametrize("capacity", [0, 7, 500])
def test_one_more_is_worth_what_it_saves(costs, capacity):
    X = rows(np.random.default_rng(0).random(100))
    now, then = (oracle().decide(X, costs, capacity=n) for n in (capacity, capacity + 1))
    saved = now["expected_cost"].sum() - then["expected_cost"].sum()
    assert now.attrs["worth_of_one_more"] == pytest.approx(saved)
    limited = "review" if costs else "risky"
    unlimited = (oracle().predict(X, costs) == limited).sum()
    assert (now["decision"] == limited).sum() == min(capacity, unlimited)


def test_rows_turned_away_from_review_get_their_next_best_decision():
    decisions = oracle().predict(rows([0.1, 0.17, 0.5]), REVIEW, capacity=1)
    assert list(decisions) == ["approve", "review", "decline"]


def test_a_capacity_holds_in_each_group():
    X = rows([0.9, 0.8, 0.7, 0.3, 0.1], day=["Mon", "Mon", " mon", "Tue", "Tue"])
    table = oracle().decide(X, capacity=1, per="day")
    assert list(table["decision"]) == ["risky", "fine", "fine", "risky", "fine"]
    assert table.attrs["worth_of_one_more"] == pytest.approx({"Mon": 3.8})
    assert "binds in 1 of 2 groups" in table.attrs["notes"][0]
    assert table.equals(oracle().decide(X, capacity=1, per=[1, 1, 1, 2, 2]))


@pytest.mark.parametrize("priors", [0.05, {"risky": 0.05}, [0.95, 0.05], "estimate"])
def test_a_new_balance_gives_the_known_posterior(validated, later, priors):
    x, X, _ = later
    table = validated.decide(X, priors=priors)
    np.testing.assert_allclose(table["p_risky"], posterior(x, 0.05), atol=0.025)
    assert table.attrs["priors"]["risky"] == pytest.approx(0.05, abs=0.005)


def test_an_estimate_within_noise_is_questioned(validated):
    with pytest.warns(CsoptWarning, match="within noise"):
        validated.decide(rows(KNOWN[0][:200]), priors="estimate")


def test_full_recall_flags_down_to_the_last_positive():
    scores, labels = [0.9, 0.8, 0.7, 0.6], np.array([1, 0, 1, 0])
    every_row = np.arange(4)
    model = oracle([[0, 99], [1, 0]], known=(scores, labels), cv=[(every_row, every_row)])
    flagged = model.predict(rows(scores), min_recall=1, confidence=0) == "risky"
    assert flagged.sum() == 3
    assert labels[flagged].mean() == pytest.approx(2 / 3)


def test_floors_hold_on_later_rows_with_another_balance(validated, later):
    _, X, labels = later
    for floors in (
        {"min_recall": 0.9},
        {"min_precision": 0.7},
        {"min_recall": 0.7, "min_precision": 0.25},
    ):
        flagged = validated.predict(X, priors=0.05, **floors) == "risky"
        assert labels[flagged].sum() / labels.sum() >= floors.get("min_recall", 0)
        assert labels[flagged].mean() >= floors.get("min_precision", 0)
        assert (flagged != (validated.predict(X, priors=0.05) == "risky")).any()


def test_a_floor_that_the_costs_already_meet_changes_nothing(validated, later):
    loose = validated.predict(later[1], min_recall=0.3, min_precision=0.3)
    assert (loose == validated.predict(later[1])).all()


def test_a_floor_follows_a_refit_that_scores_on_another_scale(validated):
    def sharpened(p):
        return p**3 / (p**3 + (1 - p) ** 3)

    refit = oracle(known=KNOWN, cv=2, params={"power": 3.0})
    x, labels = gaussians(20_000, 0.3, np.random.default_rng(2))
    truth = posterior(x, 0.3)
    # The first is as sharp as the refit, but its floor was set on the scale of the folds.
    cases = (validated, rows(sharpened(truth).clip(1e-6, 1 - 1e-6))), (refit, rows(truth))
    recalls = [(m.predict(X, min_recall=0.95) == "risky")[labels == 1].mean() for m, X in cases]
    assert recalls[0] < 0.95 <= recalls[1]


def test_rows_get_the_same_decisions_alone_or_together(validated, later):
    X, settings = later[1][:25], {"priors": 0.1, "min_recall": 0.95}
    alone = [validated.predict(X[at : at + 1], **settings)[0] for at in range(len(X))]
    assert alone == list(validated.predict(X, **settings))
    assert len(set(alone)) == 2


def test_a_capacity_that_breaks_a_recall_floor_says_so(validated, later):
    with pytest.warns(CsoptWarning, match="floor on recall does not hold"):
        validated.decide(later[1], min_recall=0.9, capacity=10)


def test_no_rows_give_an_empty_table():
    assert oracle().decide(rows([0.5])[:0], capacity=3).shape == (0, 4)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"capacity": -1}, "whole number"),
        ({"capacity": 0.5}, "whole number"),
        ({"per": "day"}, "give capacity too"),
        ({"capacity": 1, "per": "dya"}, "no column 'dya'"),
        ({"capacity": 1, "per": "day"}, "Row 2 has no value"),
        ({"capacity": 1, "per": [1]}, "one value for each"),
        ({"capacity": 1, "decision": "risk"}, "Did you mean 'risky'"),
        ({"priors": 5}, "not a class balance"),
        ({"priors": [0.5, 0.2]}, "not a class balance"),
        ({"priors": "guess"}, "or 'estimate'"),
        ({"priors": {"bad": 0.1}}, "'bad', which is unknown"),
        ({"min_recall": 80}, "share from 0 to 1"),
        ({"min_recall": 0.8, "confidence": 1}, "below 1"),
        ({"min_recall": 0.99, "min_precision": 0.9}, "at once"),
        ({"min_precision": 0.5, "costs": np.tile(FIVE_TO_ONE, (2, 1, 1))}, "no such per-row"),
        ({"costs": {"fn": "loss"}}, "no column 'loss'"),
        ({"costs": M}, "3 rows of 3 prices"),
    ],
)
def test_bad_settings_are_named(validated, settings, message):
    with pytest.raises(CsoptError, match=message):
        validated.decide(rows([0.5, 0.6], day=["Mon", None]), **settings)


def test_many_classes_need_the_decision_named():
    model, X = oracle(M, ("a", "b", "c")), rows([[0.6, 0.3, 0.1]] * 2)
    with pytest.raises(CsoptError, match=r"set decision to one of 'a', 'b', 'c'"):
        model.decide(X, capacity=1)
    assert list(model.predict(X, capacity=1, decision="b")) == ["b", "c"]


@pytest.mark.parametrize(
    ("trained", "settings", "warned"),
    [
        ({"loss": "bregman", "R": 64}, {"costs": {"fn": 50}}, True),
        ({"loss": "bregman", "R": 64}, {"priors": 0.02}, True),
        ({"loss": "bregman", "R": 64}, {"costs": REVIEW}, True),
        ({"loss": "bregman", "R": 64}, {"capacity": 1}, True),
        ({"loss": "bregman", "R": 64}, {"costs": {"fn": 7}}, False),
        ({"loss": "bregman", "R": 64}, {"costs": {"fn": 50, "fp": 10}}, False),
        ({"loss": "bregman", "R": 64}, {"costs": {"fn": 50}, "priors": 0.04}, False),
        ({"loss": "bregman", "R": 2}, {"costs": {"fn": 1}}, False),
        ({"loss": "cross_entropy"}, {"costs": {"fn": 50}}, False),
    ],
)
def test_a_focused_model_warns_far_from_its_boundary(trained, settings, warned):
    model = oracle(known=KNOWN, cv=2, **trained)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.decide(rows([0.8, 0.9]), **settings)
    assert ["retraining" in str(warning.message) for warning in caught] == [True] * warned


@pytest.mark.parametrize("loss", [{"loss": "cross_entropy"}, {"R": 64}])
def test_a_trained_model_stays_near_the_bayes_cost_under_new_costs_and_priors(loss, later):
    x, labels = gaussians(4_000, 0.3, np.random.default_rng(3))
    fitted = CostSensitiveClassifier(FIVE_TO_ONE, backend="linear", cv=3, **loss)
    model = fitted.fit(x[:, None], labels).model_
    truth = posterior(later[0], 0.05)
    for miss in (1, 20, 100):
        with warnings.catch_warnings(action="ignore"):
            flagged = model.predict(later[0][:, None], {"fn": miss}, priors="estimate")
        paid = np.where(flagged, 1 - truth, miss * truth).mean()
        assert paid < 1.03 * np.minimum(1 - truth, miss * truth).mean()


def test_a_single_new_cost_starts_from_unit_costs_under_an_f_measure():
    proba, labels = forecasts(6_000, 0.05)
    with toy_backends():
        search = ConeSearchCV(backend="reader", loss="cross_entropy", n_trials=1, n_candidates=1)
        model = search.set_params(cv=2).fit(rows(proba), labels).model_
    X = rows(np.linspace(0.01, 0.99, 99))
    assert model.costs[0][1] < 0.7
    assert (model.predict(X, {"fn": 3}) == (model.predict_proba(X)[:, 1] > 1 / 4)).all()
