import json
import pickle
from dataclasses import asdict, replace

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.metrics import fbeta_score

from csopt import CsoptError
from csopt._base.math.costs import cheapest, zero_one
from csopt._base.records import Candidate, TrialRecord
from csopt._base.spec import ComponentSpec, RunSpec, TaskSpec
from csopt._data.table.dataset import Dataset
from csopt._data.table.split import make_splits
from csopt._data.table.target import Target
from csopt._decide.goals.goal import goal_named
from csopt._model.predictor import Component
from csopt._search.folds import Folds
from csopt._search.limited_goal import GoalWithLimits
from csopt._search.plan import Plan
from csopt._search.study.job import Proposal, TrialLimits
from csopt._search.trial import CrossValidation


def dataset(shares=(0.85, 0.15), **options):
    options = {
        "flip_y": 0.05,
        "class_sep": 0.7,
        "n_informative": 4,
        "n_clusters_per_class": 1,
    } | options
    X, y = make_classification(
        600, 6, n_classes=len(shares), weights=list(shares), random_state=0, **options
    )
    return Dataset(pd.DataFrame(X.astype(np.float32)), y, zero_one(len(shares)))


class Trial:
    def __init__(self, data, backend="svm", loss="hinge", *, strategy="cone", positive=1, **task):
        target = Target("y", tuple("abc"[: data.n_classes]), positive)
        settings = ComponentSpec(strategy, {"max_fits": 4, "tolerance": None})
        spec = RunSpec(task=TaskSpec("fmeasure", **task), strategy=settings)
        self.goal = goal_named("fmeasure").of(spec, target, data)
        self.folds = Folds(data, make_splits(data, 3, 1, 0), Plan())
        self.goal.check(data, self.folds.splits)
        self.candidate = Candidate(backend, loss, dict(Plan().learner(backend).defaults))

    def run(self, prune_above=(), **limits):
        goal, proposal = (
            pickle.loads(pickle.dumps(self.goal)),
            Proposal(self.candidate, prune_above),
        )
        outcome = CrossValidation(self.folds, proposal, TrialLimits(**limits), np.inf).run(
            GoalWithLimits(goal)
        )
        self.scores, self.model, self.stopped = outcome.scores, outcome.payload, outcome.stopped
        self.record = TrialRecord(7, "complete", self.candidate, self.scores, 0.0, 0.0)
        return self

    def bound(self, blended=False):
        return self.goal.sections(self.record, self.rule(self.model.proba), blended=blended)[
            "bound"
        ]

    def rule(self, proba):
        return self.goal.rule(self.folds.forecast(proba))


@pytest.mark.parametrize(
    ("backend", "loss", "estimate"),
    [
        ("svm", "hinge", False),
        ("linear", "cross_entropy", False),
        ("linear", "bregman", False),
        ("xgboost", "bregman", True),
        ("forest", "cross_entropy", True),
    ],
)
def test_each_learner_follows_t_and_gets_a_bound(backend, loss, estimate):
    trial = Trial(dataset(), backend, loss, strategy="grid").run()
    bound = trial.bound()
    by_t = sorted(bound["steps"], key=lambda fit: fit["t"])
    assert by_t[0]["fp"] > by_t[-1]["fp"]
    assert bound["value"] >= bound["reached"] >= max(fit["f_measure"] for fit in by_t)
    assert bound["estimate"] == estimate
    assert ("validation rows" if estimate else "400 training rows") in bound["note"]
    assert (trial.goal.reweighting(trial.scores).class_weights is None) == (loss == "bregman")
    assert trial.scores.metrics["cv_f_measure"] > 0.6
    json.dumps(asdict(trial.scores), allow_nan=False)


@pytest.mark.parametrize("learner", [("svm", "hinge"), ("linear", "bregman")])
def test_each_fits_model_makes_the_errors_recorded_for_it(learner):
    trial = Trial(dataset((0.6, 0.2, 0.2)), *learner, positive=None).run()
    train = trial.folds.data.take(trial.folds.splits.pairs[0][0])
    for (member, costs), fit in zip(trial.model.tried, trial.scores.t_search["fits"], strict=True):
        made = cheapest(Component.uncalibrated(member).proba(train.features), costs)
        wrong = made != train.labels
        assert [wrong[train.labels > 0].sum(), wrong[made > 0].sum()] == [fit["fn"], fit["fp"]]


@pytest.mark.parametrize(
    ("shares", "options", "foreground"),
    [
        ((0.85, 0.15), {"positive": 0}, [0]),
        ((0.2, 0.6, 0.2), {"positive": None}, [0, 2]),
        ((0.2, 0.6, 0.2), {"positive": None, "background": "c"}, [0, 1]),
    ],
)
def test_the_final_costs_give_the_reported_weighted_f(shares, options, foreground):
    data = replace(dataset(shares), weights=1.0 + np.arange(600) % 3)
    trial = Trial(data, beta=2, **options).run()
    folds = trial.folds
    decisions = cheapest(trial.model.proba, trial.rule(trial.model.proba).costs)
    expected = fbeta_score(
        folds.labels,
        decisions,
        beta=2,
        labels=foreground,
        average="micro",
        sample_weight=folds.weights,
    )
    assert trial.scores.metrics["cv_f_measure"] == pytest.approx(expected)
    assert expected > 0.6


def test_a_blend_gets_its_own_t_and_the_bound_does_not_claim_it():
    trial = Trial(dataset()).run()
    blend = trial.rule(0.02 + 0.96 * np.eye(2)[trial.folds.labels])
    assert blend.metrics["t"] > trial.scores.metrics["t"]
    assert "trial 7 alone" in trial.bound(blended=True)["note"]


def test_a_perfect_fit_gets_a_bound_that_says_nothing():
    trial = Trial(dataset(flip_y=0, class_sep=8), strategy="auto").run()
    assert "says nothing" in trial.bound()["note"]


def test_auto_stops_once_the_gap_is_within_the_noise():
    trial = Trial(dataset())
    trial.goal = replace(trial.goal, strategy=ComponentSpec())
    search = trial.run().scores.t_search
    assert len(search["fits"]) <= 2
    assert search["value"] - search["reached"] < 0.035


def test_useless_features_end_in_flagging_every_row():
    data = dataset()
    trial = Trial(replace(data, features=data.features * 0)).run()
    assert trial.scores.t_search["fits"][0]["f_measure"] == 0
    assert cheapest(trial.model.proba, trial.model.costs).all()


def test_a_trial_is_pruned_or_cut_short():
    assert "worse than the median" in Trial(dataset()).run(prune_above=[0.0]).stopped
    assert "time budget" in Trial(dataset()).run(seconds=0).stopped
    cut_short = Trial(dataset()).run(seconds=0, must_finish=True)
    assert cut_short.stopped is None
    assert len(cut_short.scores.t_search["fits"]) == 1


@pytest.mark.parametrize(
    ("n_positive", "options", "words"),
    [
        (0, {}, "No training row is positive"),
        (2, {}, "2 positive rows are too few for 3 folds"),
        (50, {"beta": 0}, "beta must be"),
        (50, {"epsilon": -1}, "epsilon"),
        (50, {"background": "z"}, "is not a class"),
        (50, {"background": "b"}, "is the positive class"),
    ],
)
def test_bad_input_is_named(n_positive, options, words):
    data = replace(dataset(), labels=(np.arange(600) < n_positive).astype(int))
    with pytest.raises(CsoptError, match=words):
        Trial(data, **options)
