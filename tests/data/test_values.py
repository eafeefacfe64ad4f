"""Numbers, dates and words as single cells."""

from datetime import date, datetime

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from csopt._data.io.cells import unique_names, value_key
from csopt._data.io.dates import days, looks_like_date, parse_dates
from csopt._data.io.numerals import parse_number, plain_numbers


@given(
    cents=st.integers(0, 10**13),
    marks=st.sampled_from([",.", ".,", " ,", "\u202f,", "'.", " ."]),
    dress=st.sampled_from(["{}", "${}", "{} €", "CHF {}", " £ {} "]),
    minus=st.sampled_from(["{}", "-{}", "−{}", "({})", "{}-"]),
)
def test_an_amount_reads_the_same_however_it_is_dressed(cents, marks, dress, minus):
    digits = f"{cents // 100:,}.{cents % 100:02}".translate(str.maketrans(",.", marks))
    number = parse_number(minus.format(dress.format(digits)))
    expected = cents / 100 * (1 if minus == "{}" else -1)
    assert number.value(".") == number.value(",") == expected


@given(st.floats(allow_nan=False), st.sampled_from(".,"))
def test_the_fast_and_the_slow_parser_agree_with_python(value, decimal):
    text = repr(value).replace(".", decimal)
    assert parse_number(text).value(decimal) == value
    assert plain_numbers(pa.array([text]), decimal).tolist() == [value]


@pytest.mark.parametrize(
    "text", ["A11", "5more", "1-2", "1,23,4", "1.2.3", "12:30", "--1", "(1", "1_000", "0x1f", "$"]
)
def test_codes_are_not_numbers(text):
    assert parse_number(text) is None


def test_only_a_lone_group_of_three_is_ambiguous():
    assert parse_number("1,234")[:2] == (1234, 1.234)
    assert not any(parse_number(text).ambiguous for text in ("0,234", "1,2345", "1234,567", "12"))
    assert parse_number("12,34,567").value(None) == 1234567


@given(
    st.datetimes(datetime(1970, 1, 1), datetime(2060, 1, 1)),
    st.sampled_from(
        ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%d.%m.%y", "%m/%d/%Y", "%d-%b-%Y", "%B %d, %Y"]
    ),
    st.sampled_from([" %H:%M", " %I:%M %p", " %H:%M:00+00:00"]),
)
def test_a_moment_reads_the_same_in_every_layout(moment, day_form, clock_form):
    text = moment.strftime(day_form + clock_form)
    expected = (moment.date() - date(1899, 12, 30)).days + (moment.hour + moment.minute / 60) / 24
    assert looks_like_date(text)
    assert days(parse_dates([text], day_form.startswith("%d")).clocks)[0] == pytest.approx(
        expected, abs=1e-8
    )


@pytest.mark.parametrize(
    "text",
    ["1.2.10", "March", "March 15", "Market 2024", "DEC1042", "A1", "3-4", "12:30", "Jul 09 15:41"],
)
def test_codes_and_parts_of_dates_are_not_dates(text):
    assert not looks_like_date(text)


@given(st.integers(-(10**30), 10**30), st.integers(-(10**30), 10**30))
def test_whole_numbers_share_a_key_only_if_they_are_equal(one, other):
    assert value_key(f" {one}.0") == value_key(f"{one:+}") == str(one)
    assert (value_key(str(one)) == value_key(str(other))) == (one == other)


@given(st.lists(st.sampled_from(["a", "b", "a.1", "a.2"])))
def test_repeated_names_become_unique_and_the_first_keeps_its_own(names):
    unique = unique_names(names)
    assert len(set(unique)) == len(names)
    assert all(unique[names.index(name)] == name for name in names)
