import gzip
import io
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from tables import loaded, loans, said, saved

from csopt import CsoptError
from csopt._base import limits
from csopt._base.notes import Notes
from csopt._data.table.later import read_chunks


@pytest.mark.parametrize("zero_based", [True, False])
def test_libsvm_stays_sparse(tmp_path, zero_based):
    matrix = sparse.random(30, 8, density=0.4, format="csr", dtype="float32", random_state=0)
    content = io.BytesIO()
    dump_svmlight_file(matrix, [-1, 1] * 15, content, zero_based=zero_based, comment="made up")
    result = loaded(saved(tmp_path, gzip.compress(content.getvalue())))
    assert sparse.issparse(result.data.features)
    np.testing.assert_array_equal(result.data.features.toarray(), matrix.toarray())
    assert (result.target.classes, result.target.positive) == ((-1, 1), 1)


def test_later_libsvm_rows_take_the_columns_of_training(tmp_path):
    train = saved(tmp_path, "+1 1:0.5 3:2\n-1 2:1\n-1\n", "train")
    result = loaded(train, test_path=str(saved(tmp_path, "-1 2:7\n1 1:1\n", "test")))
    assert result.test.features.toarray().tolist() == [[0, 7, 0], [1, 0, 0]]
    notes = Notes()
    (rows,) = read_chunks(saved(tmp_path, "2:4 9:1\n3:5\n"), result.schema, notes)
    assert result.schema.apply(rows).toarray().tolist() == [[0, 4, 0], [0, 0, 5]]
    assert "Ignored indices outside 1 to 3" in said(notes, "warning")


@pytest.mark.parametrize(
    ("content", "keys", "message"),
    [
        ("1 1:1\n0 2:1\n1 3:1 2:1\n", {}, "indices rising"),
        ("1 1:1\n0 2:1\n1 2:x\n", {}, "2:x"),
        ("1 1:1\n0 2000000000:1\n", {}, "sparse columns; the limit is"),
        ("1 1:1\n0 2:1\n", {"weight": "w"}, "remove dataset.weight"),
        ("1 1:1\n0 2:1\n", {"costs": {"fn": "loss"}}, "Give a number"),
        ("@relation r\n@attribute a real\n1\n", {}, "no @data"),
        ("@relation r\n@attribute a real\n@attribute y {p,q}\n@data\n1,p\n2\n", {}, "line 6"),
        (loans().to_parquet()[:-40], {}, "not a whole Parquet file"),
        (gzip.compress(loans().to_csv().encode())[:-20], {}, "damaged or cut short"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), {}, "as a workbook"),
        (b"PK\x03\x04" + bytes(60), {}, "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_faulty_file_is_refused_with_the_cause(tmp_path, content, keys, message):
    with pytest.raises(CsoptError, match=message):
        loaded(saved(tmp_path, content), **keys)


def test_arff_declares_categories_gaps_and_the_label(tmp_path):
    content = """@relation r
@attribute Class{positive,negative}
@attribute 'post code' {10,20}
@attribute x real[0.0,9.0]
@attribute note string
@outputs Class
@data
negative, 20, ?, 'it\\'s, well'
positive, ?, <null>, "plain"
{2 4.5, 3 'a, b'}
"""
    result = loaded(saved(tmp_path, content))
    assert result.data.labels.tolist() == [0, 1, 1]
    features = result.data.features
    assert features["post code"].cat.codes.tolist() == [1, -1, 0]
    np.testing.assert_array_equal(features["x"], [np.nan, np.nan, 4.5])
    assert features["note"].tolist() == ["it's, well", "plain", "a, b"]


def test_parquet_types_are_kept(tmp_path):
    frame = pd.DataFrame(
        {
            "price": [Decimal("1.250"), None, Decimal("3.500")],
            "code": pd.Categorical(["7", "8", "7"]),
            "day": pd.to_datetime(["2024-01-01", None, "2024-06-01"]).date,
            "account": pd.array([2**60, 2**60 + 1, None]),
            "fraud": [True, False, False],
        }
    )
    result = loaded(saved(tmp_path, frame.to_parquet()), group="account")
    features = result.data.features
    np.testing.assert_array_equal(
        features[["price", "day"]].T, [[1.25, np.nan, 3.5], [45292, np.nan, 45444]]
    )
    assert features["code"].tolist() == ["7", "8", "7"]
    assert len(set(result.data.groups)) == 3
    assert result.target.classes == (False, True)
    (chunk,) = read_chunks(tmp_path / "rows.csv", result.schema, Notes())
    pd.testing.assert_frame_equal(result.schema.apply(chunk), features)


def test_a_sheet_is_chosen_by_name(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        loans(30).to_excel(book, sheet_name="2023", index=False)
        loans(20).to_excel(book, sheet_name="2024", index=False)
    assert len(loaded(path, sheet=2024).data) == 20
    with pytest.raises(CsoptError, match=r"no sheet 'Loans'.*'2023', '2024'"):
        loaded(path, sheet="Loans")


def test_a_missing_file_is_answered_with_its_neighbours(tmp_path):
    saved(tmp_path, loans(), "loans.csv")
    with pytest.raises(CsoptError, match=r"no file .* Did you mean 'loans\.csv'"):
        loaded(tmp_path / "laons.csv")
    with pytest.raises(CsoptError, match="is a folder"):
        loaded(tmp_path)


@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [
        ("MOST_COLUMNS", 5, "has 6 columns; the limit is 5"),
        ("MOST_CELLS", 200, "240 cells; the limit is 200"),
        ("MOST_CATEGORIES", 3, "'city' has 4 distinct texts; the limit is 3"),
        ("LONGEST_LINE", 20, "a line of at least 21 characters"),
        ("MOST_UNPACKED_BYTES", 1000, "unpacks to at least"),
    ],
)
def test_each_limit_is_named_when_it_is_passed(tmp_path, monkeypatch, limit, value, message):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(CsoptError, match=message):
        loaded(saved(tmp_path, gzip.compress(loans().to_csv(index=False).encode())))


def test_a_small_file_that_unpacks_without_end_is_refused(tmp_path):
    path = saved(tmp_path, gzip.compress(b"1,a\n" * 2**18) * 200)
    with pytest.raises(CsoptError, match="unpacks to at least"):
        loaded(path)
