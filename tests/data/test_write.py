import csv

import openpyxl
import pandas as pd
import pytest

from csopt import CsoptError
from csopt._data.io.write import write_table

TEXTS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t1", "-1", "+1.5", "-", "a=b", "é\nx"]
FRAME = pd.DataFrame({"=name": TEXTS, "number": -1.5})


def test_text_cannot_become_a_formula_and_numbers_stay(tmp_path):
    write_table([FRAME[:4], FRAME[4:].astype({"=name": "category"})], tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=name", "number"]
    assert [row[0] for row in rows] == [f"'{text}" for text in TEXTS[:6]] + TEXTS[6:]
    assert {row[1] for row in rows} == {"-1.5"}


def test_a_workbook_stores_text_as_text(tmp_path):
    write_table([FRAME[:4]], tmp_path / "out.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"]
    assert [(cell.value, cell.data_type) for cell in cells] == [
        (text, "s") for text in ["=name", *TEXTS[:4]]
    ]


@pytest.mark.parametrize(
    ("name", "read"),
    [("out.PARQUET", pd.read_parquet), ("out.tsv.gz", lambda path: pd.read_csv(path, sep="\t"))],
)
def test_the_extension_chooses_the_format(tmp_path, name, read):
    frame = pd.DataFrame({"decision": ["bad", "good", "bad"], "expected_cost": [0.1, 0.25, 1]})
    write_table([frame[:1], frame[1:]], tmp_path / name)
    pd.testing.assert_frame_equal(read(tmp_path / name).astype({"decision": "str"}), frame)


def test_parquet_takes_decisions_of_mixed_types_in_any_order(tmp_path):
    decisions = pd.DataFrame({"decision": [0, 1, "review"]})
    write_table([decisions[:2], decisions[2:]], tmp_path / "out.parquet")
    assert pd.read_parquet(tmp_path / "out.parquet")["decision"].tolist() == ["0", "1", "review"]


def test_a_missing_text_stays_missing_in_parquet(tmp_path):
    write_table([pd.DataFrame({"note": ["a", None, 1]})], tmp_path / "out.parquet")
    assert pd.read_parquet(tmp_path / "out.parquet")["note"].isna().tolist() == [False, True, False]


def test_no_path_means_standard_output(capsys):
    write_table([pd.DataFrame({"a": ["é"]})] * 2, None)
    assert capsys.readouterr().out == "a\né\né\n"


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.xlsx"])
def test_a_failure_halfway_leaves_the_earlier_file(tmp_path, name):
    def chunks():
        yield FRAME
        raise CsoptError("a bad row")

    (tmp_path / name).write_text("earlier")
    with pytest.raises(CsoptError, match="a bad row"):
        write_table(chunks(), tmp_path / name)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "earlier"}


def test_a_carriage_return_cannot_start_a_row(tmp_path):
    write_table([pd.DataFrame({"a": ["x\r=1"]})], tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes() == b'a\n"x\n=1"\n'
