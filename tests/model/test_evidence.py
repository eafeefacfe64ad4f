import json
from dataclasses import replace

import numpy as np
import pytest
from oracles import FIVE_TO_ONE, M, both, gaussians, oracle, posterior, rows
from scipy.stats import norm
from sklearn.metrics import confusion_matrix, fbeta_score

from csopt import CsoptWarning
from csopt._base.records import Part
from csopt._base.spec import DecideSpec
from csopt._base.wording import CUT_SHORT, amount
from csopt._data.costs.parsing import parse_costs
from csopt._data.table.dataset import Dataset
from csopt._decide.cone.fmeasure import FMeasure
from csopt._decide.goals.fmeasure import HighestF
from csopt._decide.validation import Validation
from csopt._evidence.comparison import judge
from csopt._evidence.paired import Bootstrap
from csopt._evidence.results.advice import advice
from csopt._evidence.results.words import score_table
from csopt._model.baseline import Baseline

COSTS = np.array(FIVE_TO_ONE, dtype=float)
PLAIN = oracle().predictor
BASELINES = {
    "constant": Baseline("constant", None, 1, ""),
    "cost_blind": Baseline("most_likely", PLAIN, None, ""),
    "cross_entropy": Baseline("cheapest", PLAIN, None, ""),
    "threshold_moving": Baseline("threshold_moving", PLAIN, None, ""),
}


def sample(n_rows, seed=0, **extra):
    x, labels = gaussians(n_rows, 0.3, np.random.default_rng(seed))
    return Dataset(rows(posterior(x, 0.3)), labels, COSTS, **extra)


@pytest.fixture
def model():
    known = Validation(both([0.3] * 10), (np.arange(10) < 3).astype(int), COSTS)
    return replace(oracle(), validation=known, baselines=BASELINES)


def test_the_figures_match_a_count_by_hand(model):
    data = sample(1_000, weights=np.arange(1_000) % 3 * 1.0)
    evidence, arrays = judge(model, data, 0)
    flagged = data.features["p1"] > 1 / 6
    counts = confusion_matrix(data.labels, flagged, sample_weight=data.weights)
    test = evidence["test"]
    assert (arrays["decisions"] == flagged).all()
    assert test["confusion"] == {"counts": counts.tolist(), "cost": (counts * COSTS).tolist()}
    assert test["mean_cost"] == pytest.approx((counts * COSTS).sum() / counts.sum())
    assert test["recall"] == pytest.approx(counts[1, 1] / counts[1].sum())
    assert test["precision"] == pytest.approx(counts[1, 1] / counts[:, 1].sum())
    constant = evidence["baselines"]["constant"]
    assert constant["saving"] == pytest.approx(counts[0].sum() / counts.sum() - test["mean_cost"])
    assert json.loads(json.dumps(evidence, allow_nan=False)) == evidence


def test_a_clear_gain_and_a_tie_are_called_so(model):
    evidence, _ = judge(model, sample(1_000), 0)
    assert [b["significant"] for b in evidence["baselines"].values()] == [True, True, False, False]
    assert evidence["verdict"][1].endswith("which is more than noise.")
    assert evidence["verdict"][2].startswith("It does no better than cross-entropy")
    assert str(advice(evidence)) == "Use the model: it clearly beats always deciding risky."


def test_a_baseline_that_repeats_another_or_the_model_is_kept_but_not_shown(model):
    baselines = BASELINES | {"oversampling": BASELINES["cost_blind"]}
    evidence, _ = judge(replace(model, baselines=baselines), sample(1_000), 0)
    assert list(evidence["baselines"]) == list(baselines)
    assert [row[0] for row in score_table(evidence).rows] == [
        "the model",
        "always deciding risky",
        "a model that ignores the costs",
    ]


CLEAR, NOISY = {"saving": 1.0, "significant": True}, {"saving": 1.0, "significant": False}
LOST = CLEAR | {"saving": -1.0}
KEYS = {"column": "shop", "against": "constant"}
KEYS["savings"] = [NOISY | {"keys": "new"}, CLEAR | {"keys": "known"}]


@pytest.mark.parametrize(
    ("baselines", "rest", "said"),
    [
        (
            {"incumbent": CLEAR, "teacher": LOST},
            {},
            "Use the model: it clearly beats today's rule.",
        ),
        ({"incumbent": LOST, "constant": CLEAR}, {}, "Keep today's rule"),
        ({"incumbent": NOISY, "constant": CLEAR}, {}, "Too close to call"),
        ({"incumbent": CLEAR, "constant": NOISY}, {}, "Too close to call"),
        ({"incumbent": NOISY | {"n_unknown": 9}}, {}, "Get more outcomes"),
        ({"constant": NOISY | {"saving": 0.0}}, {}, "The model adds nothing"),
        ({"constant": CLEAR, "oversampling": LOST}, {}, "Use a simpler rule: oversampling"),
        ({"constant": CLEAR | {"best_on_these_rows": LOST | {"decision": 7}}}, {}, "deciding 7"),
        ({"constant": CLEAR}, {"doubts": ["A leak."]}, "Do not rely"),
        ({"constant": CLEAR}, {"slices": [{"loses_to": {"by": 1}}]}, "not in every slice"),
        ({"constant": CLEAR}, {"test": {"floor": {"met": False}}}, "Check the floor"),
        ({"constant": NOISY}, {"keys": KEYS}, "only where shop is known"),
        ({}, {"test": None}, "Test the model before"),
    ],
)
def test_the_advice_follows_the_evidence(model, baselines, rest, said):
    evidence = {"goal": model.goal.to_json(), "test": {"n_rows": 9}, "baselines": baselines}
    assert said in str(advice(evidence | rest))


def test_the_verdict_says_when_a_baseline_wins(model):
    evidence, _ = judge(
        replace(model, predictor=oracle(params={"power": 0.05}).predictor), sample(1_000), 0
    )
    assert any("loses to" in s and "prefer the baseline" in s for s in evidence["verdict"])


def test_a_few_lucky_rows_are_noise(model):
    data = Dataset(rows([0.3] * 5 + [0.01] * 200), np.repeat([1, 0], [5, 200]), COSTS)
    evidence, _ = judge(replace(model, baselines={"blind": BASELINES["cost_blind"]}), data, 0)
    assert evidence["baselines"]["blind"]["saving"] > 0
    assert evidence["verdict"][1].endswith("which may be noise.")


def test_intervals_cover_the_true_saving():
    def true_cost(threshold):
        return 0.7 * norm.sf(threshold) + 0.3 * 5 * norm.cdf(threshold - 2)

    rng, covered = np.random.default_rng(0), []
    # The resamples do not depend on the rows' values, so one set serves every repeat.
    bootstrap = Bootstrap(sample(400), 0)
    for _ in range(250):
        x, labels = gaussians(400, 0.3, rng)
        bills = (COSTS[labels, 1 * (x > t)][:, None] for t in (0.6, 1.4))
        own, other = (bootstrap.resampled(each, lambda sums: sums[:, 0] / 400) for each in bills)
        low, high = bootstrap.interval(other - own)
        covered.append(low <= true_cost(1.4) - true_cost(0.6) <= high)
    assert 0.91 < np.mean(covered) < 0.99


def test_copies_within_a_group_do_not_narrow_the_interval(model):
    data, copies = sample(200), np.arange(2_000) // 10
    once, grouped, timed, naive = (
        np.diff(judge(model, rows, 0)[0]["test"]["interval"])[0]
        for rows in (
            data,
            replace(data.take(copies), groups=copies),
            replace(data.take(copies), times=copies),
            data.take(copies),
        )
    )
    assert grouped == pytest.approx(once, rel=0.1)
    assert timed > 0.75 * once > 2 * naive


def test_one_group_gives_no_interval_and_no_claim(model):
    evidence, _ = judge(model, sample(100, groups=np.zeros(100, dtype=int)), 0)
    assert evidence["test"]["interval"] is None
    assert not any(baseline["significant"] for baseline in evidence["baselines"].values())
    assert "too few independent rows" in evidence["verdict"][0]


def test_baselines_keep_to_the_capacity_and_gain_nothing_from_sorted_rows(model):
    data = sample(1_000)
    data = data.take(np.argsort(-data.labels))
    evidence, arrays = judge(model, data, 0, decide=DecideSpec(capacity=100))
    assert arrays["decisions"].sum() == 100
    assert evidence["baselines"]["cross_entropy"]["saving"] == 0
    assert evidence["baselines"]["constant"]["saving"] > 0.3


def test_new_costs_choose_the_constant_anew(model):
    table = parse_costs([[0, 9], [1, 0]], model.target)
    data = replace(sample(500), costs=table.bind())
    evidence, _ = judge(model, data, 0, table=table)
    assert evidence["baselines"]["constant"]["mean_cost"] == pytest.approx(data.labels.mean())


def test_threshold_moving_differs_from_the_cheapest_decision_with_three_classes():
    proba, costs = np.array([[0.7, 0.2, 0.1]]), np.array(M, dtype=float)
    decided = {
        rule: Baseline(rule, None, None, "").ranking_costs(proba, costs).argmin()
        for rule in ("cheapest", "threshold_moving")
    }
    assert decided == {"cheapest": 1, "threshold_moving": 0}


@pytest.mark.filterwarnings("error::csopt.CsoptWarning")
def test_a_small_focused_share_of_a_blend_raises_no_doubt_far_from_its_boundary(model):
    parts = (
        Part(0, "reader", "bregman", {"R": 64}, share=0.2),
        Part(1, "svm", "hinge", {}, share=0.8),
    )
    replace(model, parts=parts).decide(rows([0.8, 0.9]), {"fn": 500})
    with pytest.warns(CsoptWarning, match="retraining"):
        replace(model, parts=(replace(parts[0], share=1.0),)).decide(rows([0.8]), {"fn": 500})


def test_micro_f_is_scikit_learns():
    rng = np.random.default_rng(0)
    proba = rng.dirichlet([1, 2, 1], 300)
    labels = rng.multinomial(1, proba).argmax(axis=1)
    model = replace(oracle(M, ("a", "b", "c")), goal=HighestF(FMeasure(2.0, 3, 1)))
    evidence, arrays = judge(model, Dataset(rows(proba), labels, 1 - np.eye(3)), 0)
    expected = fbeta_score(labels, arrays["decisions"], beta=2, labels=[0, 2], average="micro")
    low, high = evidence["test"]["interval"]
    assert low < evidence["test"]["f_measure"] == pytest.approx(expected)
    assert expected < high < low + 0.2


@pytest.mark.parametrize(
    ("value", "text"),
    [(0.59612, "0.596"), (1234567.8, "1,234,568"), (-4e-5, "-0.0000400"), (0, "0")],
)
def test_amounts_read_as_money(value, text):
    assert amount(value) == text


def test_beating_a_baseline_that_ran_out_of_time_proves_nothing(model):
    hurried = replace(BASELINES["cost_blind"], description=f"linear{CUT_SHORT}")
    evidence, _ = judge(replace(model, baselines={**BASELINES, "blind": hurried}), sample(1_000), 0)
    doubted = [name for name, baseline in evidence["baselines"].items() if baseline["in_doubt"]]
    assert doubted == ["blind"]
    assert any("Time ran out while training blind" in line for line in evidence["verdict"])
