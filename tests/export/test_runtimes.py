"""An exported model, in its real runtime, against the model itself."""

import io
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import csopt
from csopt._cli.main import main

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::csopt.CsoptWarning")]

HOME, RATIO = 'home\'s "kind"\\', "select {0} %s\n-- Größe"
HOMES = ["O'Neil's", "back\\slash", "two\nlines", "Zürich Straße", "Москва", "'); DROP TABLE x; --"]
BAD = 'b\'a\\d "%s"'
REVIEW = {BAD: {"ok": "amount", "review": 4}, "ok": {BAD: 12, "review": 4}}
PARAMS = {
    "linear": [],
    "svm": [],
    "xgboost": ["backend.kept_rounds=12", "backend.max_depth=5", "backend.learning_rate=0.4"],
    "forest": ["backend.n_trees=3", "backend.min_leaf=20"],
    "network": ["backend.hidden_layers=2", "backend.width=8", "backend.units=2"],
    "scorecard": ["backend.teacher=none", "backend.conditions=10"],
}


def loans(n_rows=300, seed=1):
    random = np.random.default_rng(seed)
    shop = random.zipf(1.3, n_rows) % 90
    X = pd.DataFrame(
        {
            RATIO: random.integers(0, 20, n_rows) / 10,
            "income": np.where(random.random(n_rows) < 0.2, np.nan, random.normal(50, 9, n_rows)),
            HOME: random.choice([*HOMES, None], n_rows),
            "shop": [f"Shop {each}" for each in shop],
            "opened": pd.Timestamp("2019-12-01")
            + pd.to_timedelta(random.integers(0, 1500 * 24, n_rows), "h"),
            "meter": 10**12 + random.integers(0, 1000, n_rows),
            "latitude": 45 + random.random(n_rows) / 10,
            "member": random.random(n_rows) < 0.4,
            "branch": random.choice([1, 2, 30], n_rows),
            "amount": random.integers(1, 50, n_rows),
        }
    )
    signs = [
        X[RATIO] >= 0.7,
        X["income"].isna() | (X["income"] < 40),
        X[HOME].isin(HOMES[::2]),
        X[HOME].isin(HOMES[3:]),
        shop % 2 == 0,
        X["opened"] >= "2022-01-01",
        X["meter"] >= 10**12 + 500,
        X["member"],
        X["branch"] == 2,
    ]
    return X, 2 * np.sum(signs, axis=0) + random.logistic(size=n_rows)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """The folder of a run."""

    @cache
    def train(backend, *overrides, graded=False):
        X, risk = loans(900, seed=0)
        y = np.digitize(risk, [7, 10]) if graded else np.where(risk > 9, BAD, "ok")
        folder = tmp_path_factory.mktemp("export") / "run"
        costs = (
            ["costs.matrix=[[0,1,2],[2,0,1],[5,2,0]]"] if graded else ["costs.fn=3", "costs.fp=1"]
        )
        keys = [f"backend={backend}", *PARAMS.get(backend, []), "dataset.categorical=[branch]"]
        keys += ["search.n_trials=2", "search.folds=2", "tracking=off", f"output={folder}"]
        keys += ["dataset.target=y", "dataset.test_size=0", *costs, *overrides]
        csopt.run(keys, data=X.assign(y=y))
        return folder

    return train


def assert_same(got, expected):
    assert got["decision"].tolist() == expected["decision"].tolist()
    numbers = [name for name in got if name != "decision"]
    assert {name for name in expected if name.startswith("p_")} <= set(numbers)
    np.testing.assert_allclose(got[numbers].astype(float), expected[numbers], rtol=2e-5, atol=1e-6)


def check(runtime, model, rows, **options):
    expected = model.decide(rows, **options)
    assert_same(runtime.decide(model, rows, **options), expected)
    return expected


@pytest.mark.parametrize("graded", [False, True], ids=["two classes", "three classes"])
@pytest.mark.parametrize("backend", PARAMS)
def test_every_backend_decides_as_csopt_does(runtime, trained, backend, graded):
    model = csopt.load(trained(backend, graded=graded))
    assert check(runtime, model, loans()[0])["decision"].nunique() == len(model.classes)


@pytest.mark.parametrize(
    "formula",
    [
        "0.45 * amount / 3 - 1",
        "max(1, min(amount, 20)) + abs(amount - 9) ^ 0.5",
        "log(amount + 1) * exp(-amount / 90)",
        "8 if amount > 20 and not member else 1 + (branch == 2)",
        "where(shop == 'Shop 1', amount, 2)",
        "1 + 100 * 0.9 ** (amount ^ 2.5) * exp(-amount ^ 2 / 9) + (-2) ^ branch * 0",
    ],
)
def test_a_formula_as_a_cost(runtime, trained, formula):
    costs = {BAD: {"ok": formula}, "ok": {BAD: 4}}
    decided = check(runtime, csopt.load(trained("linear")), loans(80)[0], costs=costs)
    assert decided["decision"].nunique() == 2


def test_a_cost_that_is_known_only_afterwards(runtime):
    X, risk = loans(900, seed=0)
    X["lost"] = np.where(risk > 9, X["amount"] / 2, 0)
    options = {"backend": "linear", "outcome": ["lost"], "loss": "cross_entropy"}
    classifier = csopt.CostSensitiveClassifier({"fn": "2 * lost", "fp": 9}, **options)
    model = classifier.fit(X, (risk > 9) * 1).model_
    assert check(runtime, model, loans(80)[0])["decision"].nunique() == 2


@pytest.mark.parametrize("name", ["cost_blind", "cross_entropy", "threshold_moving"])
def test_a_baseline_in_the_models_place(runtime, trained, name):
    check(runtime, csopt.load(trained("linear")).baseline(name), loans(80)[0])


def test_a_blend(runtime, trained):
    keys = "search.n_trials=4", "features=plain", "search.folds=3"
    model = csopt.load(trained("[linear,svm]", *keys))
    assert len(model.predictor.components) > 1
    check(runtime, model, loans()[0])


@pytest.mark.parametrize("backend", ["linear", "xgboost", "scorecard"])
def test_untidy_missing_unseen_and_wild_values(runtime, trained, backend):
    rows = loans(120)[0].astype({"branch": float, "meter": float, "member": "boolean"})
    homes = ["  o'NEIL's ", "ZÜRICH   STRASSE", "zu\u0308rich straße", "Москва".upper(), "москва."]
    homes += ["two lines", "N/A", "", "?", "unseen", "O'Neil's too", "Zürich Straße 1 2 3 4 5 6"]
    rows[HOME] = np.resize(homes, len(rows))
    rows["shop"] = np.resize(["SHOP  1", "shop 2.", "Shop 777", None, "shop"], len(rows))
    wild = [np.inf, -np.inf, 1e300, -1e300, 1e-320, -1e-50, 0, np.nan, 1e9]
    rows.loc[:8, "income"] = rows.loc[9:17, "meter"] = rows.loc[18:26, RATIO] = wild
    rows.loc[30:40, ["opened", "member", "branch"]] = None
    check(runtime, csopt.load(trained(backend)), rows)


def test_dates_as_text(runtime, trained):
    days = ["2020-02-29", "2021-03-01T23:59", "2023-12-31 06:30:15.250", "1900-03-01", "2100-02-28"]
    days += ["2022-01-01T00:00:00Z", "2022-01-01 10:00:00+00:00", "9999-12-31", "", "unknown"]
    days += ["2022-01-01T01:00:00+09:00", "2021-06-30 22:15-03:30", "20220131"]
    rows = loans(len(days))[0].assign(opened=days)
    check(runtime, csopt.load(trained("linear")), rows)


def test_a_table_of_nothing_but_text(database, trained):
    rows = loans(40)[0].astype(str)
    rows.loc[:9, "income"] = ["N/A", "", "-", "null", "#DIV/0!", " 41 ", "4e1", "+.5", "nan", "inf"]
    rows.loc[:1, "shop"] = ["Shop\t1\r\n", "Shop\u00a02"]
    check(database, csopt.load(trained("linear")), rows)


def test_other_column_types(database, trained):
    model, rows = csopt.load(trained("xgboost")), loans()[0]
    rows["opened"] = rows["opened"].dt.strftime("%Y-%m-%d")
    types = {RATIO: "real", "opened": "date", "amount": "decimal(9,2)", "branch": "decimal(9,2)"}
    database.fill(rows, "loans", types)
    query = model.export(dialect=database.name, table="loans", columns=[RATIO])
    assert_same(database.query(f"SELECT * FROM ({query}) AS inner_query"), model.decide(rows))


def test_values_next_to_every_threshold(runtime):
    values = np.float32([-0.3, 0.0, 0.1, 0.7, 3.0, 2**24 + 2, 1e12])
    X, y = pd.DataFrame({"x": np.tile(values, 30)}), np.tile(np.arange(7) % 2, 30)
    model = fitted("xgboost", X, y, max_depth=6)
    halfway = (values.astype(float) + np.nextafter(values, -np.inf)) / 2
    near = [values, halfway, *(np.nextafter(halfway, side) for side in (-np.inf, np.inf))]
    decided = check(runtime, model, pd.DataFrame({"x": np.concatenate(near)}))
    below, above = decided["decision"].to_numpy().reshape(4, -1)[2:, 1:]
    assert (below != above).all()


@pytest.mark.parametrize("backend", ["linear", "scorecard"])
@pytest.mark.parametrize(
    "options",
    [
        {"costs": REVIEW},
        {"priors": 0.1},
        {"min_recall": 0.97, "confidence": 0.5},
        {"min_precision": 0.9, "confidence": 0},
        {"share": 0.2},
        {"share": 0},
    ],
    ids=lambda options: " ".join(options),
)
def test_other_costs_and_limits(runtime, trained, backend, options):
    model, rows = csopt.load(trained(backend)), loans()[0]
    assert (check(runtime, model, rows, **options)["decision"] != model.predict(rows)).any()


def test_stored_limits_and_costs_by_row(runtime, trained):
    keys = "costs.fn=amount", "costs.fp=9", "decide.share=0.2", "decide.priors=0.3"
    model, rows = csopt.load(trained("xgboost", *keys)), loans()[0]
    assert (check(runtime, model, rows)["decision"] != model.predict(rows, share=1)).any()


@pytest.mark.parametrize("backend", ["linear", "scorecard"])
@pytest.mark.parametrize(
    "options", [{}, {"per": "branch"}, {"per": "shop", "costs": REVIEW}, {"min_recall": 0.95}]
)
def test_a_capacity(database, trained, backend, options):
    model, rows = csopt.load(trained(backend)), loans()[0]
    rows.loc[::2, "shop"] = rows["shop"].str.upper()
    decided = check(database, model, rows, capacity=4, **options)
    assert decided.attrs["worth_of_one_more"]


def test_a_database_stops_at_a_number_that_it_cannot_read(database, trained):
    with pytest.raises(Exception, match="column income must hold numbers like"):
        database.decide(csopt.load(trained("linear")), loans(3)[0].assign(income="1,234"))


def test_no_rows(runtime, trained):
    assert runtime.decide(csopt.load(trained("xgboost")), loans()[0][:0]).empty


@pytest.mark.parametrize(
    ("cells", "fault"),
    [
        ({"amount": np.nan}, "the cost amount needs a finite number"),
        ({"opened": "01/02/2024"}, "column opened must hold dates like 2024-01-31"),
    ],
)
def test_what_cannot_be_read_stops_the_runtime(runtime, trained, cells, fault):
    with pytest.raises(Exception, match=fault):
        runtime.decide(csopt.load(trained("linear")), loans(3)[0].assign(**cells), costs=REVIEW)


def test_a_column_that_is_not_there_is_no_text(database, trained):
    with pytest.raises(Exception, match="shop"):
        database.decide(csopt.load(trained("linear")), loans(3)[0].drop(columns="shop"))


def fitted(backend, X, y, **params):
    params = {"kept_rounds": 8} | params if backend == "xgboost" else params
    estimator = csopt.CostSensitiveClassifier(backend=backend, params=params)
    return estimator.fit(X, y).model_


def test_a_wide_table_without_names(runtime):
    # The databases limit a query's terms. onnxruntime has no limit, but is slow to open so many.
    width = 100 if runtime.name == "onnx" else 1100
    X = np.random.default_rng(0).random((60, width)) < 0.5
    model = fitted("linear", X, X[:, 0])
    rows = pd.DataFrame(X[:5], columns=map(str, range(width)))
    check(runtime, model, rows)


def test_many_classes(runtime):
    y = np.repeat(np.arange(130), 4)
    X = pd.DataFrame({"x": np.cos(y), "z": np.sin(y)})
    check(runtime, fitted("linear", X, y), X[::20])


def test_many_deep_trees(runtime):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"x": np.arange(80.0), "flag": random.integers(0, 2, 80) * 1.0})
    deep = {"max_depth": 40, "min_child_weight": 0, "reg_lambda": 0, "subsample": 1.0}
    model = fitted("xgboost", X, np.arange(80) % 2, kept_rounds=50, colsample_bynode=1.0, **deep)
    check(runtime, model, X)


def test_columns_of_mostly_zeros(runtime):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.random((300, 4)) < 0.2, columns=list("abcd")).astype(float)
    X["kind"] = random.choice(list("pqrstu"), 300)
    model = fitted("xgboost", X, (X["a"] + X["b"] + (X["kind"] == "p")) > 0)
    check(runtime, model, X.assign(a=np.resize([0, 0.4, 0.5, 1, 7, -1, np.nan], 300)))


@pytest.mark.parametrize("backend", ["linear", "xgboost", "scorecard"])
def test_a_model_that_learnt_nothing(runtime, backend):
    X = pd.DataFrame({"x": np.ones(40)})
    check(runtime, fitted(backend, X, np.arange(40) % 4 == 0), X)


def test_the_command_gives_the_columns_of_predict(trained, sqlite, onnx, tmp_path, capsys):
    folder, rows = str(trained("scorecard")), loans()[0].assign(key=range(300))
    rows.to_csv(path := tmp_path / "rows.csv", index=False)
    assert (
        main(["predict", folder, str(path), "--id", "key", "costs.fn=1", "-o", f"{path}.csv"]) == 0
    )
    expected = pd.read_csv(f"{path}.csv")
    flags = ["--dialect", "sqlite", "--schema", "main", "--table", "loans", "--id", "key"]
    flags += (spelt := ["--column", RATIO])
    capsys.readouterr()
    assert main(["export", folder, "--format", "sql", *flags, "costs.fn=1"]) == 0
    sqlite.fill(rows, "loans")
    got = sqlite.query(capsys.readouterr().out)
    assert list(got) == list(expected)
    assert_same(got, expected)
    file = tmp_path / "model.onnx"
    assert main(["export", folder, *spelt, "costs.fn=1", "-o", str(file)]) == 0
    assert_same(onnx.run(file.read_bytes(), rows, csopt.load(folder).classes), expected)


SQL = ["--dialect", "sqlite", "--table", "t"]


@pytest.mark.parametrize(
    ("backend", "arguments", "message"),
    [
        ("linear", ["--table", "t"], "a dialect: sqlite, postgres or duckdb"),
        ("linear", ["--dialect", "postgresql", "--table", "t"], "Did you mean"),
        ("linear", ["--format", "pmml"], "no format 'pmml'"),
        ("linear", ["--format", "onnx", "--table", "t"], "are for SQL"),
        ("linear", ["--format", "onnx", "decide.capacity=5"], "decide.share"),
        ("linear", [*SQL, "decide.priors=estimate"], "estimated class balance"),
        ("linear", [*SQL, "--id", "decision"], "name of a result"),
        ("linear", [*SQL, "--id", "Income"], "have the same name"),
        ("linear", [*SQL, "dataset.decimal=comma"], "takes only costs.*"),
        ("linear", [*SQL, "rows.csv"], "csopt export RUN"),
    ],
)
def test_refusals_name_a_way_out(trained, tmp_path, capsys, backend, arguments, message):
    folder, file = trained(backend), tmp_path / "out"
    file.write_text("earlier")
    assert main(["export", str(folder), *arguments, "-o", str(file)]) == 2
    assert message in capsys.readouterr().err
    assert file.read_text() == "earlier"


def test_onnx_needs_its_extra_and_sql_does_not(trained, monkeypatch):
    model = csopt.load(trained("linear"))
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert model.export(dialect="duckdb", table="t").startswith("WITH")
    with pytest.raises(csopt.CsoptError, match=r"csopt\[onnx\]"):
        model.export(format="onnx")


def test_refusals_from_python():
    X, y = np.random.default_rng(0).normal(size=(40, 2)), np.arange(40) % 2
    with pytest.raises(csopt.CsoptError, match="sparse rows cannot be exported to SQL"):
        fitted("linear", sparse.csr_array(X), y).export(dialect="sqlite", table="t")
    with pytest.raises(csopt.CsoptError, match="'p_A' and 'p_a' have the same name"):
        fitted("linear", X, np.where(y, "a", "A")).export(dialect="sqlite", table="t")
    model = fitted("linear", pd.DataFrame(X, columns=["decision", "x"]), y)
    with pytest.raises(csopt.CsoptError, match="name of an ONNX output"):
        model.export(format="onnx")
    assert b"Decision" in model.export(format="onnx", columns=["Decision"])
    with pytest.raises(csopt.CsoptError, match="row by row"):
        model.export(dialect="sqlite", table="t", costs=np.tile(1 - np.eye(2), (40, 1, 1)))


@pytest.mark.parametrize("backend", ["linear", "xgboost"])
def test_sparse_rows_are_one_input(onnx, backend):
    X = sparse.random_array((200, 30), density=0.3, format="csr", random_state=0)
    model = fitted(backend, X, X[:, :5].sum(axis=1) > 0.7)
    session = onnx.runtime.InferenceSession(model.export(format="onnx"))
    (proba,) = session.run(["probabilities"], {"features": X.toarray()})
    np.testing.assert_allclose(proba, model.predict_proba(X), atol=1e-5)


def test_a_model_too_large_for_a_database_is_refused_with_the_way_out():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(3_000, 2)), random.integers(2, size=3_000)
    options = {"backend": "forest", "loss": "auto", "params": {"n_trees": 80, "min_leaf": 1}}
    model = csopt.CostSensitiveClassifier(**options).fit(X, y).model_
    with pytest.raises(csopt.CsoptError, match=r"terms.*200,000.*--format onnx.*backend=xgboost"):
        model.export(dialect="duckdb", table="t")


def test_prose_is_refused_by_name_with_its_worth(tmp_path):
    random = np.random.default_rng(0)
    y, words = random.integers(2, size=400), random.choice(list("abcdefgh"), (400, 4))
    notes = [" ".join(["late" if bad else "paid", *row]) for bad, row in zip(y, words, strict=True)]
    keys = ["backend=linear", "features=generated", "search.n_trials=1", "search.folds=2"]
    rows = pd.DataFrame({"note": notes, "age": random.integers(20, 70, 400), "y": y})
    csopt.run([*keys, "tracking=off", f"output={tmp_path}/run"], data=rows)
    with pytest.raises(csopt.CsoptError, match=r"'note' as prose.* worth 0\.\d+ a row, or 100%"):
        csopt.load(tmp_path / "run").export(format="onnx")


def test_the_default_model_is_served_with_onnxruntime_alone(onnx, tmp_path):
    X, risk = loans(500, seed=0)
    X = X.rename(columns={RATIO: "ratio", HOME: "home"})
    search = csopt.CostSearchCV({"fn": 3}, n_trials=5, cv=2).fit(X, (risk > 9) * 1)
    search.model_.export(model := tmp_path / "model.onnx")
    X.to_csv(rows := tmp_path / "rows.csv", index=False)
    example = Path(__file__).parents[2] / "examples" / "onnx" / "serve.py"
    script = (
        "import runpy, sys; sys.modules |= dict.fromkeys(['csopt', 'pandas', 'onnx', 'scipy']); "
        f"runpy.run_path({str(example)!r}, run_name='__main__')"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, model, rows], text=True)
    assert_same(pd.read_csv(io.StringIO(printed)), search.model_.decide(X))
