"""The same settings on other rows."""

import numpy as np
import pandas as pd
import pytest
from loan_book import command, loans, paid, read, saved, train
from sklearn.exceptions import NotFittedError

import csopt


def test_a_refit_learns_the_new_rows_with_the_old_settings(old, new):
    best = read(old / "result.json")["best"]["trial"]
    (trial,) = read(new / "trials.json")
    assert trial["candidate"] == read(old / "trials.json")[best]["candidate"]
    later = loans(2_000, 2, turn=0.8)
    before, after = (paid(later, csopt.load(run).predict(later)).mean() for run in (old, new))
    assert after < 0.7 * before
    result = read(new / "result.json")
    assert (result["data"]["n_train"], result["test"]) == (800, None)
    assert "no test of its own" in result["verdict"][0]
    assert "200 test rows" in result["verdict"][2]


def test_without_files_it_learns_from_the_test_rows_too_and_sets_limits_again(old):
    assert command("refit", old, "-o", "all", "decide.share=0.1") == 0
    assert read("all/result.json")["data"]["n_train"] == 800
    flagged = csopt.load("all").predict(loans(4_000, 3)) == "bad"
    assert flagged.mean() == pytest.approx(0.1, abs=0.03)


def test_files_may_differ_in_format_and_order_and_a_new_column_is_no_feature(old):
    first, second = loans(300, 4), loans(300, 5).assign(recovered=lambda x: x["status"] == "bad")
    second[second.columns[::-1]].rename(columns=str.upper).to_parquet("b.parquet")
    assert command("refit", old, saved(first, "a.csv"), "b.parquet", "-o", "parts") == 0
    whole = saved(pd.concat([first, second]), "whole.csv")
    assert command("refit", old, whole, "-o", "whole") == 0
    ours, theirs = (csopt.load(run).predict_proba(first) for run in ("parts", "whole"))
    np.testing.assert_allclose(ours, theirs)
    assert read("whole/result.json")["data"]["n_features"] == 4


def test_a_test_on_rows_that_chose_the_settings_is_in_doubt(old):
    assert command("refit", old, "-o", "again", "dataset.test_size=0.25", "seed=1") == 0
    assert "helped to choose these settings" in " ".join(read("again/result.json")["verdict"])


def test_a_table_of_costs_need_not_be_kept(tmp_path):
    (tmp_path / "costs.csv").write_text("true,bad,good,review\nbad,0,5,0.5\ngood,1,0,0.5\n")
    keys = ["~costs.fn", "~costs.fp", "costs.path=costs.csv"]
    run = train(loans(300, 0), tmp_path / "run", *keys)
    (tmp_path / "costs.csv").unlink()
    assert command("refit", run, "-o", "again") == 0
    assert csopt.load("again").costs == csopt.load(run).costs


def test_bad_input_is_refused_before_any_folder_is_made(old, capsys, tmp_path):
    rows = loans(300, 6)
    rows.to_csv("commas.csv", sep=";", decimal=",", index=False)
    faults = {
        "lacks 'debt'": [saved(rows.drop(columns="debt"), "short.csv")],
        "different decimal marks": [saved(rows, "points.csv"), "commas.csv"],
        "takes only": ["search.n_trials=50"],
    }
    for message, words in faults.items():
        assert command("refit", old, *words, "-o", "again") == 2
        assert message in capsys.readouterr().err
    assert command("refit", old, "-o", old) == 2
    assert not (tmp_path / "again").exists()


def test_an_estimator_refits_its_blend_and_its_teacher():
    rows, later = loans(300, 0), loans(400, 1, turn=1.0)
    X, y = later.drop(columns="status"), later["status"]
    settings = {"n_trials": 3, "cv": 2, "features": "plain", "loss": "cross_entropy"}
    blend = csopt.CostSearchCV(backend=["linear", "xgboost"], **settings)
    student = csopt.CostSearchCV(
        backend="linear", param_distributions={"teacher": "xgboost"}, **settings
    )
    for search in blend, student:
        with pytest.raises(NotFittedError):
            search.refit(X, y)
        search.fit(rows.drop(columns="status"), rows["status"])
        before, n_parts = search.score(X, y), len(search.model_.parts)
        assert search.refit(X, y).score(X, y) > before + 0.1
        assert len(search.study_.trials) == n_parts
    assert len(student.fit(X, y).study_.trials) == 3
