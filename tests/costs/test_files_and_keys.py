import io

import pandas as pd
import pytest
from tables import loaded, loans, said, saved

from csopt import CsoptError
from csopt._base import CostsSpec, Notes
from csopt._costs import parse_costs
from csopt._table import Target

TARGET = Target("status", ("bad", "good"), 0)
PRICES = pd.DataFrame(
    {"good": [0, 5000.5], "bad": [1.5, -2], "review": [0.25, 12]}, index=["good", "bad"]
)


def table(target=TARGET, base=None, notes=None, **keys):
    return parse_costs(CostsSpec(**keys), target, base, notes)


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
    "classes last": "good,bad,review,\n0,1.5,0.25,good\n5000.5,-2,12,bad\n",
    "dressed": "Prices for 2024,,,,,\n,Decision,,,,\nActual, Good ,BAD,review,Notes,\n"
    'GOOD,-,$1.50,$0.25,from sales,\n,,,,,\nbad,"$5,000.50",($2.00),$12.00,,\nTotal,1,2,3,,\n',
}


@pytest.mark.parametrize("habit", FILES)
def test_a_cost_file_is_read_by_label(tmp_path, habit):
    read = table(path=str(saved(tmp_path, FILES[habit])))
    assert read.decisions == ("bad", "good", "review")
    assert read.cells == ((-2, 5000.5, 12), (1.5, 0, 0.25))


@pytest.mark.parametrize("content", [",1,0\n1,0,5\n0,1,0\n", "0 1\n0 0 1\n1.0 5 0\n"])
def test_labels_that_are_numbers_are_not_taken_for_prices(tmp_path, content):
    read = table(Target("y", (0, 1), 1), path=str(saved(tmp_path, content)))
    assert read.cells == ((0, 1), (5, 0))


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


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        (",good,badd\ngood,0,1\nbad,5,0\n", "no row will be called 'bad'"),
        ("predicted,good,bad\ngood,0,5\nbad,1,0\n", "its rows are read as true classes"),
    ],
)
def test_a_likely_slip_is_a_warning(tmp_path, content, warning):
    notes = Notes()
    table(path=str(saved(tmp_path, content)), notes=notes)
    assert warning in said(notes, "warning")


def test_single_keys_follow_the_positive_class_wherever_it_sorts():
    assert table(fn=5, fp="1,5", tp="$-1").cells == ((-1, 5), (1.5, 0))
    assert table(Target("y", (0, 1), 1), fn=5).cells == ((0, 1), (5, 0))


def test_single_keys_change_one_cell_of_a_saved_table():
    base = table(matrix=PRICES.to_dict("index"))
    assert table(base=base) == base
    assert table(base=base, fn="loss").cells == ((-2, "loss", 12), (1.5, 0, 0.25))


def test_yes_and_no_survive_yaml():
    read = table(Target("y", ("no", "yes"), 1), matrix={True: {False: 5}, False: {True: 1}})
    assert read.cells == ((0, 1), (5, 0))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"fn": 5, "matrix": [[0, 1], [1, 0]]}, "twice, as costs.fn and costs.matrix"),
        ({"matrix": [[0, 1, 2]]}, "1 rows of 3 prices"),
        ({"matrix": "prices.csv"}, "costs.path"),
        ({"fn": "1,000"}, "could mean 1000 or 1"),
        ({"fn": True}, "give a number"),
        ({"fn": float("nan")}, "finite"),
    ],
)
def test_faulty_keys_are_refused(keys, message):
    with pytest.raises(CsoptError, match=message):
        table(**keys)


def test_doubts_about_the_costs_reach_the_notes(tmp_path):
    result = loaded(saved(tmp_path, loans()), costs={"fn": 5, "fp": 0}, positive="bad")
    assert "every row will be flagged" in said(result.notes, "warning")
