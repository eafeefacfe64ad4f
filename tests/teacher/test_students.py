"""Boosters and linear models that learn from a teacher."""

import json
import logging

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import csopt

pytestmark = pytest.mark.slow

COSTS = {"fn": 4, "fp": 1}
SMALL = {"teacher": "linear", "n_rounds": 30, "max_depth": 3}


def slanted(n_rows, n_classes=2, n_columns=5, seed=0):
    """A boundary across all the columns, which trees need many rows to follow."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, n_columns)).round(2)).add_prefix("x")
    score = X.sum(axis=1) * 3 / np.sqrt(n_columns) + rng.logistic(size=n_rows)
    return X, np.digitize(score, np.linspace(-1.5, 1.5, n_classes - 1) if n_classes > 2 else [1.5])


def search(backend="xgboost", costs=COSTS, params=SMALL, **more):
    settings = {"n_trials": 2, "cv": 2, "features": "plain"} | more
    return csopt.CostSearchCV(costs, backend=backend, param_distributions=params, **settings)


def run(folder, *overrides, rows=None):
    X, y = rows or slanted(500)
    X.assign(y=y).to_csv(path := folder.parent / "rows.csv", index=False)
    data = [f"dataset.path={path}", "dataset.target=y", "costs.fn=4", "costs.fp=1"]
    budget = ["search.folds=2", "search.n_trials=2", "tracking=off", f"output={folder}"]
    csopt.run([*data, *budget, *overrides])
    return json.loads((folder / "result.json").read_text())


@pytest.fixture(scope="module")
def blend(tmp_path_factory):
    folder = tmp_path_factory.mktemp("blend") / "run"
    return folder, run(folder, "backend=[linear,xgboost]", "features=plain")


@pytest.fixture(scope="module")
def student(tmp_path_factory, blend):
    folder = tmp_path_factory.mktemp("student") / "run"
    settings = ["backend=xgboost", f"backend.teacher={blend[0]}", "backend.n_rounds=32"]
    return folder, run(folder, *settings, "search.n_trials=4"), settings


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_taught_booster_costs_less_than_one_of_its_size_on_the_labels(n_classes):
    costs = COSTS if n_classes == 2 else [[0, 1, 2], [3, 0, 1], [6, 3, 0]]
    rows, new = slanted(400, n_classes), slanted(5_000, n_classes, seed=1)
    taught = search(costs=costs).fit(*rows)
    alone = search(costs=costs, params=SMALL | {"teacher": "none", "learning_rate": 0.3}).fit(*rows)
    assert -taught.score(*new) < -0.93 * alone.score(*new)
    assert taught.best_params_["kept_rounds"] == 30


@pytest.mark.parametrize(("backend", "size"), [("xgboost", {"n_rounds": 60}), ("linear", {})])
def test_validation_does_not_flatter_a_student(backend, size):
    """A teacher that had seen the validation rows would pass their labels on."""
    y = np.arange(4_600) % 2
    X = np.random.default_rng(0).normal(size=(4_600, 300)) + 0.1 * y[:, None]
    fitted = search(backend, None, {"teacher": "linear"} | size, n_trials=1).fit(X[:600], y[:600])
    assert -fitted.best_score_ > -fitted.score(X[600:], y[600:]) - 0.02


def test_a_floor_holds_on_new_rows():
    decide = {"min_precision": 0.7}
    fitted = search(decide=decide).fit(*slanted(1_500, n_columns=10))
    X, y = slanted(10_000, n_columns=10, seed=1)
    flagged = fitted.predict(X) == 1
    assert flagged.mean() > 0.05
    assert y[flagged].mean() >= 0.7


def test_a_linear_student_follows_its_teacher_and_not_the_labels():
    X, y = slanted(150, n_columns=40)
    taught, alone = (
        search("linear", params={"teacher": teacher, "l2": 0.01}, loss="cross_entropy").fit(X, y)
        for teacher in ("linear", "none")
    )
    new = slanted(5_000, n_columns=40, seed=1)
    assert -taught.score(*new) < -0.95 * alone.score(*new)


def test_rows_of_no_weight_teach_nothing():
    X, y = slanted(600)
    is_wrong = np.arange(600) % 2 == 0
    costs = np.array([[0, 1], [4, 0]]) * np.exp(X["x0"].to_numpy())[:, None, None]
    fitted = search(costs=None).fit(
        X, np.where(is_wrong, 1 - y, y), sample_weight=50.0 * ~is_wrong, costs=costs
    )
    X, y = slanted(2_000, seed=1)
    assert (fitted.predict_proba(X).argmax(axis=1) == y).mean() > 0.8


def test_a_student_keeps_a_monotone_column():
    X, y = slanted(400)
    fitted = search(monotone={"x0": -1}, features="auto").fit(X, y)
    risks = [fitted.predict_proba(X.assign(x0=value))[:, 1] for value in np.linspace(-3, 3, 9)]
    assert (np.diff(risks, axis=0) <= 1e-9).all()


def test_a_student_serves_a_measure():
    fitted = csopt.MetricSearchCV(
        "macro_f1", backend="xgboost", param_distributions=SMALL, n_trials=2, cv=2
    ).fit(*slanted(400, 3))
    assert fitted.score(*slanted(2_000, 3, seed=1)) > 0.62


def test_one_classifier_is_taught_on_sparse_rows_without_being_given_folds():
    (X, y), (new, truth) = slanted(300), slanted(4_000, seed=1)
    X, new = (sparse.csr_matrix(rows.where(abs(rows) > 0.5, 0)) for rows in (X, new))
    untaught = SMALL | {"teacher": "none", "learning_rate": 0.3}
    taught, alone = (csopt.CostSensitiveClassifier(params=one) for one in (SMALL, untaught))
    assert taught.fit(X, y).score(new, truth) > alone.fit(X, y).score(new, truth)


def test_a_student_has_generated_features_and_three_values_of_R_in_four_trials(student):
    _, result, _ = student
    assert result["best"]["features"] == "generated"
    assert result["losses"]["tried"] == [2, 8, 32]


def test_the_losses_are_compared_on_the_same_backend(tmp_path):
    X, _ = slanted(300)
    settings = ["backend=[linear,xgboost]", "features=plain", "search.prune=false"]
    rows = X, (X["x0"].abs() > 1).astype(int)
    result = run(tmp_path / "run", *settings, "search.n_trials=3", rows=rows)
    losses = result["losses"]
    assert (result["best"]["backend"], losses["backend"]) == ("xgboost", "linear")
    assert losses["cross_entropy"] > 3 * result["best"]["value"]


def test_the_earlier_run_is_the_teacher_that_the_student_is_priced_against(blend, student):
    teacher = student[1]["baselines"]["teacher"]
    assert teacher["mean_cost"] == pytest.approx(blend[1]["test"]["mean_cost"])
    assert student[1]["by_size"]["teacher"] == pytest.approx(blend[1]["best"]["cv_cost"])
    assert any("without a teacher" in sentence for sentence in student[1]["verdict"])


def test_the_report_shows_size_and_R(student):
    folder, result, _ = student
    scores = {point["size"]: point["score"] for point in result["by_size"]["points"]}
    assert list(scores) == [2, 4, 8, 16, 32]
    assert scores[2] > 1.1 * scores[32]
    page = (folder / "report.html").read_text(encoding="utf-8")
    section = page.partition('id="student"')[2].partition("</section>")[0]
    assert "against the number of rounds" in section
    assert "Cost against R" in section
    assert "won in validation" in section


def test_a_resumed_student_equals_an_unbroken_one(tmp_path, student):
    _, whole, settings = student
    run(tmp_path / "run", *settings)
    assert run(tmp_path / "run", *settings, "search.n_trials=4")["test"] == whole["test"]


@pytest.mark.parametrize(("n_folds", "is_retrained"), [(2, False), (3, True)])
def test_a_taught_run_passes_on_its_teacher_which_is_retrained_only_for_other_folds(
    tmp_path, caplog, blend, student, n_folds, is_retrained
):
    settings = ["backend=linear", f"backend.teacher={student[0]}", f"search.folds={n_folds}"]
    with caplog.at_level(logging.INFO, "csopt"):
        result = run(tmp_path / "run", *settings, "costs.fn=4")
    assert ("Training the teacher" in caplog.text) == is_retrained
    assert result["baselines"]["teacher"]["mean_cost"] == pytest.approx(
        blend[1]["test"]["mean_cost"]
    )


def test_a_saved_model_teaches_an_estimator_on_the_same_rows_only(tmp_path):
    X, y = slanted(300)
    saved = search("linear", params={}).fit(X, y).model_.save(tmp_path)
    fitted = search(params=SMALL | {"teacher": saved}).fit(X, y)
    assert fitted.score(*slanted(2_000, seed=1)) > -0.4
    with pytest.raises(csopt.CsoptError, match="other rows"):
        fitted.fit(X[:250], y[:250])


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("seed=1", "other rows or columns, and so may have seen the test rows"),
        ("dataset.drop=[x0]", "other rows or columns"),
        ("backend.teacher=no/such/run", "not a backend or a run's folder"),
        ("backend.teacher=[linear,{blend}]", "must be the only teacher"),
        ("backend.n_rounds=0", "n_rounds must be a number of at least 1"),
        ("backend.label_share=2", "label_share must be a number from 0 to 1"),
    ],
)
def test_a_bad_teacher_or_setting_is_refused_before_any_training(
    tmp_path, blend, override, message
):
    settings = ["backend=xgboost", f"backend.teacher={blend[0]}", override.format(blend=blend[0])]
    with pytest.raises(csopt.CsoptError, match=message):
        run(tmp_path / "run", *settings)
    assert not (tmp_path / "run").exists()
