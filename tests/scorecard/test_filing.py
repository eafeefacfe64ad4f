"""A scorecard as a lender files it: the scale, the bins, the reason codes and the impact ratios."""

import io
import json
import re
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest

import csopt

pytestmark = pytest.mark.slow

CODES = {
    "bureau score": ("01", "Credit history"),
    "late payments": ("01", "Late payments"),
    "income": ("02", "Income, or its proof"),
    "purpose": ("03", "=The loan's purpose"),
    "loan amount": ("04", "Amount asked for"),
    "card utilisation": ("05", "Card use"),
    "years employed": ("06", "Time in work"),
}
SETTINGS = [
    *("dataset.target=status", "dataset.positive=bad", "costs.fn=5", "costs.fp=1", "tracking=off"),
    *("dataset.drop=[loan id,age]", "backend=scorecard", "backend.teacher=none", "search.folds=2"),
    *("backend.conditions=12", "search.n_trials=1", "report.by=[housing]"),
    "backend.cuts={income:[25000,40000,60000],card utilisation:[50%]}",
]
SCALE = "backend.scale={score:600,odds:50,pdo:20}"


@pytest.fixture(scope="module")
def loans():
    loans = pd.read_csv(files("csopt.conf") / "data" / "simulated_loans.csv.gz")[:5_000]
    loans["loan amount"] = loans["loan amount"].str.replace("[$,]", "", regex=True).astype(int)
    return loans.assign(purpose=loans["purpose"].str.lower())


@pytest.fixture(scope="module")
def rows(loans):
    rows = loans[4_000:].drop(columns="status").reset_index(drop=True)
    rows.loc[::17, ["bureau score", "purpose"]] = None
    rows.loc[::19, "purpose"] = "yacht"
    return rows.assign(**{"card utilisation": rows["card utilisation"].str[:-1].astype(int) / 100})


@pytest.fixture(scope="module")
def place(tmp_path_factory, loans, rows):
    place = tmp_path_factory.mktemp("filing")
    loans[:4_000].to_csv(place / "loans.csv", index=False)
    loans[4_000:].to_csv(place / "later.csv", index=False)
    rows.to_csv(place / "rows.csv", index=False)
    table = [(name, *entry) for name, entry in CODES.items()]
    pd.DataFrame(table, columns=["Column", "Code", "Text"]).to_csv(place / "codes.csv", index=False)
    return place


def run(place, name, *more):
    return csopt.run(
        [*SETTINGS, f"dataset.path={place}/loans.csv", f"output={place}/{name}", *more]
    )


@pytest.fixture(scope="module")
def result(place):
    return run(place, "card", SCALE, f"reasons.codes={place}/codes.csv", "reasons.exclude=housing")


@pytest.fixture(scope="module")
def model(result):
    return csopt.load(result["output"])


@pytest.fixture(scope="module")
def printed(result, place):
    return pd.read_csv(place / "card" / "scorecard.csv")


def falls_in(text, cell, codes):
    """From the printed words alone."""
    if pd.isna(cell):
        return "missing" in text
    if isinstance(cell, str):
        return f'"{cell}"' in text if cell != "yacht" else "unseen" in text
    if f"is the code {cell:g}" in codes:
        return text == f"is the code {cell:g}"
    ends = re.findall(r"(>=|<) ([\d.]+)(%?)", text)
    below = [(sign, cell < float(end) / (100 if unit else 1)) for sign, end, unit in ends]
    return bool(ends) and all(is_below == (sign == "<") for sign, is_below in below)


def points_by_hand(printed, rows):
    found = {}
    for name, bins in printed.groupby("column", sort=False):
        texts = bins["bin"].tolist()
        hits = np.array([[falls_in(text, cell, texts) for text in texts] for cell in rows[name]])
        assert (hits.sum(axis=1) == 1).all(), name
        found[name] = hits @ bins["points"].to_numpy()
    return pd.DataFrame(found)


def test_the_printed_points_add_up_to_the_score_and_the_decision(result, model, printed, rows):
    by_hand = printed["points"][0] + points_by_hand(printed, rows).sum(axis=1)
    decided = model.decide(rows)
    assert by_hand.tolist() == decided["score"].tolist()
    cutoff = result["scorecard"]["cutoffs"][1]["from"]
    assert np.where(by_hand >= cutoff, "good", "bad").tolist() == decided["decision"].tolist()
    assert [model.decide(rows[at : at + 1])["score"].item() for at in range(40)] == [*by_hand[:40]]


def test_a_score_means_the_odds_of_its_scale(model, loans):
    decided, is_bad = model.decide(loans[4_000:]), loans["status"][4_000:] == "bad"
    odds = 50 * 2 ** ((decided["score"] - 600) / 20)
    np.testing.assert_allclose(decided["p_bad"], 1 / (1 + odds))
    assert decided["p_bad"].mean() == pytest.approx(is_bad.mean(), abs=0.03)


def test_scaling_keeps_the_conditions_and_nearly_every_decision(place, model, rows):
    plain = run(place, "plain")["scorecard"]
    assert {x["condition"] for x in plain["rows"]} == {
        x["condition"] for x in model.scorecard["rows"]
    }
    assert np.mean(csopt.load(place / "plain").predict(rows) == model.predict(rows)) > 0.98
    # The search need not be repeated, and nobody's own file is replaced.
    (place / "plain" / "cutoffs.csv").write_text("mine")
    assert run(place, "plain", SCALE)["scorecard"] == model.scorecard
    assert (place / "plain" / "cutoffs.csv").read_text() == "mine"


def test_the_users_cuts_are_the_bins_of_their_column(printed):
    income = printed[printed["column"] == "income"]
    assert income["low"].dropna().tolist() == [25_000, 40_000, 60_000]
    assert set(printed[printed["column"] == "card utilisation"]["low"].dropna()) <= {0.5}


def test_the_figures_of_the_bins_and_cutoffs_are_those_of_the_training_rows(place, loans):
    result, train = run(place, "whole", SCALE, "dataset.test_size=0"), loans[:4_000]
    bins = pd.read_csv(place / "whole" / "scorecard.csv").set_index(["column", "bin"])
    is_bad, is_low = train["status"] == "bad", train["income"] < 25_000
    assert bins.loc["income", "< 25000"][["share", "bad_rate"]].tolist() == pytest.approx(
        [is_low.mean(), is_bad[is_low].mean()]
    )
    scores = csopt.load(place / "whole").decide(train)["score"]
    lines = pd.read_csv(place / "whole" / "cutoffs.csv")
    for line in lines.itertuples():
        approved = scores >= line.cutoff
        cost = (5 * (approved & is_bad) + (~approved & ~is_bad)).mean()
        assert (line.approval_rate, line.bad_rate, line.mean_cost) == pytest.approx(
            (approved.mean(), is_bad[approved].mean(), cost)
        )
    (chosen,) = np.flatnonzero(lines["is_chosen"])
    assert 1 < chosen < len(lines) - 2
    assert lines["cutoff"][chosen] == result["scorecard"]["cutoffs"][1]["from"]


def test_reasons_are_the_points_lost_with_each_code_once(model, printed, rows):
    points = points_by_hand(printed, rows)
    lost = (printed.groupby("column")["points"].max()[points.columns] - points).drop(
        columns="housing", errors="ignore"
    )
    for (_, own), (_, given) in zip(lost.iterrows(), model.decide(rows).iterrows(), strict=True):
        ranked = own[own > 0].sort_values(ascending=False, kind="stable").index
        names = pd.Series(ranked, [CODES[name][0] for name in ranked])
        expected = [(x, *CODES[x]) for x in names[~names.index.duplicated()][:4]]
        found = [
            tuple(given[f"reason_{k}{x}"] for x in ("", "_code", "_text")) for k in range(1, 5)
        ]
        assert [each for each in found if each[1]] == expected


@pytest.mark.parametrize("explore", [0, 0.2])
def test_the_score_and_the_reasons_are_in_sql(database, model, rows, explore):
    expected = model.decide(rows[:300], explore=explore)
    found = database.decide(model, rows[:300], explore=explore, ids=["loan id"])
    found = found.sort_values("loan id", ignore_index=True).drop(columns="loan id")
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, atol=1e-6)
    assert found["score"].dtype.kind == "i"


def test_the_score_and_the_reasons_are_in_onnx(onnx, model, rows):
    session = onnx.runtime.InferenceSession(model.export(format="onnx", reasons=2))
    inputs = {
        x.name: rows[[x.name]].fillna("").to_numpy(object)
        if x.type == "tensor(string)"
        else rows[[x.name]].to_numpy(float)
        for x in session.get_inputs()
    }
    names = ["score", "reason_1", "reason_2_code", "reason_2_text"]
    expected = model.decide(rows)[names].to_numpy().T.tolist()
    assert [each.tolist() for each in session.run(names, inputs)] == expected


def test_predict_takes_other_codes_and_exclusions(cli, result, place):
    shown = cli("predict", place / "card", place / "rows.csv", "reasons.exclude=[Income]").out
    decided = pd.read_csv(io.StringIO(shown), dtype=str)
    assert "income" not in decided.filter(regex=r"reason_\d$").to_numpy()
    assert {"01", "03"} <= set(decided["reason_1_code"])
    assert "'=The loan's purpose" in set(decided["reason_1_text"])


def test_another_model_gives_the_codes_for_what_speaks_against_a_row(loans, rows, place):
    X, y = loans.drop(columns=["loan id", "status"]), loans["status"]
    options = {"pos_label": "bad", "special": {"bureau score": [9999]}, "backend": "linear"}
    plain = csopt.CostSensitiveClassifier(**options).fit(X, y).model_
    model = plain.with_reasons(place / "codes.csv", exclude=["age", "housing"])
    decided = csopt.load(model.save(place / "linear")).decide(rows, reasons=2)
    pushes = plain.explain(rows).drop(columns=["age", "housing"])
    clear = pushes.max(axis=1) > 1e-3
    assert decided["reason_1"][clear].tolist() == pushes.idxmax(axis=1)[clear].tolist()
    assert decided["reason_1_code"][clear].tolist() == [
        CODES[x][0] for x in decided["reason_1"][clear]
    ]
    assert (decided["reason_1_code"] != decided["reason_2_code"])[clear].all()
    with pytest.warns(csopt.CsoptWarning, match="no row for 'housing', 'age'"):
        plain.with_reasons(place / "codes.csv")


def test_impact_ratios_agree_with_and_without_labels(cli, model, loans, place):
    later = loans[4_000:]
    shares = (model.decide(later)["decision"] == "good").groupby(later["housing"]).mean()
    for command in ("evaluate", "monitor"):
        output = place / f"{command}.json"
        shown = cli(command, place / "card", place / "later.csv", "--by", "housing", "-o", output)
        assert "Impact ratio" in shown.out
        slices = {one["value"]: one for one in json.loads(output.read_text())["slices"]}
        ratios = {value: one["impact_ratio"] for value, one in slices.items()}
        assert ratios == pytest.approx(dict(shares / shares.max()))
        low, high = slices["rent"]["impact_ratio_interval"]
        assert 0.03 < ratios["rent"] - low < 0.2
        assert 0.03 < high - ratios["rent"] < 0.2
    for page in ("card/report.html", "monitor.html"):
        assert "Impact ratios" in (place / page).read_text(encoding="utf-8")


def test_the_interval_of_an_impact_ratio_covers_the_truth():
    X = pd.DataFrame({"debt": [0.0, 1.0] * 20})
    model = csopt.CostSensitiveClassifier(backend="linear").fit(X, [0, 1] * 16 + [1, 0] * 4).model_
    random, team = np.random.default_rng(0), np.repeat(["a", "b", "tiny"], [150, 80, 2])
    covered = 0
    for _ in range(150):
        debt = (random.random(len(team)) > np.repeat([0.8, 0.5, 1], [150, 80, 2])) * 1.0
        _, b, tiny = model.monitor(pd.DataFrame({"debt": debt, "team": team}), by="team")["slices"]
        covered += b["impact_ratio_interval"][0] < 0.625 < b["impact_ratio_interval"][1]
        assert tiny["best_treated"] == "a"
    assert 135 <= covered < 150


def test_an_estimator_takes_the_scale_and_has_the_table(loans):
    X, y = loans[["income", "late payments", "purpose"]], loans["status"]
    params = {"scale": {"score": 700, "pdo": 40}, "cuts": {"income": [30_000]}}
    options = {"backend": "scorecard", "pos_label": "bad", "params": params}
    fitted = csopt.CostSensitiveClassifier({"fn": 5, "fp": 1}, **options).fit(X, y)
    decided = fitted.model_.decide(X)
    np.testing.assert_allclose(
        decided["p_good"] / decided["p_bad"], 50 * 2 ** (decided["score"] / 40 - 17.5)
    )
    shares = pd.DataFrame(fitted.scorecard_table_["bins"]).groupby("column")["share"].sum()
    np.testing.assert_allclose(shares, 1)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("backend.scale={score:600,pdo:0}", "backend.scale is written"),
        ("backend.scale=600", "backend.scale is written"),
        ("backend.cuts={incme:[1]}", "not among.*income"),
        ("backend.cuts={purpose:[1]}", "read as text"),
        ("backend.cuts={income:[low]}", "must be at most 31 numbers"),
        ("reasons.exclude=[sex]", "not a column"),
        ("reasons.codes=PLACE/loans.csv", "needs a header"),
        ("report.favourable=approve", "not a decision"),
    ],
)
def test_bad_settings_are_refused_before_any_training(place, override, message):
    kept = [each for each in SETTINGS if not each.startswith("backend.cuts")]
    given = [f"dataset.path={place}/loans.csv", f"output={place}/refused"]
    with pytest.raises(csopt.CsoptError, match=message):
        csopt.run([*kept, *given, override.replace("PLACE", str(place))])
    assert not (place / "refused").exists()
