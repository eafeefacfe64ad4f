import io

import pandas as pd
import pytest
from oracles import loans

import csopt
from csopt import CsoptError, CsoptWarning

pytestmark = pytest.mark.filterwarnings("ignore::csopt.CsoptWarning")

PRICES = pd.DataFrame(
    {"good": [0, 5000.5], "bad": [1.5, -2], "review": [0.25, 12]}, index=["good", "bad"]
)


def saved(folder, content):
    (folder / "rows.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / "rows.csv"


def table(classes=("bad", "good"), positive=0, base=None, **keys):
    """The costs of a model that is fitted with these keys, by label."""
    rows = pd.DataFrame({"loss": [1.0, 2, 3, 4]})
    classifier = csopt.CostSensitiveClassifier(base, backend="linear", pos_label=classes[positive])
    return classifier.fit(rows, classes * 2, costs=keys or None).model_.costs


def cells(costs):
    return tuple(tuple(row.values()) for row in costs.values())


def run(folder, *keys):
    rows, labels = loans(60)
    quick = ["backend=linear", "search.n_trials=1", "search.folds=1", "tracking=off"]
    keys = [*quick, "dataset.positive=bad", f"output={folder}", *keys]
    return csopt.run(keys, data=rows.assign(status=labels))


def workbook():
    content = io.BytesIO()
    PRICES.to_excel(content, startrow=2, startcol=1)
    return content.getvalue()


FILES = {
    "clean": PRICES.to_csv(),
    "german": PRICES.to_csv(sep=";", decimal=",").encode("utf-16"),
    "no corner": PRICES.to_string(),
    "excel": workbook(),
    "parquet": PRICES.rename_axis("true").to_parquet(),
    "turned": PRICES.T.rename_axis("predicted \\ actual").to_csv(),
    "turned, as pandas names the rows": PRICES.T.rename_axis("decision").to_csv(),
    "turned, with arrows": PRICES.T.rename_axis("Actual → / Predicted ↓").to_csv(),
    "turned, under a heading": "Prices,,\n,True class,\n" + PRICES.T.to_csv(),
    "turned, with a heading beside it": ",,good,bad\nPrediction,good,0,5000.5\n,bad,1.5,-2\n"
    ",review,0.25,12\n",
    "turned, names last": "bad,good,decision/true\n5000.5,0,good\n-2,1.5,bad\n12,0.25,review\n",
    "with arrows": PRICES.rename_axis("Predicted → / Actual ↓").to_csv(),
    "with both axes": PRICES.rename_axis("actual \\ predicted").to_csv(),
    "with the header's name in the corner": PRICES.rename_axis("Decision").to_csv(),
    "classes last": "good,bad,review,\n0,1.5,0.25,good\n5000.5,-2,12,bad\n",
    "formatted": "Prices for 2024,,,,,\n,Decision,,,,\nActual, Good ,BAD,review,Notes,\n"
    'GOOD,-,$1.50,$0.25,from sales,\n,,,,,\nbad,"$5,000.50",($2.00),$12.00,,\nTotal,1,2,3,,\n',
}


@pytest.mark.parametrize("habit", FILES)
def test_a_cost_file_is_read_by_label(tmp_path, habit):
    read = table(path=str(saved(tmp_path, FILES[habit])))
    assert tuple(read["bad"]) == ("bad", "good", "review")
    assert cells(read) == ((-2, 5000.5, 12), (1.5, 0, 0.25))


@pytest.mark.parametrize("content", [",1,0\n1,0,5\n0,1,0\n", "0 1\n0 0 1\n1.0 5 0\n"])
def test_labels_that_are_numbers_are_not_taken_for_prices(tmp_path, content):
    read = table((0, 1), 1, path=str(saved(tmp_path, content)))
    assert cells(read) == ((0, 1), (5, 0))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("0,1\n5,0\n", "true classes down its first column"),
        ("good,0,1\nbad,5,0\n", "no header"),
        (",good,bad\ngood,0,1\nbda,5,0\n", "first column has 'good', 'bda'"),
        (",good,bad\nugly,1,1\ngood,0,1\nbad,5,0\n", "'ugly', which is not a class"),
        (",good,bad\ngood,0,1\nbad,5,0\nbad,6,0\n", "'bad' twice"),
        (",good,Good\ngood,0,1\nbad,5,0\n", "'good' twice"),
        (",good,bad\ngood,0,1\nbad,,0\n", "no price for deciding 'good'"),
        (",good,bad\ngood,0,1,5\nbad,5,0\n", "no decision above"),
        (";good;bad\ngood;0;1\nbad;5.000;0\n", "could mean 5 or 5000"),
    ],
)
def test_a_faulty_cost_file_is_refused(tmp_path, content, message):
    with pytest.raises(CsoptError, match=f"rows.csv: .*{message}"):
        table(path=str(saved(tmp_path, content)))


def test_a_misspelt_decision_is_a_warning(tmp_path):
    with pytest.warns(CsoptWarning) as caught:
        table(path=str(saved(tmp_path, ",good,badd\ngood,0,1\nbad,5,0\n")))
    assert any("no row will be called 'bad'" in str(one.message) for one in caught)


@pytest.mark.parametrize(
    ("top", "miss"),
    [
        ("predicted,good,bad\n", 7),
        ("true/predicted,good,bad\n", 2),
        ("predicted,good,bad\nactual,,\n", 2),
        ("actual,good,bad\npredicted,,\n", 7),
        ("Actual costs of decisions,,\n,good,bad\n", 2),
    ],
)
def test_the_headings_tell_which_way_a_square_table_stands(tmp_path, top, miss):
    assert table(path=str(saved(tmp_path, f"{top}good,0,7\nbad,2,0\n")))["bad"]["good"] == miss


def test_single_keys_follow_the_positive_class_wherever_it_sorts():
    assert cells(table(fn=5, fp="1,5", tp="$-1")) == ((-1, 5), (1.5, 0))
    assert cells(table((0, 1), 1, fn=5)) == ((0, 1), (5, 0))


def test_single_keys_change_one_cell_of_a_saved_table():
    base = table(matrix=PRICES.to_dict("index"))
    assert table(base=base) == base
    assert cells(table(base=base, fn="loss")) == ((-2, "loss", 12), (1.5, 0, 0.25))


def test_yes_and_no_survive_yaml():
    read = table(("no", "yes"), 1, matrix={True: {False: 5}, False: {True: 1}})
    assert cells(read) == ((0, 1), (5, 0))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"matrix": [[0, 1, 2]]}, "1 rows of 3 prices"),
        ({"fn": "1,000"}, "could mean 1000 or 1"),
        ({"fn": True}, "give a number"),
        ({"fn": float("nan")}, "finite"),
    ],
)
def test_faulty_keys_are_refused(keys, message):
    with pytest.raises(CsoptError, match=message):
        table(**keys)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("costs.fn=5 costs.matrix=[[0,1],[1,0]]", "twice, as costs.fn and costs.matrix"),
        ("costs.matrix=prices.csv", "costs.path"),
    ],
)
def test_a_run_names_the_keys_at_fault(tmp_path, keys, message):
    with pytest.raises(CsoptError, match=message):
        run(tmp_path, *keys.split())


def test_doubts_about_the_costs_reach_the_notes(tmp_path):
    notes = run(tmp_path, "costs.fn=5", "costs.fp=0")["notes"]
    assert any(n["kind"] == "warning" and "every row will be flagged" in n["text"] for n in notes)
