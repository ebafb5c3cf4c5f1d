"""Dates, prices and names, as people write them."""

from datetime import datetime, time, timedelta

import pytest

from onlearn.protocol.dates import AmbiguousDate, moment_in, moment_of_number
from onlearn.protocol.durations import duration_in
from onlearn.protocol.spelling import amount_in, is_code_name

DAY, MOMENT = datetime(2030, 1, 31), datetime(2030, 1, 31, 14, 5)
DAYS = (
    "2030-01-31|2030/1/31|2030.01.31|31/01/2030|1/31/2030|1/31/30|31.1.2030|31. 1. 2030|31-01-2030|31-Jan-30|"
    "31JAN2030|31 January 2030|31. Januar 2030|31 de enero de 2030|Jan 31, 2030|Thursday, January 31st, 2030|"
    "2030年1月31日|２０３０-０１-３１|2030-01-31 00:00:00|31\xa0Jan\xa02030"
)
MOMENTS = (
    "2030-01-31T14:05|2030-01-31 14:05:00.000000|20300131T1405|2030-01-31 14:05-17:00|"
    "1/31/2030 2:05 PM|Jan 31, 2030 at 2:05\u202fpm"
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *((text, DAY) for text in DAYS.split("|")),
        *((text, MOMENT) for text in MOMENTS.split("|")),
        *((text, datetime(2030, 4, 1)) for text in ("2030-04", "Apr 2030", "2030Q2", "01.04.2030")),
        ("12:30 am", time(0, 30)),
        *(
            (text, None)
            for text in ("10.15.17", "1.2.3", "2030", "555-12-3456", "12 kg 2030", "45:10", "2030-45-67")
        ),
    ],
)
def test_a_date_is_read_in_its_usual_spellings(text, expected):
    assert moment_in(text) == expected


@pytest.mark.parametrize(
    ("text", "hours"),
    [
        *((text, 0) for text in ("2030-01-31T14:05:00Z", "2030-01-31 14:05:00 UTC", "20300131T1405Z")),
        ("2030-01-31T14:05:00+09:00", 9),
        ("2030-01-31 14:05:00.000+13", 13),
        ("20300131T140500+0545", 5.75),
        ("Thu, 31 Jan 2030 14:05:00 -0330", -3.5),
        ("1/31/2030 2:05 PM EST", -5),
        ("31.01.2030 14:05 GMT+1", 1),
    ],
)
def test_a_moment_keeps_its_clock_and_its_offset(text, hours):
    moment = moment_in(text)
    assert (moment.replace(tzinfo=None), moment.utcoffset()) == (MOMENT, timedelta(hours=hours))


def test_a_short_duration_is_told_from_a_time_of_day_by_its_name():
    for name in ("Call Duration", "lap_time", "departureDelay", "time_to_close", "wait"):
        assert [duration_in(text, name) for text in ("00:03:25.5", "3:25")] == [205.5, 205]
    for name in ("time", "wait_start", "arrival_time", "score"):
        assert [duration_in(text, name) for text in ("00:03:25", "3:25", "PT3M25S")] == [None, None, 205]
    assert [duration_in("45:10", name) for name in ("time", "score", "hours")] == [2710, None, 162_600]


def test_a_date_that_could_be_two_needs_an_order_and_one_that_is_none_is_refused():
    with pytest.raises(AmbiguousDate):
        moment_in("03/04/2030")
    assert [moment_in("03/04/2030", order).month for order in ("day-first", "month-first")] == [4, 3]
    for text, order in (("2030-02-30", None), ("13/04/2030", "month-first")):
        with pytest.raises(ValueError, match="does not exist"):
            moment_in(text, order)


def test_a_number_is_a_date_only_under_a_name_that_says_so():
    for number in (20300131, 47514, 1896048000, 1896048000_000):
        assert (moment_of_number(number, "Order Date"), moment_of_number(number, "revenue")) == (DAY, None)
    assert moment_of_number(47514, "time") is moment_of_number(20301340, "date") is None


def test_a_price_or_a_share_is_a_number():
    expected = {"$23.92": 23.92, "714,66\xa0€": 714.66, "0.07%": 0.0007, "($1,234)": -1234, "-£5": -5}
    expected |= {"1.234 €": 1234, "€1,234": 1234, "$3.459": 3.459, "USD 1,234.50": 1234.5, "$ -": 0}
    expected |= dict.fromkeys(["(3)", "12", "$", "$5-$9", "$5%", "($5"])
    assert {text: amount_in(text) for text in expected} == expected


def test_names_tell_codes_from_quantities():
    assert all(map(is_code_name, ["id", "storeId", "Customer ID", "ZIP code", "invoice_no", "card.id"]))
    assert not any(map(is_code_name, ["paid", "number", "lines_of_code", "id_count", "", "page number"]))
