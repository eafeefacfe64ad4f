"""A small file that stands for a vast table is refused before it is spread out."""

import json
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from tables import saved

import csopt

pytestmark = pytest.mark.slow


def far_cell(folder):
    book = openpyxl.Workbook()
    book.active.append(["x", "y"])
    book.active["XFD1048576"] = "stray"
    book.save(folder / "far.xlsx")
    return folder / "far.xlsx"


def parquet(folder, cells):
    table = pa.table({"x": cells, "y": np.zeros(len(cells), "int8")})
    pq.write_table(table, folder / "t.parquet", compression="zstd", store_schema=False)
    return folder / "t.parquet"


def long_texts(folder):
    return parquet(folder, pa.DictionaryArray.from_arrays(np.zeros(9000, "i4"), ["x" * 900_000]))


def many_rows(folder):
    return parquet(folder, np.zeros(5_000_000, "int8"))


def short_rows(folder):
    wide = "".join(",".join([f"{mark}"] * 5000) + "\n" for mark in ["x", *range(30)])
    return saved(folder, wide + "1,2\n" * 100_000)


@pytest.mark.parametrize("make", [far_cell, long_texts, many_rows, short_rows])
def test_it_is_refused_with_its_size(tmp_path, make):
    with pytest.raises(csopt.CsoptError, match=r"(unpacks to|spreads over) at least [\d,]{10}"):
        csopt.run([f"dataset.path={make(tmp_path)}", f"output={tmp_path / 'run'}", "tracking=off"])


@pytest.mark.parametrize(("padding", "array_bytes"), [(40 * 2**20, 0), (0, 2**32)])
def test_a_small_model_file_cannot_claim_gigabytes(tmp_path, padding, array_bytes):
    header = json.dumps({"format_version": 1, "array_bytes": array_bytes}) + " " * padding
    with zipfile.ZipFile(tmp_path / "model.csopt", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("state.json", header)
    with pytest.raises(csopt.CsoptError, match="the limit is"):
        csopt.load(tmp_path / "model.csopt")
