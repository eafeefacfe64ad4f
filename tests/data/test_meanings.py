"""Files that are easy to misread, from training to the decisions that come out."""

import io
import json
import os
import stat
import threading
import warnings

import numpy as np
import pandas as pd
import pytest
from tables import saved

import csopt
from csopt._cli.main import main

pytestmark = pytest.mark.slow

QUICK = ["backend=linear", "loss=cross_entropy", "search.n_trials=1", "search.folds=2"]
QUICK += ["search.repeats=1", "tracking=off"]
N = 90
LABELS = np.where(np.arange(N) < N / 3, "bad", "good")


def train(folder, content, *keys):
    path = content if hasattr(content, "is_dir") else saved(folder, content, "train.csv")
    return csopt.run([f"dataset.path={path}", f"output={folder / 'run'}", *QUICK, *keys])


def chances(folder, **columns):
    return csopt.load(folder / "run").predict_proba(pd.DataFrame(columns))[:, 0]


@pytest.fixture
def predict(capsys, tmp_path):
    """The decisions for a file's content, and what was said about it."""

    def call(folder, content, *words):
        path = content if hasattr(content, "is_dir") else saved(tmp_path, content, "new.csv")
        capsys.readouterr()
        code = main(["predict", str(folder / "run"), str(path), *words])
        out, err = capsys.readouterr()
        table = pd.read_csv(io.StringIO(out)) if out and not code else None
        return table, " ".join(err.split())

    return call


@pytest.fixture(scope="module")
def staff(tmp_path_factory):
    folder = tmp_path_factory.mktemp("staff")
    frame = pd.DataFrame(
        {
            "job": np.resize(["nurse", "clerk", "chef de café", "Sum"], N),
            "age": 20 + np.arange(N) // 2,
            "hired": pd.date_range("2023-01-01", periods=N, freq="7D"),
        }
    )
    train(folder, frame.assign(status=LABELS))
    return folder


HEADER, ROW = "job,age,hired\n", "nurse,22,2023-02-01\n"


@pytest.mark.parametrize(
    ("content", "n_rows"),
    [
        (f"{HEADER}{ROW},,\n{ROW}head of sales,,\n", 4),
        (f"{HEADER},,\n{ROW}{ROW},,\n", 4),
        (f"{HEADER}-,-,-\n{ROW}{ROW}", 3),
        (f"{HEADER}{ROW}\n  \n{ROW}Sum,31,\n", 3),
        (f"{HEADER}{ROW}{ROW}Total,44,\n", 2),
        (f"{HEADER}{ROW}{ROW}Source: CRM,,\n", 2),
        (f"clerk,,\n{ROW}{ROW}", 3),
        (f"{HEADER},,\n", 1),
    ],
)
def test_each_data_row_gets_a_decision(staff, predict, content, n_rows):
    assert len(predict(staff, content)[0]) == n_rows


def test_each_id_column_is_copied(staff, predict):
    table, _ = predict(staff, HEADER + ROW, "--id", "age", "--id", "job")
    assert table.iloc[0, :2].to_dict() == {"age": 22, "job": "nurse"}


def test_predict_and_evaluate_take_the_keys_that_their_messages_name(staff, predict, tmp_path):
    clean = "job,age,hired,status\nchef de café,22.125,2023-03-04,bad\nnurse,60,2024-02-01,good\n"
    odd = (
        "a:b:c:d\njob:age:hired:status\nchef de café:22,125:3/4/2023:bad\nnurse:60:2/1/2024:good\n"
    )
    files = saved(tmp_path, clean), saved(tmp_path, odd.encode("mac_roman"), "odd.txt")
    keys = ["separator=:", "skip_rows=1", "header=true", "encoding=mac_roman", "decimal=comma"]
    keys = [f"dataset.{key}" for key in keys]
    assert "set dataset.day_first" in predict(staff, files[1], *keys)[1]
    keys.append("dataset.day_first=false")
    pd.testing.assert_frame_equal(predict(staff, files[1], *keys)[0], predict(staff, files[0])[0])
    scores = []
    for words in ([files[0]], [files[1], *keys]):
        output = tmp_path / "scores.json"
        assert main(["evaluate", *map(str, [staff / "run", *words, "-o", output])]) == 0
        scores.append(json.loads(output.read_text())["test"])
    assert scores[0] == scores[1]


def test_an_empty_line_is_a_row_of_a_single_column(tmp_path, predict):
    train(tmp_path, pd.DataFrame({"age": np.arange(N) // 2, "status": LABELS}))
    decisions = predict(tmp_path, "age\n1\n\n44\n")[0]["decision"]
    assert (len(decisions), decisions[0], decisions[2]) == (3, "bad", "good")


@pytest.mark.parametrize("last", ["9999-12-31", "31.12.9999", "0001-01-01 00:00:00", "0000-00-00"])
def test_open_ended_dates_are_missing_dates(tmp_path, last):
    ends = pd.date_range("2023-01-01", periods=N, freq="7D").strftime("%Y-%m-%d").to_numpy(object)
    ends[np.arange(N) % 3 > 0] = last
    train(tmp_path, pd.DataFrame({"ends": ends, "status": LABELS}))
    early, late, opened, gap = chances(tmp_path, ends=["2023-01-02", "2024-08-02", last, None])
    assert early > late
    assert opened == gap == chances(tmp_path, ends=np.array(["9999-12-31"], "M8[s]"))[0]


@pytest.mark.parametrize(
    ("layout", "first", "step"),
    [
        ("%d/%m/%y", "1940-01-15", "250D"),
        ("%d-%b-%y", "1940-01-15", "90D"),
        ("%m/%d/%y", "2025-01-15", "120D"),
        *((layout, "2018-01-01", "MS") for layout in ("%b-%y", "%b %y", "%m/%Y", "%Y/%m")),
    ],
)
def test_short_years_and_months_are_the_dates_that_were_written(tmp_path, layout, first, step):
    days = pd.date_range(first, periods=N, freq=step)
    train(tmp_path, pd.DataFrame({"day": days.strftime(layout), "status": LABELS}))
    written = chances(tmp_path, day=days.strftime(layout))
    np.testing.assert_array_equal(written, chances(tmp_path, day=days))
    assert written[0] > written[N // 3] > written[-1]


@pytest.mark.parametrize("codes", [["1.1", "1.10", "1.2"], ["01", "1", "2"]])
def test_codes_that_are_one_number_can_be_kept_apart(tmp_path, codes):
    frame = pd.DataFrame({"code": np.resize(codes, N), "clause": np.resize(codes, N)})
    result = train(tmp_path, frame, "dataset.case_sensitive=true", "dataset.categorical=code")
    assert result["data"]["classes"] == codes
    assert list(csopt.load(tmp_path / "run").predict(frame[:3])) == codes


@pytest.mark.parametrize(
    ("decimal", "later"), [(",", "ratio,fee\n1.375,4\n1.125,5\n"), (".", "ratio;fee\n1,375;4\n")]
)
def test_small_numbers_stay_small_in_either_locale(tmp_path, predict, decimal, later):
    frame = pd.DataFrame({"ratio": np.linspace(3, 1, N).round(2), "fee": np.resize([4.5, 5], N)})
    train(tmp_path, frame.assign(status=LABELS).to_csv(sep=";", decimal=decimal, index=False))
    expected = chances(tmp_path, ratio=[1.375], fee=[4])[0]
    assert predict(tmp_path, later)[0]["p_bad"][0] == pytest.approx(expected, rel=1e-4)


ARFF = """@relation loans
@attribute opened date "dd-MM-yyyy'T'HH" % as exported
@attribute note string
@attribute status {good,bad} % not {yes,no}
@data
"""


def test_arff_comments_weights_and_date_formats_are_read(tmp_path):
    days = pd.date_range("2020-01-02", periods=N, freq="MS")
    ends = np.resize(["", " % checked, twice", ", {3}", ",{2} % heavy", "%seen"], N)
    rows = [
        f"{day:%d-%m-%YT%H},'5% off',{label}{end}\n"
        for day, label, end in zip(days, LABELS, ends, strict=True)
    ]
    result = train(tmp_path, ARFF + "".join(rows))
    assert (result["data"]["classes"], result["data"]["class_counts"]) == (
        ["bad", "good"],
        [30, 60],
    )
    early, late = chances(tmp_path, opened=days[[0, -1]], note="5% off")
    assert early > 0.5 > late
    weights = np.resize([1, 1, 3, 2, 1], N)
    clean = pd.DataFrame({"opened": days, "note": "5% off", "w": weights, "status": LABELS})
    (tmp_path / "clean").mkdir()
    train(tmp_path / "clean", clean, "dataset.weight=w")
    assert [early, late] == list(chances(tmp_path / "clean", opened=days[[0, -1]], note="5% off"))


@pytest.mark.parametrize("keys", [[], ["dataset.target=Renew"]])
@pytest.mark.parametrize(
    "top",
    [
        "RespondentID,Smokes,Age,Owns,Pet,Renew\n,Response,Response,Response,Response,Response",
        "RespondentID,Owns,,,,Renew\n,Car,Bike,Boat,Other,Response",
        "Id,Q1,Q2,Q3,Q4,Renew\nNo.,A?,B?,C?,D?,Renew?\n" + ",".join(['"{""ImportId"":1}"'] * 6),
    ],
)
def test_a_surveys_further_header_rows_are_skipped(tmp_path, top, keys):
    rows = [f"{7919 * at},Car,Bike,Boat,{'ab'[at % 2]},{LABELS[at]}" for at in range(N)]
    data = train(tmp_path, "\n".join([top, *rows]), *keys)["data"]
    assert (data["n_rows"], data["classes"]) == (N, ["bad", "good"])


@pytest.mark.parametrize(
    ("top", "target"),
    [
        ("Id,Owns,,,,,Renew\n,Car,Bike,Boat,Van,Pet,Next year", "Renew"),
        ("Offers\nId,a,b,c,d,e,Response", "Response"),
    ],
)
def test_the_row_that_names_the_target_is_the_header(tmp_path, top, target):
    rows = [f"{7919 * at},Car,Bike,Boat,Van,{'ab'[at % 2]},{LABELS[at]}" for at in range(N)]
    data = train(tmp_path, "\n".join([top, *rows]), f"dataset.target={target}")["data"]
    assert (data["n_rows"], data["classes"]) == (N, ["bad", "good"])


def test_a_folder_of_parquet_parts_is_one_table_in_order(tmp_path, predict):
    frame = pd.DataFrame({"age": np.arange(N) // 2, "id": np.arange(N), "status": LABELS})
    table = tmp_path / "loans.parquet"
    for at, start in enumerate(range(0, N, 6)):
        (folder := table / f"year={2023 + at // 12}").mkdir(parents=True, exist_ok=True)
        frame[start : start + 6].to_parquet(folder / f"part.{at}.parquet")
    (table / "_SUCCESS").touch()
    assert train(tmp_path, table, "dataset.target=status")["data"]["n_rows"] == N
    assert predict(tmp_path, table, "--id", "id")[0]["id"].tolist() == list(range(N))
    assert set(predict(tmp_path, table, "--id", "year")[0]["year"]) == {2023, 2024}


def fitted(X, y):
    costs = [[0, 1], [1, 0]]
    return csopt.CostSensitiveClassifier(costs, backend="linear", loss="cross_entropy").fit(X, y)


def test_a_column_whose_every_cell_is_unseen_is_a_warning():
    number = np.arange(N) % 12
    model = fitted(pd.DataFrame({"branch": [f"S{n}" for n in number]}), number % 2)
    with pytest.warns(UserWarning, match="did not see.*'branch'"):
        model.predict(pd.DataFrame({"branch": number[:5]}))
    with warnings.catch_warnings(action="error"):
        model.predict(pd.DataFrame({"branch": ["S1", "S2", "S99"]}))


def test_declared_categories_that_differ_in_case_stay_apart():
    X, y = pd.DataFrame({"grade": pd.Categorical(["a", "A"] * 30)}), [0, 1] * 30
    assert fitted(X, y).predict(X.astype(str)).tolist() == y


@pytest.mark.parametrize("names", [[2, 0, 1], [0, 1, 2], [2019, 2021, 2020]])
def test_columns_named_by_whole_numbers_are_matched_by_name(names):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(N, 3)), columns=names)
    model = fitted(X, X[names[0]] > 0)
    for later in (X[sorted(names)], X[names[::-1]], X.to_numpy()):
        np.testing.assert_array_equal(model.predict_proba(later), model.predict_proba(X))


def test_the_output_keeps_its_mode_and_link_and_spares_its_hard_links(staff, predict, tmp_path):
    real = saved(tmp_path, "old", "real.csv")
    real.chmod(0o640)
    (tmp_path / "link.csv").symlink_to("real.csv")
    (tmp_path / "copy.csv").hardlink_to(real)
    predict(staff, HEADER + ROW, "-o", str(tmp_path / "link.csv"))
    assert (tmp_path / "link.csv").is_symlink()
    assert (stat.S_IMODE(real.stat().st_mode), real.read_text()[:8]) == (0o640, "decision")
    assert (tmp_path / "copy.csv").read_text() == "old"


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_written_to(staff, predict, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    got = []
    reader = threading.Thread(target=lambda: got.append(pipe.read_text()), daemon=True)
    reader.start()
    predict(staff, HEADER + ROW, "-o", str(pipe))
    reader.join(10)
    assert pipe.is_fifo()
    assert got[0].startswith("decision")


def test_a_full_device_is_named(staff, predict, tmp_path):
    if not (tmp_path / "/dev/full").exists():
        pytest.skip("needs /dev/full")
    said = predict(staff, HEADER + ROW, "-o", "/dev/full")[1]
    assert "Cannot write /dev/full: No space left" in said
