"""Labels, the roles of columns, test files and warnings."""

import json

import numpy as np
import pandas as pd
import pytest
from tables import loaded, loans, said, saved

from csopt import CsoptError
from csopt._base.notes import Notes
from csopt._base.states import from_state, to_state
from csopt._data.table.target import Target


def with_labels(folder, labels, **keys):
    return loaded(saved(folder, loans(len(labels)).assign(status=labels)), **keys)


@pytest.mark.parametrize(
    ("labels", "classes", "numbers"),
    [
        (["1", "1.0", "0", " 0", "+1"], (0, 1), [1, 1, 0, 0, 1]),
        (["10", "9", "2"], (2, 9, 10), [2, 1, 0]),
        (["1.000000000000000000e+00", "0.000000000000000000e+00"], (0, 1), [1, 0]),
        (["01", "02"], ("01", "02"), [0, 1]),
        (["US", "None", "EU", "?", ""], ("EU", "None", "US"), [2, 1, 0]),
        (["0", "NA", "1"], (0, 1), [0, 1]),
        (["+", "-"], ("+", "-"), [0, 1]),
        (["Bad", "bad", "bad", "good"], ("bad", "good"), [0, 0, 0, 1]),
    ],
)
def test_labels_become_sorted_classes(tmp_path, labels, classes, numbers):
    result = with_labels(tmp_path, labels, target="status")
    assert result.target.classes == classes
    assert result.data.labels.tolist() == numbers
    assert len(result.data.features) == len(numbers)
    assert ("Dropped rows without a label" in said(result.notes)) == (len(numbers) < len(labels))


def test_case_can_be_made_to_matter(tmp_path):
    assert with_labels(tmp_path, ["a", "A"], case_sensitive=True).target.classes == ("A", "a")


@pytest.mark.parametrize(
    ("labels", "given", "classes", "positive", "numbers"),
    [
        (["<=50K", ">50K"], ">50k", ("<=50K", ">50K"), 1, [0, 1]),
        (["1", "2", "2"], "2.0", (1, 2), 1, [0, 1, 1]),
        (["no", "yes"], False, ("no", "yes"), 0, [0, 1]),
        ([12, 9, 10], 12, ("12", "negative"), 0, [0, 1, 1]),
        ([1, 2, 3], [2, 3], ("1", "positive"), 1, [0, 1, 1]),
        (list("abcd"), "a, c", ("negative", "positive"), 1, [1, 0, 1, 0]),
        (["negative", "neutral", "positive"], "negative", ("negative", "other"), 0, [0, 1, 1]),
    ],
)
def test_the_positive_labels_make_one_side(tmp_path, labels, given, classes, positive, numbers):
    result = with_labels(tmp_path, labels, positive=given)
    assert (result.target.classes, result.target.positive) == (classes, positive)
    assert result.data.labels.tolist() == numbers
    stored = from_state(Target, json.loads(json.dumps(to_state(result.target))))
    assert stored.read(pd.Series(labels), Notes()).tolist() == numbers


@pytest.mark.parametrize(
    ("labels", "taken"),
    [(["good", "good", "bad"], "bad"), ([1, 1, 0], "1"), ([1, 1, 2], "2"), (["Y", "N"], "Y")],
)
def test_a_positive_class_that_was_not_given_is_stated(tmp_path, labels, taken):
    result = with_labels(tmp_path, labels, costs={"fn": 5})
    assert f"Took {taken!r} as the positive class" in said(result.notes, "warning")
    missed = "calling a bad row good costs 5" if taken == "bad" else f"a miss (class {taken} taken"
    assert any(missed in words for words in result.table.in_words())


@pytest.mark.parametrize(
    ("labels", "keys", "message"),
    [
        (["a", "A"], {}, "only the class"),
        (["a", "b"], {"positive": "c"}, "no row of 'status' has that label.*'a', 'b'"),
        (["a", "b"], {"positive": ["a", "b"]}, "leaves one class"),
        (["a", "b"], {"task": "fmeasure"}, "equally common.*dataset.positive"),
        (["a", "b", "c"], {"costs": {"fn": 5}}, "more than two"),
        (np.arange(3000), {}, "3,000 distinct values; the limit is 500.*dataset.positive"),
        (np.arange(200) % 50 / 4, {}, "looks like a quantity"),
        (["a", "b"], {"target": "stauts"}, "Did you mean 'status'"),
        (["a", "b"], {"drop": ["city", "town"]}, "dataset.drop is 'town'"),
        (["a", "b"], {"weight": "status"}, "is the label column"),
        (["a", "b"], {"costs": {"fn": "amuont"}}, "Did you mean 'amount'"),
        (["a", "b"], {"decimal": "both"}, "point or comma"),
        (["a", "b"], {"encoding": "klingon"}, "dataset.encoding=klingon is unknown"),
        (["a", "b"], {"separator": "::"}, "one character"),
    ],
)
def test_bad_input_is_refused_with_the_remedy(tmp_path, labels, keys, message):
    if "fn" in keys.get("costs", {}) and len(labels) == 2:
        keys = keys | {"positive": "a"}
    with pytest.raises(CsoptError, match=message):
        with_labels(tmp_path, labels, **keys)


def test_cost_weight_and_group_columns_are_features_only_when_asked(tmp_path):
    frame = loans()
    path = saved(tmp_path, frame)
    keys = {"weight": "rate", "group": "City", "time": "opened", "positive": "bad"}
    result = loaded(path, costs={"fn": "AMOUNT", "fp": 2}, **keys)
    assert result.schema.columns == ("children", "opened")
    assert result.table.cells == ((0, "amount"), (2, 0))
    np.testing.assert_array_equal(result.data.costs[:, 0, 1], frame["amount"])
    np.testing.assert_array_equal(result.data.weights, frame["rate"])
    np.testing.assert_array_equal(result.data.groups, pd.factorize(frame["city"])[0])
    np.testing.assert_array_equal(np.diff(result.data.times), frame["opened"].diff().dt.days[1:])
    asked = loaded(path, costs={"fn": "amount"}, keep="amount,city", drop=["opened"], **keys)
    assert asked.schema.columns == ("amount", "children", "city")


def test_f_measure_keeps_cost_columns_out_and_uses_unit_costs(tmp_path):
    result = loaded(saved(tmp_path, loans()), costs={"fn": "amount"}, task="fmeasure")
    assert "amount" not in result.schema.columns
    assert result.data.costs.tolist() == [[0, 1], [1, 0]]


def test_codes_can_be_declared_categories(tmp_path):
    result = loaded(saved(tmp_path, loans()), categorical="children")
    assert list(result.data.features["children"].cat.categories) == ["0", "1", "2", "3"]


@pytest.mark.parametrize(
    ("value", "keys", "message"),
    [
        ("", {"costs": {"fn": "rate"}}, "'rate' needs a number in every row.*row 8 is empty"),
        ("tbc", {"weight": "rate"}, "data row 8 has 'tbc'"),
        ("-1", {"weight": "rate"}, "cannot be negative.*data row 8"),
        ("", {"time": "rate"}, "data row 8 is empty"),
    ],
)
def test_a_gap_in_costs_weights_or_times_names_its_row(tmp_path, value, keys, message):
    frame = loans().astype(str)
    frame.loc[2, "status"], frame.loc[7, "rate"] = "", value
    with pytest.raises(CsoptError, match=message):
        loaded(saved(tmp_path, frame), **keys)


def test_long_identifiers_stay_separate_groups(tmp_path):
    frame = loans().assign(account=[str(10**18 + at // 2) for at in range(40)])
    groups = loaded(saved(tmp_path, frame), target="status", group="account").data.groups
    assert groups.tolist() == [at // 2 for at in range(40)]


def test_an_ambiguous_number_or_date_names_the_key_that_settles_it(tmp_path):
    path = saved(tmp_path, "x;day;y\n1,234;01/02/2024;a\n950;01/07/2024;b\n")
    with pytest.raises(CsoptError, match=r"'1,234'.*dataset\.decimal"):
        loaded(path)
    with pytest.raises(CsoptError, match=r"dataset\.day_first"):
        loaded(path, decimal="point")
    features = loaded(path, decimal="point", day_first=True).data.features
    assert features.to_dict("list") == {"x": [1234, 950], "day": [45323, 45474]}
    path = saved(tmp_path, "x;y\n1.234;a\n950;b\n")
    with pytest.raises(CsoptError, match=r"'1.234'.*dataset\.decimal"):
        loaded(path)
    assert loaded(path, decimal="comma").data.features["x"].tolist() == [1234, 950]


def test_a_test_file_is_read_as_the_training_file_and_teaches_nothing(tmp_path):
    frame, keys = loans(), {"costs": {"fn": "amount"}, "weight": "rate"}
    later = frame[:10].assign(status=frame["status"].str.upper() + ".", city="Bern")
    test_path = saved(tmp_path, later[later.columns[::-1]].to_csv(sep=";", decimal=","), "test")
    result = loaded(saved(tmp_path, frame), test_path=str(test_path), **keys)
    assert result.schema == loaded(tmp_path / "rows.csv", **keys).schema
    first = result.data.take(np.arange(10))
    for part in ("labels", "costs", "weights"):
        np.testing.assert_array_equal(getattr(result.test, part), getattr(first, part))
    assert result.test.features["city"].isna().all()
    assert "Test file: Read as missing the categories" in said(result.notes)


@pytest.mark.parametrize(
    ("later", "message"),
    [
        (loans().assign(status="fine"), "labels that training did not: 'fine'"),
        (loans().drop(columns="status"), "no label column 'status'"),
        (loans().drop(columns="city"), "lack 1 column"),
    ],
    ids=["label", "label column", "feature"],
)
def test_a_test_file_that_does_not_fit_is_refused(tmp_path, later, message):
    with pytest.raises(CsoptError, match=f"dataset.test_path: .*{message}"):
        loaded(saved(tmp_path, loans()), test_path=str(saved(tmp_path, later, "test")))


LOANS = loans(300)
IS_BAD = LOANS["status"] == "bad"
SHUFFLED = np.random.default_rng(1).permutation(300)


@pytest.mark.parametrize(
    ("name", "cells", "warning"),
    [
        ("ref", [f"L-{number}" for number in SHUFFLED], "'ref' looks like an identifier"),
        ("row", np.arange(300), "'row' looks like an identifier"),
        ("loan_id", SHUFFLED * 977, "'loan_id' looks like an identifier"),
        ("lost", IS_BAD * LOANS["rate"] + IS_BAD, "'lost' gives the label away"),
        ("score", IS_BAD + LOANS["rate"], "'score' gives the label away"),
        ("note", (SHUFFLED % 20 * 2 + IS_BAD).map("n{}".format), "'note' gives the label away"),
        ("closed", LOANS["amount"].where(IS_BAD), "'closed' gives the label away"),
        ("cost_fn", LOANS["rate"], "'cost_fn' will be used as features"),
        ("income", SHUFFLED * 977, ""),
        ("useful", IS_BAD + 2 * LOANS["rate"], ""),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_suspect_columns_are_warned_of_and_kept(tmp_path, name, cells, warning):
    result = loaded(saved(tmp_path, LOANS.assign(**{name: cells})), target="status")
    assert name in result.schema.columns
    assert warning in said(result.notes, "warning")
    assert bool(said(result.notes, "warning")) == bool(warning)


def test_a_class_too_small_for_the_folds_is_warned_of(tmp_path):
    result = with_labels(tmp_path, ["a", "b"] * 20 + ["c"] * 3)
    assert "5 folds in the class 'c (3 rows)'" in said(result.notes, "warning")


def test_public_data_reads_as_pandas_reads_it(shared_data):
    path = shared_data / "adult.csv.gz"
    result, expected = loaded(path, target="target"), pd.read_csv(path)
    # The census caps that amount, and writes 99999 for any above.
    assert ["99999 in capital_gain" in note.text for note in result.notes] == [True]
    expected = expected.replace({"capital_gain": {99_999: np.nan}})
    for name, feature in result.data.features.items():
        cells = expected[name].str.lower() if feature.dtype == "category" else expected[name]
        pd.testing.assert_series_equal(feature.astype(cells.dtype), cells)


def test_a_date_for_each_row_is_no_identifier(tmp_path):
    days = pd.date_range("2024-01-01", periods=len(LOANS)).strftime("%Y-%m-%d")
    notes = loaded(saved(tmp_path, LOANS.assign(day=days)), target="status").notes
    assert [note.text for note in notes if note.kind == "warning"] == []
