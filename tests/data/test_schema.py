import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from tables import loans, said

from csopt import CsoptError
from csopt._base.errors import CsoptWarning
from csopt._base.notes import Notes
from csopt._base.states import from_state, to_state
from csopt._data.table.schema import Schema

X = loans().drop(columns="status")
SCHEMA = Schema.infer(X)
FEATURES = SCHEMA.apply(X)


def read(cells, later=None):
    """One column's feature and notes, from these cells or from later ones."""
    notes, frame = Notes(), pd.DataFrame({"x": cells})
    schema = Schema.infer(frame, notes)
    rows = frame if later is None else pd.DataFrame({"x": later})
    return schema.apply(rows, notes)["x"], notes


@pytest.mark.parametrize(
    "rows",
    [
        X[X.columns[::-1]].assign(extra=1),
        X.rename(columns=lambda name: f"{name.title()} "),
        X.astype(str),
        X.astype(object),
        X.astype("category"),
        X.convert_dtypes(),
        X.convert_dtypes(dtype_backend="pyarrow"),
        X.set_axis(range(100, 140)),
        X.to_numpy(),
        X.to_numpy().tolist(),
        X.to_dict("records"),
        pl.from_pandas(X),
    ],
    ids=lambda rows: type(rows).__name__,
)
def test_rows_in_any_container_give_the_same_features(rows):
    pd.testing.assert_frame_equal(SCHEMA.apply(rows), FEATURES)


def test_one_row_at_a_time_equals_the_batch():
    rows = [SCHEMA.apply(X.iloc[[at]]) for at in range(len(X))]
    pd.testing.assert_frame_equal(pd.concat(rows, ignore_index=True), FEATURES)


def test_a_schema_survives_json():
    assert from_state(Schema, json.loads(json.dumps(to_state(SCHEMA), allow_nan=False))) == SCHEMA


def test_missing_columns_are_named():
    with pytest.raises(CsoptError, match=r"lack 2 columns .*'rate', 'city'.*not in use are 'town'"):
        SCHEMA.apply(X.drop(columns="rate").rename(columns={"city": "town"}))
    with pytest.raises(CsoptError, match="have 4 columns, but the model was trained on 5"):
        SCHEMA.apply(X.to_numpy()[:, :4])


def test_an_unseen_category_is_a_reported_gap():
    feature, notes = read(["a", "b"], later=["B ", "c"])
    assert feature.cat.codes.tolist() == [1, -1]
    assert "1 cell in 'x', such as 'c'" in said(notes)


def test_codes_match_whether_they_come_as_text_or_as_numbers():
    feature, _ = read(["007", "1.50", "n.b.", "other"], later=[7.0, 1.5, np.nan])
    assert feature.tolist()[:2] == ["7", "1.5"]
    assert feature.isna().tolist() == [False, False, True]


def test_na_is_a_gap_among_numbers_and_a_value_among_words():
    assert read(["1", "NA", "None", "?", "#DIV/0!", "-"])[0].isna().sum() == 5
    assert read(["US", "NA", "None", "?", ""])[0].isna().tolist() == [0, 0, 0, 1, 1]


def test_a_stray_word_among_numbers_is_named_with_its_row():
    feature, notes = read([*map(str, range(30)), "about 7"])
    np.testing.assert_array_equal(feature, [*range(30), np.nan])
    assert "'about 7' (data row 31)" in said(notes, "warning")
    with pytest.warns(CsoptWarning, match="'lots'"):
        SCHEMA.apply(X.assign(amount=["lots", *X["amount"][1:]]))


def test_a_common_word_leaves_the_numbers_their_order():
    feature, notes = read([*map(str, range(600)), *["refused"] * 900])
    np.testing.assert_array_equal(feature[:600], range(600))
    assert not said(notes, "warning")


def test_words_where_training_had_numbers_are_refused():
    with pytest.raises(CsoptError, match="'amount' should hold numbers, but data row 1 has"):
        SCHEMA.apply(X.assign(amount=X["city"].replace({"NA": "Bern", "None": "Bern"})))


def test_a_unit_is_dropped_only_if_the_whole_column_has_it():
    assert read([f"{n} kg" for n in range(20)], later=["3kg", "4"])[0].tolist() == [3, 4]
    assert read([f"{n} {'kg' if n % 2 else 'lb'}" for n in range(20)])[0].dtype == "category"


def test_a_later_row_follows_the_decimal_mark_of_training():
    assert read(["1.234,5", "2"], later=["1.234"])[0].tolist() == [1234]
    assert read(["1.234,5", "2"], later=[1.25])[0].tolist() == [1.25]
    assert read(["1,234.5", "2"], later=["1,234"])[0].tolist() == [1234]


def test_a_later_date_follows_the_order_of_training():
    assert read(["31/01/2024", "01/01/2020"], later=["01/02/2024"])[0].tolist() == [45323]


@pytest.mark.parametrize(
    ("cells", "later", "warning"),
    [
        (["$1", "€2"], None, "whose unit is not their column's"),
        ([1.0, np.inf], None, "infinity as missing"),
    ],
)
def test_a_doubtful_scale_is_a_warning(cells, later, warning):
    assert warning in said(read(cells, later)[1], "warning")


@given(st.sampled_from([0, 1.7e9, 1.7e18, -1e60, 1e300]), st.sampled_from([1e-9, 1e-3, 1]))
def test_float32_keeps_values_apart_whatever_their_size(offset, relative_step):
    values = offset + np.arange(50) * relative_step * (abs(offset) or 1e-60)
    feature, _ = read(values)
    assert feature.dtype == np.float32
    assert (np.diff(feature) > 0).all()


def test_moments_a_second_apart_stay_apart():
    feature, _ = read(pd.date_range("2024-05-01", periods=50, freq="s", tz="Asia/Tokyo"))
    np.testing.assert_allclose(np.diff(feature) * 86_400, 1, rtol=1e-3)


def test_a_wild_later_value_stays_finite():
    assert np.isfinite(read([1.0, 2.0], later=[1e300, -1e300])[0]).all()


def test_a_float32_array_is_not_copied():
    values = np.random.default_rng(0).normal(size=(100, 3)).astype("float32")
    assert np.shares_memory(Schema.infer(values).apply(values).to_numpy(), values)


def test_sparse_rows_stay_sparse():
    matrix = sparse.random(20, 6, density=0.3, format="csc", random_state=0)
    schema = Schema.infer(matrix)
    for rows in (matrix, matrix.toarray()):
        features = schema.apply(rows)
        assert (features.format, features.dtype) == ("csr", np.float32)
        np.testing.assert_allclose(features.toarray(), matrix.toarray(), rtol=1e-6)
    with pytest.raises(CsoptError, match="5 columns"):
        schema.apply(matrix[:, :5])


def test_nested_cells_and_flat_arrays_are_refused():
    with pytest.raises(CsoptError, match="'x' holds lists"):
        read([[1], [2, 3]])
    with pytest.raises(CsoptError, match="Reshape"):
        Schema.infer(np.arange(4))


def test_a_column_in_a_new_coding_is_a_warning():
    assert "'M'" in said(read(["male", "female"], later=["M", "F"] * 10)[1], "warning")
