"""Scorecards from whole runs, read as a person would read them."""

import json
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import csopt

pytestmark = pytest.mark.slow

QUICK = ["backend=scorecard", "backend.teacher=linear", "search.folds=2", "tracking=off"]
COSTS = ["costs.fn=3", "costs.fp=1", "dataset.positive=bad"]


def loans(n_rows=900, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "debt ratio": random.uniform(0, 1, n_rows).round(2),
            "income": np.where(random.random(n_rows) < 0.15, np.nan, random.normal(50, 9, n_rows)),
            "home": random.choice(["<b>Own", "RENT", "With Parents", None], n_rows),
            "opened": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(random.integers(0, 1500, n_rows), "D"),
            "meter": 1_000_000_000 + random.integers(0, 1000, n_rows),
            "amount": random.integers(1, 50, n_rows),
        }
    )
    risk = (
        3 * (frame["debt ratio"] >= 0.7)
        + 3 * frame["income"].isna()
        + 3 * frame["home"].isin(["RENT", "With Parents"])
        + 3 * (frame["opened"] >= "2023-01-01")
        + 3 * (frame["meter"] >= 1_000_000_500)
        + random.logistic(size=n_rows)
    )
    grade = np.array(["A", "B", "C"])[np.digitize(risk, [4, 7])]
    return frame.assign(opened=frame["opened"].astype(str)), np.where(risk > 6, "bad", "ok"), grade


def run(folder, *overrides, graded=False, n_trials=2):
    X, outcome, grade = loans()
    path = folder.parent / "loans.csv"
    X.assign(y=grade if graded else outcome).to_csv(path, index=False)
    # The risk jumps at a date, which a run would take for a drift.
    place = [f"dataset.path={path}", "dataset.target=y", "dataset.time=none", f"output={folder}"]
    csopt.run([*QUICK, *place, f"search.n_trials={n_trials}", *overrides])
    return json.loads((folder / "result.json").read_text())


def meets(condition, cell):
    """From the printed words alone."""
    if pd.isna(cell) or cell == "Houseboat":
        return "missing" in condition
    if '"' in condition or "unseen" in condition:
        return cell in re.findall('"(.*?)"', condition)
    ends = re.findall(r"(>=|<) (\S+)", condition)
    below = [(sign, cell < (end if isinstance(cell, str) else float(end))) for sign, end in ends]
    return bool(ends) and all(is_below == (sign == "<") for sign, is_below in below)


def totals_by_hand(card, rows):
    return [
        card["base"]
        + sum(r["points"] * meets(r["condition"], row[r["column"]]) for r in card["rows"])
        for row in rows.to_dict("records")
    ]


def new_rows():
    rows = loans(400, seed=1)[0]
    rows.loc[::9, "home"] = "Houseboat"
    rows.loc[::11, ["debt ratio", "meter", "opened"]] = None
    return rows


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scorecard") / "run"
    run(folder, *COSTS)
    return folder


@pytest.fixture(scope="module")
def result(folder):
    return json.loads((folder / "result.json").read_text())


@pytest.mark.parametrize(
    ("overrides", "graded"),
    [
        (COSTS, False),
        (["costs.matrix=[[0,1,2],[3,0,1],[6,3,0]]"], True),
        (["task=fmeasure", "dataset.positive=bad"], False),
        ([*COSTS, "decide.min_recall=0.97", "dataset.weight=amount"], False),
        (["costs.fn=amount", "costs.fp=amount", "dataset.positive=bad"], False),
    ],
    ids=["two classes", "three classes", "F-measure", "a floor and weights", "proportional costs"],
)
def test_points_added_by_hand_give_the_models_decisions(tmp_path, overrides, graded):
    card, rows = run(tmp_path / "run", *overrides, graded=graded)["scorecard"], new_rows()
    by_hand = [
        next(each["decision"] for each in card["cutoffs"] if each["from"] <= total <= each["to"])
        for total in totals_by_hand(card, rows)
    ]
    assert by_hand == csopt.load(tmp_path / "run").predict(rows).tolist()
    assert len(set(by_hand)) == 2 + graded


def test_with_costs_for_each_row_the_printed_probabilities_decide(tmp_path):
    result = run(tmp_path / "run", "costs.fn=amount", "costs.fp=10", "dataset.positive=bad")
    card, rows = result["scorecard"], new_rows()
    bad = result["data"]["classes"].index("bad")
    printed = {each["total"]: each["probabilities"][bad] for each in card["totals"]}
    risk = np.array([printed[total] for total in totals_by_hand(card, rows)])
    by_hand = np.where(risk * rows["amount"] > (1 - risk) * 10, "bad", "ok")
    assert card["cutoffs"] is None
    assert by_hand.tolist() == csopt.load(tmp_path / "run").predict(rows).tolist()
    assert list(printed.values()) == sorted(printed.values())


def test_conditions_are_round_and_in_the_users_own_terms(tmp_path):
    card = run(tmp_path / "run", *COSTS, "backend.teacher=none", "backend.conditions=5")[
        "scorecard"
    ]
    found = {row["column"]: row["condition"] for row in card["rows"]}
    assert found.pop("meter") in (">= 1000000500", "< 1000000500")
    assert found == {
        "debt ratio": ">= 0.7",
        "income": "is missing",
        "home": 'is "<b>Own" or missing or unseen',
        "opened": ">= 2023-01-01",
    }
    assert all(type(row["points"]) is int and abs(row["points"]) <= 10 for row in card["rows"])


def test_the_price_of_readability_has_an_interval(result):
    teacher = result["baselines"]["teacher"]
    low, high = teacher["saving_interval"]
    assert low < teacher["mean_cost"] - result["test"]["mean_cost"] < high
    assert sum("its teacher" in sentence for sentence in result["verdict"]) == 1


def test_one_condition_costs_more_than_eight(result):
    scores = {point["size"]: point["score"] for point in result["by_size"]["points"]}
    assert list(scores) == [1, 2, 4, 6, 8, 12]
    assert scores[1] > 1.2 * scores[8]
    assert scores[8] == pytest.approx(result["best"]["cv_cost"])


def test_a_resumed_run_keeps_its_teacher_and_equals_an_unbroken_one(tmp_path, result):
    run(tmp_path / "run", *COSTS, n_trials=1)
    teacher = tmp_path / "run" / "study" / "teacher.csopt"
    written = teacher.stat().st_mtime_ns
    with pytest.raises(csopt.CsoptError, match="start afresh"):
        run(tmp_path / "run", *COSTS, "backend.teacher=forest")
    assert run(tmp_path / "run", *COSTS)["scorecard"] == result["scorecard"]
    assert teacher.stat().st_mtime_ns == written


def test_two_workers_give_the_same_table(tmp_path, result):
    assert run(tmp_path / "run", *COSTS, "search.n_jobs=2")["scorecard"] == result["scorecard"]


def test_the_teacher_changes_the_table_and_can_be_left_out(tmp_path, result):
    alone = run(tmp_path / "run", *COSTS, "backend.teacher=none")
    assert "teacher" not in alone["baselines"]
    assert alone["scorecard"]["rows"] != result["scorecard"]["rows"]


def test_a_scorecard_is_taught_on_folds_in_time(tmp_path):
    result = run(tmp_path / "run", *COSTS, "dataset.time=amount")
    assert result["baselines"]["constant"]["saving"] > 0


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("backend.teacher=xgbost", "not a backend.*xgboost"),
        ("backend.conditions=0", "conditions must be a number from 1 to 100"),
        ("backend.ranges=maybe", "ranges must be"),
    ],
)
def test_bad_settings_are_refused_before_any_training(tmp_path, override, message):
    with pytest.raises(csopt.CsoptError, match=message):
        run(tmp_path / "run", *COSTS, override)
    assert not (tmp_path / "run").exists()


def test_an_estimator_has_the_table_and_saves_it(tmp_path):
    X, y, _ = loans()
    space = {"conditions": 3, "teacher": "xgboost"}
    search = csopt.CostSearchCV(backend="scorecard", param_distributions=space, n_trials=1, cv=2)
    model = search.fit(X, y).model_
    assert len(model.scorecard["rows"]) == 3
    assert csopt.load(model.save(tmp_path)).scorecard == model.scorecard
    opening = (
        f"import csopt, sys; csopt.load({str(tmp_path)!r}); sys.exit('xgboost' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", opening], check=False).returncode == 0


def test_the_report_shows_the_table_as_text(folder, result):
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;Own" in page
    assert "<b>Own" not in page
    assert f"{result['scorecard']['cutoffs'][-1]['from']} or more: decide bad" in page
    assert (folder / "charts" / "by_size.svg").is_file()


def test_the_terminal_shows_the_table(cli, folder, result):
    place = [f"dataset.path={folder.parent}/loans.csv", "dataset.target=y", f"output={folder}"]
    shown = cli("run", *QUICK, *COSTS, *place, "dataset.time=none", "search.n_trials=2").out
    for row in result["scorecard"]["bins"]:
        cells = map(re.escape, (row["column"], row["condition"], f"{row['points']:+d}"))
        assert re.search(" +".join(cells), shown)
    assert "or more: decide bad" in shown
    assert "with 1 condition," in shown
