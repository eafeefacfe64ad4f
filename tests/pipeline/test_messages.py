"""Progress goes through `logging`, and an estimator speaks of its own arguments."""

import logging
import re
import warnings

import numpy as np
import pandas as pd
import pytest
from oracles import loans, toy_backends

import csopt
from csopt import ConeSearchCV, CostSearchCV, CostSensitiveClassifier

X, y = loans(200)
IS_BAD, ROW = y == "bad", np.arange(200)
CONFIG_KEY = re.compile(
    r"\b(dataset|costs|task|backend|loss|features|strategy|search|tracking|decide)\.[a-z_*R]"
)


def search(**settings):
    return CostSearchCV(**{"backend": "linear", "n_trials": 1, "cv": 2} | settings)


def cone(**settings):
    return ConeSearchCV(**{"n_trials": 1, "n_candidates": 1, "cv": 2} | settings)


def classifier(**settings):
    return CostSensitiveClassifier(**{"backend": "linear"} | settings)


def said(action):
    """The warnings and the error that the action ends in."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            action()
        except (csopt.CsoptError, csopt.RunError) as error:
            warnings.warn(str(error), csopt.CsoptWarning, stacklevel=1)
    return "\n".join(str(one.message) for one in caught if one.category is csopt.CsoptWarning)


@pytest.mark.parametrize("make", [search, cone, classifier])
def test_the_estimators_audit_their_rows_for_leaks(make):
    with pytest.warns(csopt.CsoptWarning, match=r"'lost' gives the label away.*X\.drop") as caught:
        make().fit(X.assign(lost=IS_BAD * X["amount"]), IS_BAD)
    assert caught[0].filename == __file__


def test_per_row_costs_that_betray_the_label_are_a_leak_too():
    costs = np.multiply.outer(IS_BAD * X["amount"].to_numpy(), [[0, 0], [1, 0]]) + np.array(
        [[0, 1], [0, 0]]
    )
    assert "'costs[:, 1, 0]' gives the label away" in said(
        lambda: classifier().fit(X, IS_BAD, costs=costs)
    )


def column(*cells):
    return X.assign(odd=np.resize(cells, len(X)))


CASES = {
    "timeout must be": lambda: search(timeout=-1).fit(X, y),
    "n_jobs must be": lambda: search(n_jobs=0).fit(X, y),
    "n_candidates must be": lambda: cone(n_candidates=0).fit(X, y),
    "beta must be": lambda: cone(beta=0).fit(X, y),
    "background='ugly' is not a class": lambda: cone(background="ugly").fit(X, y),
    "another pos_label": lambda: cone(background="bad", pos_label="bad").fit(X, y),
    "positive rows are too few.*lower cv": lambda: cone(cv=5).fit(X, ROW < 3),
    "merge classes, or lower cv": lambda: search(cv=3).fit(X, np.where(ROW < 2, "odd", y)),
    "finer groups": lambda: search(cv=3).fit(X, y, groups=ROW % 2),
    "pos_label settles it": lambda: search(costs={"fn": 5}).fit(X, y),
    "Name one with pos_label": lambda: search(costs={"fn": 5}).fit(X, np.resize(["a", "b"], 200)),
    r"costs\['fn'\] needs a positive": lambda: search(costs={"fn": 5}).fit(X, ROW % 3),
    "given twice": lambda: search(costs={"fn": 5, "path": "prices.csv"}).fit(X, IS_BAD),
    "the limit is 500": lambda: search().fit(np.arange(600)[:, None], np.arange(600)),
    "name them in costs, sample_weight": lambda: search().fit(X.assign(cost_fn=X["amount"]), y),
    "looks like an identifier": lambda: search().fit(X.assign(row=ROW), y),
    "'odd'.*day": lambda: search().fit(column("01/02/2024", "01/07/2024"), y),
    "'odd'.*cells": lambda: search().fit(column(*map(str, range(199)), "tbc"), y),
    r"param_distributions\['l3'\] is not": lambda: search(param_distributions={"l3": 1}).fit(X, y),
    r"param_distributions\['linear.l3'\]": lambda: search(param_distributions={"linear.l3": 1}).fit(
        X, y
    ),
    r"param_distributions\['R'\] is searched": lambda: search(
        param_distributions={"R": {"low": 1, "high": 2}}
    ).fit(X, y),
    r"params\['l2'\] must be a number": lambda: classifier(params={"l2": "x"}).fit(X, y),
    "^R must be a number": lambda: classifier(R="x").fit(X, y),
    r"tracking\['models'\] cannot be": lambda: search(tracking={"models": "some"}).fit(X, y),
    r"tracking\['experiment'\] is empty": lambda: search(tracking={"experiment": ""}).fit(X, y),
    r"costs\['fp'\] needs a positive": lambda: (
        classifier().fit(X, ROW % 3).predict(X, costs={"fp": 2})
    ),
    r"costs\['tn'\] needs a positive": lambda: (
        classifier().fit(X, ROW % 3).score(X, ROW % 3, costs={"tn": 2})
    ),
    r"costs\['tp'\] needs a positive": lambda: csopt.mean_cost(
        [0, 1, 2], [0, 1, 2], {"tp": 1}, labels=[0, 1, 2]
    ),
}


@pytest.mark.parametrize("expected", CASES)
def test_an_estimator_names_its_own_arguments_and_no_config_key(expected):
    text = said(CASES[expected])
    assert re.search(expected, text, re.MULTILINE), text
    assert not CONFIG_KEY.search(text), text


def test_a_search_in_which_every_trial_fails_raises_a_run_error():
    with (
        toy_backends(),
        pytest.raises(csopt.RunError, match=r"The only trial failed.*Error") as raised,
    ):
        search(backend="reader").fit(X, y)
    assert not CONFIG_KEY.search(str(raised.value))
    assert "resumed" not in str(raised.value)


def test_a_users_own_text_is_not_taken_for_a_key():
    rows = pd.DataFrame({"search.folds": IS_BAD * 1.0})
    assert "'search.folds' gives the label away" in said(lambda: classifier().fit(rows, y))


@pytest.mark.parametrize("face", ["run", "estimator"])
def test_progress_goes_through_the_logger_and_nowhere_else(face, caplog, capfd, tmp_path):
    with caplog.at_level(logging.INFO, "csopt"):
        if face == "run":
            keys = "backend=linear search.n_trials=2 search.folds=2 search.repeats=1 tracking=off"
            csopt.run([*keys.split(), f"output={tmp_path}"], data=X.assign(status=y))
        else:
            search(n_trials=2).fit(X, y)
    told = [one.getMessage() for one in caplog.records if one.name.split(".")[0] == "csopt"]
    assert [line.partition(":")[0] for line in told[:2]] == ["Trial 0 complete", "Trial 1 complete"]
    assert told[2].startswith("Fitting the final model")
    assert capfd.readouterr() == ("", "")
    assert not logging.getLogger("csopt").handlers
