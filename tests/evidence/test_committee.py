"""Today's rule, slices and yearly totals, each against a calculation by hand."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import csopt
from csopt._cli.main import main

pytestmark = pytest.mark.slow

QUICK = ["dataset.target=status", "dataset.positive=bad", "costs.fn=5", "costs.fp=1"]
QUICK += ["backend=linear", "search.n_trials=1", "search.folds=2", "tracking=off"]


def loans(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, n_rows))
    bad = 1.5 * x + z + rng.logistic(size=n_rows) > 2
    return pd.DataFrame(
        {
            "x": x,
            "z": z,
            "age": rng.integers(18, 80, n_rows),
            "town": rng.choice(
                ["Ely", "ELY ", "Rye", "<b>Ash</b>", ""], n_rows, p=[0.3, 0.1, 0.3, 0.2, 0.1]
            ),
            "bureau": (600 - 50 * x + rng.normal(0, 20, n_rows)).round(),
            "today": np.where(x > 0.8, "decline", "approve"),
            "status": np.where(bad, "bad", "good"),
        }
    )


def bill(table, decisions):
    bad = table["status"] == "bad"
    return np.where(decisions == "bad", 1.0 * ~bad, 5.0 * bad)


def run(folder, table, *keys):
    return csopt.run([*QUICK, f"output={folder}/run", *keys], data=table)


def evaluate(folder, *words):
    assert main(["evaluate", *map(str, [folder / "run", *words, "-o", folder / "out.json"])]) == 0
    return json.loads((folder / "out.json").read_text())


@pytest.fixture(scope="module")
def book(tmp_path_factory):
    folder, test = tmp_path_factory.mktemp("book"), loans(1500, seed=1)
    test.to_csv(folder / "test.csv", index=False)
    keys = [f"dataset.test_path={folder}/test.csv", "dataset.drop=[age,bureau]"]
    keys += ["baseline.decision=today", "baseline.meanings={approve:good,decline:bad}"]
    result = run(folder, loans(2000), *keys, "report.by=[town,age]", "report.volume=20000")
    decided = csopt.load(folder / "run").decide(test.drop(columns=["today", "age"]))
    return folder, result, test.join(decided), keys


def test_todays_rule_leads_the_verdict(book):
    _, result, test, _ = book
    today = test["today"].map({"approve": "good", "decline": "bad"})
    saving = (bill(test, today) - bill(test, test["decision"])).mean()
    incumbent = result["baselines"]["incumbent"]
    assert incumbent["mean_cost"] == pytest.approx(bill(test, today).mean())
    assert incumbent["saving"] == pytest.approx(saving)
    assert incumbent["saving_per_year"] == pytest.approx(20_000 * saving)
    assert result["verdict"][0].startswith("Against today's rule")
    assert f"{20_000 * saving:,.0f} a year" in result["verdict"][0]
    assert result["data"]["n_features"] == 3
    assert "always deciding bad" in " ".join(result["verdict"])


def test_the_swap_set_adds_up_to_the_saving(book):
    _, result, test, _ = book
    incumbent = result["baselines"]["incumbent"]
    swaps = {(swap["incumbent"], swap["model"]): swap for swap in incumbent["swap_set"]}
    refused = test[(test["today"] == "approve") & (test["decision"] == "bad")]
    n_bad = (refused["status"] == "bad").sum()
    assert swaps["good", "bad"]["class_counts"] == [n_bad, len(refused) - n_bad]
    assert swaps["good", "bad"]["saving"] == 5 * n_bad - (len(refused) - n_bad)
    assert sum(swap["saving"] for swap in swaps.values()) == pytest.approx(
        1500 * incumbent["saving"]
    )


def test_a_slice_has_the_figures_of_its_rows(book):
    _, result, test, _ = book
    slices = {one["value"]: one for one in result["slices"] if one["column"] == "town"}
    assert list(slices) == ["<b>Ash</b>", "Ely", "Rye", "(missing)"]
    rows, ely = test[test["town"].isin(["Ely", "ELY "])], slices["Ely"]
    bad, flagged = rows["status"] == "bad", rows["decision"] == "bad"
    by_hand = {
        "predicted_rate": rows["p_bad"].mean(),
        "observed_rate": bad.mean(),
        "false_negative_rate": (~flagged[bad]).mean(),
        "false_positive_rate": flagged[~bad].mean(),
        "error_rate": (flagged != bad).mean(),
        "auc": roc_auc_score(bad, rows["p_bad"]),
    }
    assert (ely["n_rows"], ely["against"]) == (len(rows), "incumbent")
    assert ely["mean_cost"] == pytest.approx(bill(rows, rows["decision"]).mean())
    assert ely["shares"]["bad"] == pytest.approx(flagged.mean())
    for name, value in by_hand.items():
        low, high = ely[f"{name}_interval"]
        assert ely[name] == pytest.approx(value)
        assert low < value < high
    width = 2 * 1.96 * bad.std() / np.sqrt(len(rows))
    assert np.ptp(ely["observed_rate_interval"]) == pytest.approx(width, rel=0.15)


def test_a_number_that_is_no_feature_is_cut_into_bands(book):
    _, result, test, _ = book
    bands = [one for one in result["slices"] if one["column"] == "age"]
    assert len(bands) == 5
    for band in bands:
        assert test["age"].between(*map(int, band["value"].split(" to "))).sum() == band["n_rows"]
    assert not any(one["loses_to"] for one in result["slices"])


def test_the_page_reads_from_today_to_the_detail(book):
    page = (book[0] / "run" / "report.html").read_text()
    places = [
        page.index(text)
        for text in ("against today", "Where it fails", "What changes", "Baselines")
    ]
    assert places == sorted(places)
    assert "&lt;b&gt;Ash" in page
    assert "<b>Ash" not in page


def test_evaluate_gives_the_same_evidence(book):
    folder, result, *_ = book
    again = evaluate(folder, folder / "test.csv", "--by", "town", "--by", "AGE")
    assert again["baselines"]["incumbent"]["saving"] == result["baselines"]["incumbent"]["saving"]
    assert [one["n_rows"] for one in again["slices"]] == [one["n_rows"] for one in result["slices"]]
    assert main(["evaluate", str(folder / "run"), str(folder / "test.csv"), "--by", "twn"]) == 2


def test_a_score_is_cut_where_the_training_rows_say(book, tmp_path):
    folder, _, test, _ = book
    train = loans(2000)
    keys = [f"dataset.test_path={folder}/test.csv", "baseline.score=bureau", "dataset.drop=today"]
    incumbent = run(tmp_path, train, *keys)["baselines"]["incumbent"]
    values = np.unique(train["bureau"])
    cuts = (values[1:] + values[:-1]) / 2

    def cost(table, cut):
        return bill(table, np.where(table["bureau"] < cut, "bad", "good")).mean()

    best = min(cuts, key=lambda cut: cost(train, cut))
    assert incumbent["mean_cost"] == pytest.approx(cost(test, best))
    assert f"bad, then good from {best:g}" in incumbent["description"]
    assert (
        evaluate(tmp_path, folder / "test.csv")["baselines"]["incumbent"]["saving"]
        == incumbent["saving"]
    )


def test_a_score_gets_a_band_for_review(tmp_path):
    keys = [
        "costs.matrix={bad:{good:5,review:0.6},good:{bad:2,review:0.6}}",
        "baseline.score=bureau",
    ]
    result = csopt.run([*QUICK[:2], *QUICK[4:], *keys, f"output={tmp_path}"], data=loans(3000))
    assert ": bad, then review from" in result["baselines"]["incumbent"]["description"]


def test_other_slices_need_no_new_search(tmp_path):
    first = run(tmp_path, loans(600))
    second = run(tmp_path, loans(600), "report.by=today")
    assert [one["value"] for one in second["slices"]] == ["approve", "decline"]
    assert (first["slices"], first["test"], first["best"]) == ([], second["test"], second["best"])


def test_a_month_in_which_approving_everyone_wins_is_named(tmp_path):
    table = loans(6000).assign(day=pd.date_range("2023-01-01", "2023-12-31", 6000).normalize())
    late = (table["day"] >= "2023-12-01") & (np.arange(6000) % 10 > 0)
    table.loc[late, "status"] = "good"
    keys = ["dataset.time=day", "dataset.test_from=2023-09-01", "dataset.drop=day"]
    result = run(tmp_path, table, *keys)
    assert result["data"]["n_test"] == (table["day"] >= "2023-09-01").sum()
    assert "2023-09-01 to 2023-12-31 in the test" in result["data"]["split"]
    losses = {one["value"]: bool(one["loses_to"]) for one in result["slices"]}
    assert losses == {"2023-09": False, "2023-10": False, "2023-11": False, "2023-12": True}
    [sentence] = [text for text in result["verdict"] if "2023-12" in text]
    assert "loses to always deciding good" in sentence


def test_a_constant_that_wins_on_the_test_rows_is_named(tmp_path):
    table = loans(2000).assign(day=np.arange(2000))
    table.loc[(table["day"] >= 1500) & (table["day"] % 5 > 0), "status"] = "good"
    result = run(tmp_path, table, "dataset.time=day", "dataset.drop=day")
    constant, test = result["baselines"]["constant"], table[1500:]
    assert (constant["decision"], constant["best_on_these_rows"]["decision"]) == ("bad", "good")
    assert constant["best_on_these_rows"]["mean_cost"] == pytest.approx(bill(test, "good").mean())
    assert "another constant does better" in " ".join(result["verdict"])


def test_many_slices_of_a_sound_model_name_no_failure(tmp_path):
    table = loans(8000)
    table = table.assign(**{f"shop{at}": (np.arange(8000) // at % 55).astype(str) for at in (1, 7)})
    table = table.replace({"shop1": r"^", "shop7": r"^"}, "shop ", regex=True)
    result = run(tmp_path, table, "report.by=[shop1,shop7]", "dataset.drop=[shop1,shop7]")
    assert len(result["slices"]) == 110
    assert not any(one["loses_to"] for one in result["slices"])


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (["baseline.decision=today"], "'approve'.*baseline.meanings"),
        (["baseline.score=town"], "does not hold numbers"),
        (["baseline.score=bureau", "baseline.decision=today"], "given twice"),
        (["baseline.decision=status"], "is the label"),
        (["report.by=twn"], "Did you mean 'town'"),
        (["report.volume=0"], "above 0"),
        (["dataset.test_from=2024-01-01"], "needs dataset.time"),
        (["dataset.time=age", "dataset.test_from=2024-01-01"], "must be a number"),
        (["dataset.time=age", "dataset.test_from=200"], "change dataset.test_from"),
    ],
)
def test_faulty_keys_are_refused_before_the_search(tmp_path, keys, words):
    with pytest.raises(csopt.CsoptError, match=words):
        run(tmp_path, loans(200), *keys)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    "name", ["constant", "cost_blind", "cross_entropy", "oversampling", "threshold_moving"]
)
def test_a_baseline_can_be_deployed(book, tmp_path, name):
    folder, result, test, _ = book
    assert main(["baseline", str(folder / "run"), name, "-o", str(tmp_path / "run")]) == 0
    cost = result["baselines"][name]["mean_cost"]
    assert bill(test, csopt.load(tmp_path / "run").predict(test)).mean() == pytest.approx(cost)
    assert evaluate(tmp_path, folder / "test.csv")["test"]["mean_cost"] == pytest.approx(cost)
    assert main(["baseline", str(folder / "run"), name, "-o", str(folder / "run")]) == 2


def test_a_sweep_names_its_jobs_and_pairs_their_differences(tmp_path, capsys):
    from mlflow import MlflowClient

    loans(2000).to_csv(tmp_path / "loans.csv", index=False)
    keys = [f"dataset.path={tmp_path}/loans.csv", f"output={tmp_path}/sweep", "dataset.drop=age,z"]
    assert main(["run", "-m", *QUICK[:-1], "tracking.models=none", *keys]) == 0
    results = [
        json.loads(path.read_text()) for path in sorted(tmp_path.glob("sweep/*/result.json"))
    ]
    client = MlflowClient(results[0]["mlflow"]["tracking_uri"])
    names = [client.get_run(result["mlflow"]["run_id"]).info.run_name for result in results]
    assert names == ["loans dataset.drop=age", "loans dataset.drop=z"]
    gap = f"{results[1]['test']['mean_cost'] - results[0]['test']['mean_cost']:.3f} ("
    assert gap in capsys.readouterr().out
    assert gap in (tmp_path / "sweep" / "report.html").read_text()
