"""Cells as people write them, at the fit and later."""

import datetime
import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from evoensemble import InputError, read_table
from evoensemble.data._schema import Schema
from evoensemble.data._target import Target

NAN = np.nan


def frame(cells):
    return pd.DataFrame({"a": cells, "other": np.arange(len(cells)) % 3 + 0.5})


def read(fit, new=None):
    new = fit if new is None else new
    fit, new = (each if isinstance(each, pd.DataFrame) else frame(each) for each in (fit, new))
    return Schema.infer(fit).transform(new).values[:, :-1].squeeze(1)


def from_file(cells):
    return read_table(io.StringIO(frame(cells).assign(y="x").to_csv(index=False)))[0]


@pytest.mark.parametrize("through", [frame, from_file])
@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["12.5kg", "3kg", "300 g", "1 lb"], [12.5, 3, 0.3, 0.45359237]),
        (["1.5pts", "2pts", "-3pts"], [1.5, 2, -3]),
        (["80m2", "75.5 m²", "120m2"], [80, 75.5, 120]),
        (["1.75m", "1.8", "1.62m", "150cm"], [1.75, 1.8, 1.62, 1.5]),
        (["5'11\"", "6' 2\"", "5 ft 1 in"], [71, 74, 61]),
        (["50k", "1.2M", "900", "3.5m", "2bn"], [5e4, 1.2e6, 900, 3.5e6, 2e9]),
        (["1.5 k", "2 k", "900"], [1500, 2000, 900]),
        (["$1.2M", "-$50k", "$-3", "($4.50)", "USD 7"], [1.2e6, -5e4, -3, -4.5, 7]),
        (["1,2 Mio. €", "3,50€", "EUR 12,-", "7 €-"], [1.2e6, 3.5, 12, -7]),
        (["R$ 1.234,50", "R$ 12,00"], [1234.5, 12]),
        (["$(5.00)", "$ -", "$1.2 MILLION", "usd 5", "5 dollars"], [-5, 0, 1.2e6, 5, 5]),
        (["(5)%", "7.5%"], [-5, 7.5]),
        (["6'", "5\u201911\u201d", "5 feet 2 inches"], [72, 71, 62]),
        (["7 lb 8 oz", "6lb"], [7.5, 6]),
        (["1h30", "13h45", "P1D", "1 hour and 30 minutes"], [5400, 49500, 86400, 5400]),
        (["1y 6m", "2y"], [1.5 * 31_557_600, 2 * 31_557_600]),
        (["CHF 1'200", "CHF 15.50"], [1200, 15.5]),
        (["$12/mo", "$9.99/mo"], [12, 9.99]),
        (["%12", "%7.5"], [12, 7.5]),
        (["13:45", "09:05", "0:00", "1:45 pm", "12 AM"], [49500, 32700, 0, 49500, 0]),
        (["13:45:10", "13:45", "9.30 pm"], [49510, 49500, 77400]),
        (["1:02:03", "45:30", "59:59"], [3723, 2730, 3599]),
        (["1:23.5", "0:59"], [83.5, 59]),
        (["2 days 03:00:00", "1 day, 0:00:01", "-1 day, 23:00:00"], [183600, 86401, -3600]),
        (["1h 30m", "45m", "2h", "PT1H30M", "1d 2h"], [5400, 2700, 7200, 5400, 93600]),
        (["1.5", ".a", ".z", "2", "tbd", "n/d"], [1.5, NAN, NAN, 2, NAN, NAN]),
    ],
)
def test_a_number_with_something_attached_is_that_number(cells, numbers, through):
    assert_allclose(read(through(cells)), numbers)


def test_typed_times_and_durations_are_seconds():
    assert_array_equal(read([datetime.time(13, 45), datetime.time(0, 0, 7)]), [49500, 7])
    assert_array_equal(read(pd.to_timedelta([1, 2], "h"), ["1:30:00", "45 min"]), [5400, 2700])
    assert_array_equal(read(["5 min", "7 min"], pd.to_timedelta([1, 2], "h")), [60, 120])


@pytest.mark.parametrize(
    "cells",
    [
        ["3G", "4G", "5G"],
        ["1st", "2nd", "3rd"],
        [f"{row}{seat}" for row in range(1, 30) for seat in "ABCDEF"] * 3,
        [f"A{number}" for number in range(30)] * 3,
        ["10-20", "20-30"],
        ["yes", "no", "1"] * 2,
    ],
)
def test_codes_stay_categories(cells):
    assert Schema.infer(frame(cells)).rule("a").kind == "category"


@pytest.mark.parametrize("through", [frame, from_file])
@pytest.mark.parametrize(
    ("fit", "new", "numbers"),
    [
        (["5 kg", "7 kg"], ["300 g", "500 g"], [0.3, 0.5]),
        (["5 kg", "7 kg"], ["3", "4"], [3, 4]),
        (["12%", "7%"], ["25 bp", "50 bp"], [0.25, 0.5]),
        (["$5", "$7"], ["2k", "USD 3"], [2000, 3]),
        (["5", "7"], ["2k", "3k"], [2000, 3000]),
        (["5", "7"], ["2kg", "3kg"], [2, 3]),
        (["900k", "5.5m"], ["2.5m"], [2.5e6]),
        (["3 months", "9 months"], ["6m", "1y 6m"], [6, 18]),
        (["0", "1"], ["TRUE", "no", "Y"], [1, 0, 1]),
    ],
)
def test_later_cells_are_read_in_the_unit_of_the_fit(fit, new, numbers, through):
    assert_allclose(read(through(fit), through(new)), numbers)


@pytest.mark.parametrize("through", [frame, from_file])
@pytest.mark.parametrize(
    ("fit", "new"),
    [
        (["$5", "$7"], ["€5", "€7"]),
        (["5 kg", "7 kg"], ["5 km", "7 km"]),
        (["5 °C", "7 °C"], ["41 °F", "45 °F"]),
        (["5", "7"], ["yes", "no"]),
        (["5", "7"], ["300 g", "5 kg"]),
        (["5", "7"], ["13:45"]),
        (["5 SEK", "7 SEK"], ["5 NOK"]),
    ],
)
def test_an_unrelated_unit_is_refused(fit, new, through):
    with pytest.raises(InputError, match="column 'a'"):
        read(through(fit), through(new))


@pytest.mark.parametrize(
    ("fit", "new", "codes"),
    [
        (["02134", "10001"] * 2, ["2134", 2134, "010001"], [0, 0, 1]),
        (["01", "001", "2"] * 2, ["1", "02"], [NAN, 2]),
        (["no", "yes"], [True, 0, "Y", "FALSE"], [1, 0, 1, 0]),
        ([False, True], ["yes", "N"], [1, 0]),
        (["F", "M"], [False, "0"], [NAN, NAN]),
        (["São Paulo", "self-employed"], ["SAO PAULO", "Self_Employed"], [1, 0]),
        (["A+", "A-"], ["A"], [NAN]),
        (["Y", "yes", "yes", "N", "no", "no"], ["Y", "yes", "N", "no"], [1, 1, 0, 0]),
    ],
)
def test_one_category_in_two_spellings(fit, new, codes):
    assert_array_equal(read(fit, new), codes)


def dates(fit, new):
    schema = Schema.infer(frame(fit))
    return schema.transform(frame(new)).values[:, :-1], schema.transform(frame(fit)).values[:, :-1]


LOCAL = pd.to_datetime(["2024-01-05 09:30", "2024-07-20 23:00", "2024-11-11 01:15"])


@pytest.mark.parametrize("new", [LOCAL, LOCAL.strftime("%Y-%m-%d %H:%M")])
def test_times_without_a_zone_are_in_that_of_the_fit(new, notices):
    assert_array_equal(*dates(LOCAL.tz_localize("Europe/Berlin"), new))
    assert not notices()
    assert_array_equal(*dates(LOCAL.strftime("%Y-%m-%dT%H:%M-03:30"), new))
    assert "column 'a' has times without a zone; they are read as UTC-03:30" in notices()


def test_another_zone_is_the_same_instant(notices):
    fit = LOCAL.tz_localize("Asia/Tokyo")
    assert_array_equal(*dates(fit, fit.tz_convert("America/Lima")))
    assert not notices()


def test_a_zone_that_the_fit_lacked_keeps_the_local_clock(notices):
    assert_array_equal(*dates(LOCAL, LOCAL.tz_localize("Asia/Tokyo")))
    assert "column 'a' has a time zone, and had none at the fit" in notices()


@pytest.mark.parametrize("years", [(1940, 1955, 1999), (1995, 2005, 2024), (1925, 1968, 2006)])
def test_two_digit_years_are_near_those_of_the_fit(years):
    assert_array_equal(*dates(*([f"03/25/{y % c:02}" for y in years] for c in (10_000, 100))))


def test_two_digit_years_at_the_fit_stay_in_one_run():
    years = range(1940, 2005, 4)
    assert_array_equal(*dates(*([f"03/25/{y % c:02}" for y in years] for c in (100, 10_000))))


def test_integer_labels_match_like_names():
    X = pd.DataFrame(np.arange(60.0).reshape(20, 3) ** 2)
    for fit in (X, X[[2, 0, 1]]):
        for new in (X, X[[1, 2, 0]], X[[1, 2, 0]].rename(columns=str), X.join(X[0].rename(3))):
            for rows in (slice(1), slice(None)):
                features = Schema.infer(fit).transform(new[rows])
                assert_array_equal(features.values, fit[rows])
                assert list(map(str, features.source)) == list(map(str, fit))
    with pytest.raises(InputError, match="missing: 'x2'"):
        Schema.infer(X).transform(X.rename(columns={2: 5}))


def test_shuffled_labels_after_a_fit_on_an_array_bring_a_notice(notices):
    X = pd.DataFrame(np.arange(6.0).reshape(2, 3))
    assert_array_equal(Schema.infer(X.to_numpy()).transform(X[[2, 0, 1]]).values, X[[2, 0, 1]])
    assert "numbered out of order" in notices()


def test_dicts_and_a_row_are_tables():
    X = pd.DataFrame({"size": [1.5, 2.5], "town": ["Oslo", "Rome"]})
    schema = Schema.infer(X.to_dict("list"))
    for whole in (X.to_dict("list"), X.to_dict("series"), X.to_dict()):
        assert_array_equal(schema.transform(whole).values, [[1.5, 0], [2.5, 1]])
    for row in ({"town": "Rome", "size": 2.5}, X.iloc[1]):
        assert_array_equal(schema.transform(row).values, [[2.5, 1]])
    with pytest.raises(InputError, match="columns of X do not make a table"):
        schema.transform({"size": [1, 2], "town": ["Oslo"]})


@pytest.mark.parametrize("index", [np.arange(40) * 3 + 7, np.arange(40) % 25])
def test_a_saved_index_is_no_feature(index):
    text = frame(np.arange(40) / 7).assign(y=1).set_axis(index).to_csv()
    for X in (read_table(io.StringIO(text))[0], pd.read_csv(io.StringIO(text)).drop(columns="y")):
        assert Schema.infer(X).used_columns == ("a", "other")
    headless = read_table(io.StringIO(text.partition("\n")[2]))[0]
    assert len(Schema.infer(headless).used_columns) == 3


def test_an_own_estimator_gets_the_types_of_the_fit():
    X = pd.DataFrame(
        {
            "size": pd.Categorical([10, 2, 10], [10, 2]),
            "town": pd.Categorical(["Oslo", "Rome", None]),
            "paid": [True, False, True],
            "day": LOCAL.as_unit("us").tz_localize("Asia/Tokyo"),
        }
    )
    text = pd.read_csv(io.StringIO(X.to_csv(index=False)), dtype=str)
    pd.testing.assert_frame_equal(Schema.infer(X).transform(text).source, X)


def test_a_rule_of_format_1_reads_as_it_did():
    old = Schema(("a", "other"), True, {})
    assert_array_equal(old.transform(frame(["2 k", "3 k"])).values[:, 0], [2, 3])
    assert_array_equal(old.transform(from_file(["2 k", "3 k"])).values[:, 0], [2, 3])


def test_labels_match_their_classes_as_categories_do():
    assert Target(np.array(["No", "Yes"])).encode([1, 0, 2]).tolist() == [1, 0, -1]


def test_a_columns_decimal_mark_is_remembered():
    assert read(["3,119", "0,234"], ["1,234"]) == 1.234


def test_a_unit_after_a_fit_on_bare_numbers_brings_a_notice(notices):
    assert read([5, 7], ["300g"]) == 300
    assert "column 'a' had bare numbers at the fit, so 'g' is taken off" in notices()


def test_a_converted_number_is_exact():
    assert read(["7%", "9%"], ["700 bp", "2900 bp"]).tolist() == [7, 29]


def test_an_offset_in_whole_hours_and_a_word_for_no_date():
    fit = ["2024-01-05 09:30:00+01:00", "2024-03-09 10:00:00+01:00", None]
    assert_array_equal(*dates(fit, ["2024-01-05 09:30:00+01", "2024-03-09 11:00:00+02", "tbd"]))
