"""However a table is saved, it is read as the clean file is, in training and in prediction."""

import bz2
import csv
import gzip
import io
import lzma
import re
import unicodedata
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from tables import loaded, loans, said, saved

from csopt._base.notes import Notes
from csopt._data.table.later import read_chunks

LOANS = loans()


def text(frame=LOANS, **options):
    return frame.to_csv(**{"index": False, "lineterminator": "\n"} | options)


def with_cells(sep=",", **writers):
    return text(LOANS.assign(**{n: LOANS[n].map(write) for n, write in writers.items()}), sep=sep)


def with_line(position, line):
    lines = text().splitlines()
    return "\n".join([*lines[:position], line, *lines[position:]]) + "\n"


def zipped(content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("export/rows.csv", content)
        archive.writestr("__MACOSX/._rows.csv", "")
    return buffer.getvalue()


def workbook(**options):
    buffer = io.BytesIO()
    with pd.ExcelWriter(buffer) as book:
        pd.DataFrame({"Read me": ["Loans of 2024"]}).to_excel(book, sheet_name="Cover")
        LOANS.to_excel(book, sheet_name="Loans", index=False, **options)
    return buffer.getvalue()


def arff(head, tail=""):
    kinds = ["real [-900.0, 9000.0]", "numeric", "integer", "date", "string", "{good, bad}"]
    lines = [f"@ATTRIBUTE '{name}' {kind}" for name, kind in zip(LOANS, kinds, strict=True)]
    rows = text(header=False, quotechar="'", quoting=csv.QUOTE_NONNUMERIC)
    return "\n".join([head, *lines, tail, "@data", "% a comment", rows])


def german(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))


# Each with the words that must report it, if it is more than a format.
HABITS = {
    "semicolons": (text(sep=";"), ""),
    "tabs": (text(sep="\t"), ""),
    "pipes": (text(sep="|"), ""),
    "runs of spaces": (LOANS.to_string(index=False), ""),
    "all quoted": (text(quoting=csv.QUOTE_ALL), ""),
    "spaces before quotes": (text(quoting=csv.QUOTE_ALL).replace(",", ", "), ""),
    "spaces around": (text().replace(",", " , "), ""),
    "windows lines": (text().replace("\n", "\r\n"), ""),
    "old mac lines": (text().replace("\n", "\r"), ""),
    "dos end mark": (text() + "\x1a", ""),
    "gzip": (gzip.compress(text().encode()), ""),
    "bzip2": (bz2.compress(text().encode()), ""),
    "xz": (lzma.compress(text().encode()), ""),
    "zstd": (pa.compress(text().encode(), "zstd", asbytes=True), ""),
    "zip": (zipped(text()), ""),
    "parquet": (LOANS.to_parquet(), ""),
    "parquet with an index": (LOANS.set_axis(np.arange(40) ** 2).to_parquet(), ""),
    "packed parquet": (gzip.compress(LOANS.to_parquet()), ""),
    "excel": (workbook(), "Read the sheet 'Loans', not 'Cover'"),
    "excel with margins": (workbook(startrow=3, startcol=2), ""),
    "arff": (arff("% loans\n\n@RELATION loans"), ""),
    "keel": (arff("@relation loans", "@inputs amount, rate\n@outputs status"), ""),
    "byte-order mark": (text().encode("utf-8-sig"), ""),
    "utf-16": (text(sep="\t").encode("utf-16"), ""),
    "utf-16 unmarked": (text().encode("utf-16-be"), ""),
    "utf-32": (text().encode("utf-32"), ""),
    "windows-1252": (text().encode("cp1252"), "read as cp1252"),
    "separate accents": (unicodedata.normalize("NFD", text()), ""),
    "decimal commas": (text(sep=";", decimal=","), "commas as decimal marks"),
    "quoted decimal commas": (text(decimal=","), "commas as decimal marks"),
    "spaces and decimal commas": (text(sep=" ", decimal=","), "commas as decimal marks"),
    "thousands": (with_cells(amount="{:,}".format), "written with separators"),
    "german money": (
        with_cells(
            ";", amount=lambda x: f"{german(x)}\xa0€", rate=lambda x: f"{x}".replace(".", ",")
        ),
        "written with separators",
    ),
    "accounts": (
        with_cells(amount=lambda x: f"${x:,}" if x > 0 else f"(${-x:,})"),
        "written with separators",
    ),
    "percent": (with_cells(rate="{:.1%}".format), "written with separators"),
    "whole numbers with a point": (with_cells(children=float), ""),
    "day first": (text(date_format="%d/%m/%Y"), "day first"),
    "month first": (text(date_format="%m/%d/%y"), "month first"),
    "month names": (text(date_format="%d %b %Y"), "number of days"),
    "serial dates": (with_cells(opened=lambda day: (day - pd.Timestamp("1899-12-30")).days), ""),
    "title": ("Loans, by city\n\n" + text(), "Skipped above the table: 1 line"),
    "padded title": ("Loans,,,,,\nExported,2024-05-01,,,,\n,,,,,\n" + text(), "table: 2 lines"),
    "separator line": ("sep=;\n" + text(sep=";"), "Skipped above"),
    "code fence": (f"```csv\n{text()}```\n", "Skipped above"),
    "commented header": ("# " + text(), ""),
    "headings over the header": ("Money,,Person,,,\n" + text(), "Skipped above"),
    "units": (with_line(1, "$,%,-,,,"), "units or descriptions"),
    "descriptions": (
        with_line(1, "Sum lent,Yearly rate,Under age,First day,Of the branch,After a year"),
        "units or descriptions",
    ),
    "empty rows": (with_line(9, ",,,,,\n\n   "), "Skipped empty rows: 1 row"),
    "comment": (with_line(9, "# checked up to here"), "Skipped comments"),
    "two files joined": (with_line(20, text().split("\n")[0]), "repeats of the header"),
    "total and source": (text() + "Total,,12,,,\nSource: the ledger\n", "below the table: 2 lines"),
    "trailing separator": (text().replace("\n", ",\n"), "Dropped empty columns"),
    "trailing separator in rows": (re.sub("(?<=d)\n", ",\n", text()), "Dropped empty columns"),
    "trailing separator in header": (text().replace("status\n", "status,\n"), ""),
    "pandas index": (text(index=True), "only numbers the rows"),
    "r row names": (
        text(LOANS.set_axis(range(1, 41)), sep=" ", index=True, index_label=False),
        "only numbers the rows",
    ),
    "shouted names": (text(LOANS.rename(columns=lambda name: f" {name.upper()} ")), ""),
    "untidy labels": (text().replace("good\n", " Good.\n", 3), "Merged labels"),
    "untidy categories": (text().replace("Paris", "PARIS ", 2), "Merged categories"),
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return loaded(saved(tmp_path_factory.mktemp("clean"), LOANS))


def test_the_clean_file_gives_its_own_values(clean):
    features = clean.data.features
    assert list(features) == ["amount", "rate", "children", "opened", "city"]
    for name in ("amount", "rate", "children"):
        np.testing.assert_array_equal(features[name], LOANS[name].astype("float32"))
    assert features["opened"][0] == 45292 + LOANS["opened"][0].day_of_year - 1
    assert features["city"].tolist() == LOANS["city"].str.lower().tolist()
    assert [clean.target.classes[label] for label in clean.data.labels] == list(LOANS["status"])
    assert not said(clean.notes, "warning")


@pytest.mark.parametrize("target", [None, "status"])
@pytest.mark.parametrize("habit", HABITS)
def test_training_reads_it_as_the_clean_file(habit, target, clean, tmp_path):
    content, report = HABITS[habit]
    result = loaded(saved(tmp_path, content, "données (1).DAT"), target=target)
    np.testing.assert_array_equal(result.data.features, clean.data.features)
    assert result.fingerprint == clean.fingerprint
    assert result.target.classes == ("bad", "good")
    assert report in said(result.notes)


@pytest.mark.parametrize("habit", [habit for habit in HABITS if habit != "empty rows"])
def test_prediction_reads_it_as_the_clean_file(habit, clean, tmp_path):
    notes = Notes()
    chunks = read_chunks(saved(tmp_path, HABITS[habit][0]), clean.schema, notes)
    features = pd.concat([clean.schema.apply(chunk, notes) for chunk in chunks])
    pd.testing.assert_frame_equal(features, clean.data.features)


@pytest.mark.parametrize("habit", ["windows lines", "bzip2", "zip"])
def test_a_wrong_extension_does_not_matter(habit, clean, tmp_path):
    assert loaded(saved(tmp_path, HABITS[habit][0], "rows.csv.gz")).fingerprint == clean.fingerprint


def test_the_fingerprint_sees_one_changed_cell(clean, tmp_path):
    for column, value in {"rate": 0.5, "city": "Bern", "status": "unsure"}.items():
        changed = LOANS.copy()
        changed.loc[7, column] = value
        assert loaded(saved(tmp_path, changed)).fingerprint != clean.fingerprint
