import csv
import io
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tables import loaded, loans, said, saved

from csopt import CsoptError
from csopt._base.notes import Notes
from csopt._data.io import delimited
from csopt._data.io.layout import Hints
from csopt._data.io.read import open_source
from csopt._data.table.later import read_chunks

LINES = loans().to_csv(index=False).splitlines()


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", 200)
    monkeypatch.setattr(delimited, "_ROWS_OF_A_WIDE_BLOCK", 0)


def with_line(number, line):
    return "\n".join([*LINES[: number - 1], line, *LINES[number:]])


@given(
    notes=st.lists(st.text('ab ,;"\t\né', max_size=6), min_size=8, max_size=30),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    block=st.integers(10, 400),
)
def test_any_text_survives_any_dialect_and_block_size(
    tmp_path_factory, notes, separator, quoting, encoding, block
):
    rows = [[str(at * 1.5), f"x{note}x", "ab"[at % 2]] for at, note in enumerate(notes)]
    content = io.StringIO()
    csv.writer(content, delimiter=separator, quoting=quoting).writerows([["n", "note", "y"], *rows])
    path = saved(tmp_path_factory.getbasetemp(), content.getvalue().encode(encoding))
    with mock.patch.multiple(delimited, _BLOCK_CHARACTERS=block, _ROWS_OF_A_WIDE_BLOCK=0):
        chunks = list(open_source(path, Hints(), Notes()).chunks(Notes()))
    assert [list(row.values()) for chunk in chunks for row in chunk.to_pylist()] == rows


@given(st.binary(max_size=60) | st.text('a1,;." \n\t:@%#{\0', max_size=60).map(str.encode))
def test_any_bytes_are_read_or_refused_in_words(tmp_path_factory, content):
    try:
        result = loaded(saved(tmp_path_factory.getbasetemp(), content))
    except CsoptError:
        return
    assert result.data.features.shape[0] == len(result.data.labels) > 1


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("1.5,2,a\n2.5,3,b\n3.5,1,a\n4.5,2,b\n", ["0", "1", "2"]),
        ("1.5,?,rare\n2.5,3,b\n3.5,1,a\n4.5,2,b\n5,1,a\n", ["0", "1", "2"]),
        ("low,big,a\nlow,small,b\nhigh,big,a\nhigh,small,b\n", ["0", "1", "2"]),
        ("|1x3 Cross validator\n25, Private, <=50K.\n38, Private, >50K.\n", ["0", "1", "2"]),
        ("price,size,y\nodd,huge,a\nlow,big,a\nlow,small,b\nlow,big,b\n", ["price", "size", "y"]),
        ("name,y\nAnn,p\nBob,q\nCem,r\n", ["name", "y"]),
        ("0,1,2\n0.5,7,0\n0.1,3,1\n0.7,2,0\n", ["0", "1", "2"]),
        ("2019,2021,2024,y\n5,7,1,0\n1,3,1,1\n7,2,2,0\n", ["2019", "2021", "2024", "y"]),
        ("400,402,404,y\n5,7,1,a\n1,3,1,b\n7,2,2,a\n1,1,2,b\n", ["400", "402", "404", "y"]),
        ("x,z,spam\n1,2,spam\n2,3,ham\n4,1,spam\n", ["x", "z", "spam"]),
        ("m,g,s\n1,2,0\n2,3,1\n4,1,0\n", ["m", "g", "s"]),
        ('"first\nname",x,x\na,1,0\nb,2,1\n', ["first name", "x", "x.1"]),
    ],
)
def test_a_header_is_told_from_data(tmp_path, content, names):
    assert open_source(saved(tmp_path, content), Hints(), Notes()).names == names


def test_a_file_without_a_header_is_addressed_by_position(tmp_path):
    frame = loans()[["status", "amount", "city"]]
    path = saved(tmp_path, frame.to_csv(index=False, header=False))
    result = loaded(path, target=0)
    assert result.schema.columns == ("1", "2")
    assert len(result.data) == 40
    assert "dataset.header=true" in said(result.notes)
    with pytest.raises(CsoptError, match="no header, so give a position from 0 to 2"):
        loaded(path, target="status")
    for later in (frame, frame[["amount", "city"]]):
        for end in ("\n", ",\n"):
            path = saved(tmp_path, later.to_csv(index=False, header=False).replace("\n", end))
            (chunk,) = read_chunks(path, result.schema, Notes())
            pd.testing.assert_frame_equal(result.schema.apply(chunk), result.data.features)


def test_keys_overrule_what_is_detected(tmp_path):
    path = saved(tmp_path, "a:b:c\n5:1:0\nÅ:3:1\nÅ:4:0\n".encode("mac_roman"))
    result = loaded(path, skip_rows=1, header=True, separator=":", encoding="mac_roman")
    assert result.data.features.to_dict("list") == {"5": ["å", "å"], "1": [3, 4]}


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1251", ["москва", "санкт-петербург", "нижний новгород"]),
        ("cp932", ["東京から来ました", "おおさか", "さっぽろ"]),
        ("cp1252", ["orléans", "köln", "são paulo"]),
        ("cp1252", ["under £40", "paris"]),
        ("cp1252", ["18–24", "25–34"]),
        ("gb18030", ["北京", "上海", "信用卡"]),
        ("big5", ["台北", "高雄", "信用卡"]),
        ("cp949", ["서울", "부산", "신용카드"]),
        ("cp1253", ["αθήνα", "θεσσαλονίκη"]),
        ("cp1255", ["ירושלים", "חיפה"]),
        ("cp1256", ["القاهرة", "الرياض"]),
        ("utf-16", ["ירושלים", "חיפה"]),
        ("utf-16-le", ["año", "москва"]),
        *(
            ("cp1252", [word, "paris"])
            for word in ("año", "niño", "à", "ö", "país", "août", "créé", "één", "l’année", "€uro")
        ),
    ],
)
def test_windows_encodings_are_recognised(tmp_path, encoding, words):
    frame = loans().assign(city=np.resize(words, 40))
    result = loaded(saved(tmp_path, frame.to_csv(index=False).encode(encoding)))
    assert set(result.data.features["city"]) == set(words)


def test_an_accent_far_down_the_file_decides_the_encoding(tmp_path):
    content = "city,y\n" + "Paris,0\nParis,1\n" * 80_000 + "Köln,1\n"
    assert (
        loaded(saved(tmp_path, content.encode("cp1252"))).data.features["city"].iloc[-1] == "köln"
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (with_line(30, "1,5,0.1,2,2024-01-01,Paris,bad"), "line 30 has 7 fields"),
        (with_line(30, '1,0.1,2,2024-01-01,"Paris,bad'), "quote opens on line 30"),
        (with_line(30, '1,0.1,2,2024-01-01,Paris,"bad'), "quote opens on line 30"),
        ("id,x,y\n1,1,5,a\n2,2,5,b\n3,7,25,a\n", "has 3 names, but .* 4 fields"),
        ("a,b,y\n", "header but no data rows"),
        ("", "is empty"),
        ("\n \n", "no rows"),
        ('[{"a": 1}]', "is JSON"),
        ("<!DOCTYPE html><p>Sign in", "is HTML"),
        (bytes(range(256)) * 4, "not a table"),
        ("y\na\nb\na\n", "no column left"),
    ],
    ids=lambda value: value[:20] if len(value) < 40 else "",
)
def test_a_broken_file_is_refused_with_the_cause(tmp_path, content, message):
    with pytest.raises(CsoptError, match=message):
        loaded(saved(tmp_path, content))


def test_a_short_row_is_padded_and_named(tmp_path):
    result = loaded(saved(tmp_path, with_line(12, "1,0.1,2")))
    assert len(result.data) == 39
    assert "'line 12'" in said(result.notes, "warning")


def test_last_rows_like_the_others_are_no_footer(tmp_path):
    reviews = pd.DataFrame({"review": ["Total", "not at all good", "a very fine day"] * 6})
    schema = loaded(saved(tmp_path, reviews.assign(y=[0, 1] * 9))).schema
    (chunk,) = read_chunks(saved(tmp_path, reviews.assign(y=None)), schema, Notes())
    assert chunk["review"].tolist() == reviews["review"].tolist()


@pytest.mark.usefixtures("small_blocks")
def test_words_late_in_a_column_of_numbers_keep_the_early_cells(tmp_path):
    doors = ["2", "4"] * 100 + ["5more"] * 50
    result = loaded(saved(tmp_path, pd.DataFrame({"doors": doors, "y": [0, 1] * 125})))
    assert result.data.features["doors"].tolist() == doors


@pytest.mark.usefixtures("small_blocks")
def test_prediction_streams_every_column_as_written(tmp_path):
    frame = loans(200)
    result = loaded(saved(tmp_path, frame))
    identifiers = [f"{number:05}" for number in range(200)]
    chunks = list(
        read_chunks(saved(tmp_path, frame.assign(id=identifiers)), result.schema, Notes())
    )
    assert max(map(len, chunks)) < 50
    assert pd.concat(chunks)["id"].tolist() == identifiers
    features = pd.concat(map(result.schema.apply, chunks), ignore_index=True)
    pd.testing.assert_frame_equal(features, result.data.features)


def test_a_model_of_one_column_keeps_separators_inside_its_cells(tmp_path):
    schema = loaded(saved(tmp_path, "x;y\n1,5;a\n2,5;b\n")).schema
    (chunk,) = read_chunks(saved(tmp_path, "x\n1,5\n3,25\n"), schema, Notes())
    assert schema.apply(chunk)["x"].tolist() == [1.5, 3.25]
