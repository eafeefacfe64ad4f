"""A column is read as in training, unless later rows are plainly and wholly in another style."""

import json

import numpy as np
import pandas as pd
import pytest
from tables import loaded, said, saved

from csopt import CsoptError
from csopt._base.notes import Notes
from csopt._base.states import from_state, to_state
from csopt._data.io import delimited
from csopt._data.table.bands import slice_rows
from csopt._data.table.later import read_chunks
from csopt._data.table.numeric import Style
from csopt._data.table.schema import Schema
from csopt._data.table.tags import tags_of

AMOUNTS = np.arange(150, 30_000, 250)
RATES = np.arange(5, 1000, 5) / 10
DAYS = pd.date_range("2024-01-01", periods=120, freq="3D")
HOURS = pd.date_range("2024-01-01 00:30", periods=120, freq="71h")


def stored(schema):
    return from_state(Schema, json.loads(json.dumps(to_state(schema), allow_nan=False)))


def read(training, later, notes=None):
    """The values of later cells, after training on others."""
    schema = stored(Schema.infer(pd.DataFrame({"x": training})))
    column = schema.features[0]
    feature = schema.apply(pd.DataFrame({"x": later}), notes or Notes())["x"].to_numpy()
    return feature.astype(float) + column.origin if column.origin else feature


def serial(moments):
    return ((pd.DatetimeIndex(moments) - pd.Timestamp("1899-12-30")) / pd.Timedelta("1D")).values


def written(layout, values):
    return [layout.format(value) for value in values]


def german(texts):
    return [text.translate(str.maketrans(",.", ".,")) for text in texts]


def table(sep=",", **columns):
    frame = pd.DataFrame(columns)
    return frame.assign(y=np.arange(len(frame)) % 2).to_csv(index=False, sep=sep)


def streamed(path, schema):
    chunks = read_chunks(path, schema, Notes())
    return pd.concat([schema.apply(chunk, Notes()) for chunk in chunks], ignore_index=True)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", 200)
    monkeypatch.setattr(delimited, "_ROWS_OF_A_WIDE_BLOCK", 0)


@pytest.mark.parametrize("layout", ["{:,}", "{:,.2f}"])
def test_a_slip_is_named_and_changes_no_other_number(layout):
    notes, later = Notes(), [*written("{:,}", AMOUNTS[10:]), "12,50"]
    assert read(written(layout, AMOUNTS), later, notes).tolist() == [*AMOUNTS[10:], 12.5]
    assert "'12,50' (data row 111)" in said(notes, "warning")


def test_a_slip_is_named_and_changes_no_other_date():
    notes, training = Notes(), DAYS.strftime("%m/%d/%Y")
    values = read(training, ["01/12/2024", "02/21/2024", "13/01/2024"], notes)
    np.testing.assert_array_equal(values, serial(["2024-01-12", "2024-02-21", "2024-01-13"]))
    assert "'13/01/2024' (data row 3)" in said(notes, "warning")
    with pytest.raises(CsoptError, match=r"'01/12/2024'.*dataset\.day_first"):
        read(training, ["01/12/2024", "13/01/2024"])


@pytest.mark.parametrize("layout", ["%d/%m/%Y", "%d.%m.%y", "%a %d-%m-%Y", "%Y%m%d"])
def test_dates_wholly_in_another_order_are_the_same_days(layout):
    values = read(DAYS.strftime("%m/%d/%Y"), DAYS.strftime(layout))
    np.testing.assert_array_equal(values, serial(DAYS))


def test_a_lone_date_with_points_has_the_day_first():
    assert read(DAYS.strftime("%m/%d/%Y"), ["01.02.2024"]) == serial(["2024-02-01"])


def test_training_settles_the_century_of_later_short_years():
    births = pd.date_range("1940-01-15", "2005-01-15", periods=99).strftime("%d %b %Y")
    for others in ([], ["15 Jan 68", "15 Jan 99"]):
        assert read(births, ["15 Jan 50", *others])[0] == serial(["1950-01-15"])


@pytest.mark.parametrize("layout", ["{}", "{:,}", "{:,.2f}"])
@pytest.mark.parametrize("n_rows", [5, 120])
def test_the_same_table_in_another_locale_has_the_same_values(tmp_path, layout, n_rows):
    schema = loaded(saved(tmp_path, table(sum=written(layout, AMOUNTS)))).schema
    cells = german(written(layout.replace("{}", "{:,}"), AMOUNTS[-n_rows:]))
    features = streamed(saved(tmp_path, table(";", sum=cells)), stored(schema))
    assert features["sum"].tolist() == AMOUNTS[-n_rows:].tolist()


def test_a_mean_among_whole_numbers_keeps_its_decimals():
    assert read(AMOUNTS, ["12.345", "40"]).tolist() == pytest.approx([12.345, 40])


def test_whole_amounts_between_semicolons_have_thousands(tmp_path):
    path = saved(tmp_path, table(";", x=range(120), sum=german(written("{:,}", AMOUNTS))))
    result = loaded(path, positive=1, costs={"fn": "sum", "fp": 1})
    assert result.data.costs.max(axis=(1, 2)).tolist() == AMOUNTS.tolist()
    one_row = pd.DataFrame({"sum": ["12.500"]})
    assert stored(result.schema).numbers(one_row, "sum").tolist() == [12_500]


def test_another_columns_decimals_leave_the_thousands_alone(tmp_path):
    path = saved(tmp_path, table(";", rate=RATES[:120], sum=german(written("{:,}", AMOUNTS))))
    assert loaded(path).data.features["sum"].tolist() == AMOUNTS.tolist()


def test_a_code_among_three_decimals_makes_no_thousands():
    cells = [*written("{:.3f}", 1 + AMOUNTS / 1000), *["998", "999"] * 9]
    assert read(cells, ["1.150"]).tolist() == pytest.approx([1.15])


def test_a_dropped_column_has_no_say_in_training(tmp_path):
    path = saved(tmp_path, table(sum=written("{:,}", AMOUNTS[10:]), junk="0,5"))
    assert loaded(path, drop="junk").data.features["sum"].tolist() == AMOUNTS[10:].tolist()


@pytest.mark.usefixtures("small_blocks")
def test_every_chunk_follows_an_order_that_shows_far_down(tmp_path):
    schema = loaded(saved(tmp_path, table(day=DAYS.strftime("%m/%d/%Y")))).schema
    days = pd.date_range("2024-03-01", "2024-03-31").repeat(10)
    features = streamed(saved(tmp_path, table(day=days.strftime("%d/%m/%Y"))), schema)
    np.testing.assert_array_equal(features["day"], serial(days))


@pytest.mark.parametrize("later", [RATES, written("{}", RATES), RATES / 100, RATES[100:101]])
def test_percentages_need_not_keep_their_sign(later):
    expected = RATES if len(later) > 1 else later
    np.testing.assert_allclose(read(written("{}%", RATES), later), expected / 100, rtol=1e-6)


def test_a_lone_number_that_could_be_a_fraction_is_refused():
    with pytest.raises(CsoptError, match=r"'0\.7' could be a percentage or a fraction"):
        read(written("{}%", RATES), [0.7])


@pytest.mark.parametrize(("divisor", "shown"), [(1, 1), (100, 1), (100, 100)])
def test_percentages_may_gain_a_sign(divisor, shown):
    values = read(RATES / divisor, written("{:g}%", RATES / shown))
    np.testing.assert_allclose(values, RATES / divisor, rtol=1e-6)


def test_ratios_above_one_may_come_as_percentages():
    assert read([1.5, 2.5, 3.0], ["150%", "250%", "300%"]).tolist() == [1.5, 2.5, 3]


def test_slices_of_whole_numbers_are_spelled_as_such():
    assert list(slice_rows(pd.Series([1.0, 2.0, 2.5]), Style())) == ["1", "2", "2.5"]


@pytest.mark.parametrize("zone", ["Asia/Kolkata", "America/New_York", "UTC"])
@pytest.mark.parametrize("form", [lambda times: times, lambda times: times.astype(str)])
def test_times_keep_their_hour_without_their_zone_or_in_another(zone, form):
    times = HOURS.tz_localize(zone)
    for later in (times, HOURS, times.tz_convert("UTC"), times.tz_convert("Asia/Tokyo")):
        np.testing.assert_allclose(read(form(times), form(later)), serial(HOURS), atol=3e-3)


def test_times_of_many_places_keep_their_clocks_and_order_by_their_instants(tmp_path):
    offsets = np.resize([-8, 0, 9], len(HOURS))
    cells = [f"{at:%Y-%m-%dT%H:%M}{hours:+03}:00" for at, hours in zip(HOURS, offsets, strict=True)]
    data = loaded(saved(tmp_path, table(paid=cells)), time="paid").data
    np.testing.assert_allclose(data.features["paid"], serial(HOURS), atol=3e-3)
    np.testing.assert_allclose(data.times, serial(HOURS) - offsets / 24, atol=1e-8)


@pytest.mark.parametrize(
    "text",
    [
        "2022/07/09 3:41:27 PM GMT+2",
        "Sat, 09 Jul 2022 15:41:27 +0200",
        "Sat Jul  9 13:41:27 UTC 2022",
        "Sat Jul 09 2022 15:41:27 GMT+0200 (Central European Summer Time)",
        "Saturday, July 9th, 2022 at 3:41:27 p.m.",
        "9th of July 2022 15.41.27",
        "09JUL2022:15:41:27",
        "09/Jul/2022:19:11:27 +0530",
        "2022-07-09 09:41:27 EDT",
        "2022-07-09 15:41:27,000",
        "2022-07-09T15:41:27.000000001+02:00[Europe/Berlin]",
        "2022-07-09 14:41:27+01",
        "20220709T134127Z",
        "2022年7月9日 15:41:27",
        "9. Juli 2022, 15:41:27",
        "9 de julio de 2022 15:41:27",
        "Sa, 9. 7. 2022 15:41:27",
        "3:41:27 PM, July 9, 2022",
        "2022:07:09 15:41:27",
    ],
)
def test_everyday_spellings_are_one_moment(text):
    schema = Schema.infer(pd.DataFrame({"x": ["2022-07-01T00:00:00+02:00"]}))
    (instant,) = schema.numbers(pd.DataFrame({"x": [text]}), "x")
    assert instant == pytest.approx(serial(["2022-07-09 13:41:27"])[0], abs=1e-8)
    assert Schema.infer(pd.DataFrame({"x": [text]})).features[0].dates


def test_a_quarter_is_its_first_day():
    values = read(["2022Q3", "2023Q1"], ["2022-Q3", "Q1 2023"])
    np.testing.assert_array_equal(values, serial(["2022-07-01", "2023-01-01"]))


def test_words_stay_apart_and_a_new_bound_is_its_number():
    training = [*map(str, range(200)), *["<5", "V57"] * 5]
    values = read(training, ["<5", "v57 ", "E885", "", ">200", "7"])
    assert tags_of(values).tolist() == [1, 2, 0, 0, 0, 0]
    np.testing.assert_array_equal(values, [np.nan] * 4 + [200, 7])


def test_a_bound_is_no_cost():
    schema = Schema.infer(pd.DataFrame({"x": AMOUNTS}))
    with pytest.raises(CsoptError, match="data row 2 has '>200'"):
        schema.numbers(pd.DataFrame({"x": ["5", ">200"]}), "x")


def test_numbers_that_are_codes_stay_apart_and_amounts_stay_numbers(tmp_path):
    tenths = np.resize(np.arange(2501, 2510) / 10, 180)
    codes = [*written("{}", tenths[:170]), *["250.10"] * 10]
    amounts = [*written("{}", tenths[:90]), *written("{:.2f}", tenths[90:])]
    features = loaded(saved(tmp_path, table(code=codes, amount=amounts))).data.features
    assert features["code"].tolist() == codes
    np.testing.assert_allclose(features["amount"], tenths)


@pytest.mark.parametrize(
    "layout",
    ["%Y%m%d", "%y/%m/%d", "%y-%m-%d", "%Y_%m_%d", "%G-W%V-%u", "%Y%m%d%H%M%S", "%d/%m/%Y à %H:%M"],
)
def test_compact_and_year_first_dates_are_dates(layout):
    moments = HOURS if "%H" in layout else DAYS
    texts = list(moments.strftime(layout))
    np.testing.assert_allclose(read(texts, texts[:3]), serial(moments[:3]), atol=0.005, rtol=0)


def test_whole_numbers_that_spell_dates_are_dates():
    numbers = DAYS.strftime("%Y%m%d").astype(int)
    assert read(numbers, [20240131]) == read(numbers, ["2024-01-31"]) == 45322
    assert read(numbers + 50, [20240181]) == 20240181


@pytest.mark.parametrize("text", ["5 Mrz 2024", "5 mrt 2024", "5 marzo 2024", "5 de março de 2024"])
def test_months_have_names_in_other_languages(text):
    assert read(list(DAYS.strftime("%d %b %Y")), [text]) == serial(["2024-03-05"])


def test_a_time_of_day_is_a_part_of_the_day():
    assert read(list(HOURS.strftime("%H:%M")), ["18:00", "6:00 PM", "12:00 am"]).tolist() == [
        *(0.75, 0.75, 0)
    ]


def test_a_few_cells_in_another_unit_leave_the_rest_numbers():
    assert read([*written("{} months", range(2, 40)), "1 month"], ["1 month", "99 months"])[1] == 99
    notes = Notes()
    assert read([*written("{} kg", range(40)), "500 g"], ["77 kg", "1 kg", "9 g"], notes)[0] == 77
    assert "'9 g' (data row 3)" in said(notes, "warning")


def test_a_cell_in_another_currency_is_named():
    notes = Notes()
    read(written("${:,}", AMOUNTS), ["USD 5,000", "€7,000"], notes)
    assert "1 cell in 'x', such as '€7,000' (data row 2)" in said(notes, "warning")


@pytest.mark.parametrize(
    "codes", [[411111111, 411111112, 511111111], [f"1234567890123456789{at}" for at in range(3)]]
)
def test_long_codes_stay_apart(codes):
    frame = pd.DataFrame({"x": codes * 20})
    assert Schema.infer(frame).apply(frame)["x"].nunique() == 3
