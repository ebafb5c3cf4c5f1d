"""How people write dates and times. Files and requests are read by the same rules.

A moment has the time on the clock where it was written, which people's habits follow, and its UTC offset.
"""

import re
from contextlib import suppress
from datetime import datetime, time, timedelta, timezone
from typing import Literal

from onlearn.protocol.spelling import narrow, words_of_name

# How to read a date such as 03/04/2030.
DateOrder = Literal["day-first", "month-first"]

_LONGEST = 64
_YEAR = r"(?P<year>1[6-9]\d\d|2[0-2]\d\d)"
_ANY_YEAR = r"(?P<year>1[6-9]\d\d|2[0-2]\d\d|\d\d)"
_CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d{1,9})?)?(?: ?(?P<half>[ap])\.?m\.?)?"
    r" ?(?P<zone>z|utc|[a-z]{1,3}t)? ?"
    r"(?:(?P<shift>[-+](?:\d\d|(?<=[ct][-+])\d))(?::?(?P<shift_minutes>\d\d))?)?"
)
_NAME, _DAY = r"(?P<name>[^\W\d_]{3,10})\.?", r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}\.?,? )?"
_SPELLINGS = [
    re.compile(rf"{_WEEKDAY}{day}(?:(?:t|,? (?:at )?|:){_CLOCK})?")
    for day in (
        rf"{_YEAR}(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        rf"(?P<first>\d\d?)(?P<mark>[-/.]) ?(?P<other>\d\d?)(?P=mark) ?{_ANY_YEAR}",
        rf"{_DAY}(?:[-/ ]| of | de )?{_NAME}(?:[-/ ]|, | de )?{_ANY_YEAR}",
        rf"{_NAME}[-/ ]{_DAY}(?:[-/ ]|, ?){_ANY_YEAR}",
        rf"{_YEAR}[-/ ]{_NAME}[-/ ](?P<day>\d\d?)",
        rf"{_YEAR}[年년] ?(?P<month>\d\d?)[月월] ?(?P<day>\d\d?)[日일]",
    )
] + [
    re.compile(spelling)
    for spelling in (
        rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d)t(?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d)?"
        r"(?P<zone>z)?(?:(?P<shift>[-+]\d\d)(?P<shift_minutes>\d\d)?)?",
        rf"{_YEAR}[-/](?P<month>0[1-9]|1[0-2])",
        rf"(?P<month>0?[1-9]|1[0-2])/{_YEAR}",
        rf"{_NAME}[- ]{_YEAR}",
        rf"{_NAME}-(?P<year>\d\d)",
        rf"{_YEAR}[- ]?q(?P<quarter>[1-4])",
        rf"q(?P<quarter>[1-4])[- ]{_YEAR}",
        _CLOCK,
    )
]
_ISO = re.compile(r"20\d\d-\d\d-\d\d(?:[T ]\d\d:\d\d:\d\d(?:Z|[-+]0\d:[03]0)?)?", re.ASCII).fullmatch
# Spares most codes and sentences the trial of every spelling.
_MAY_BE_DATE = re.compile(r"(?=.*\d\d)\s*(\d|[Qq]\d|[^\W\d_]{3})").match
# In English, German, French and Spanish.
_MONTHS = {
    name: number
    for number, names in enumerate(
        (
            "january jan januar janvier janv enero ene",
            "february feb februar février févr febrero",
            "march mar märz mär mrz mars marzo",
            "april apr avril avr abril abr",
            "may mai mayo",
            "june jun juni juin junio",
            "july jul juli juillet juil julio",
            "august aug août agosto ago",
            "september sep sept septembre septiembre",
            "october oct oktober okt octobre octubre",
            "november nov novembre noviembre",
            "december dec dezember dez décembre déc diciembre dic",
        ),
        1,
    )
    for name in names.split()
}
# In hours: the zones that mail may name (RFC 5322), and others whose names have one meaning.
_ZONES = {
    **{"z": 0, "ut": 0, "utc": 0, "gmt": 0, "est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6},
    **{"pst": -8, "pdt": -7, "wet": 0, "west": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9},
    **{"kst": 9, "hkt": 8, "sgt": 8, "awst": 8, "acst": 9.5, "acdt": 10.5, "aest": 10, "aedt": 11},
    **{"nzst": 12, "nzdt": 13, "akst": -9, "akdt": -8, "hst": -10, "sast": 2, "brt": -3},
}
# As in POSIX.
_FIRST_SHORT_YEAR = 69
_DATE_WORDS = frozenset({"date", "datum", "fecha", "datetime", "timestamp", "dob"})
_TIME_WORDS = _DATE_WORDS | {"day", "time", "ds", "dt", "ts", "at", "on", "created", "updated", "when"}
_SPAN_WORDS = frozenset({"valid", "effective", "active"})
_UNIX_EPOCH, _SPREADSHEET_EPOCH = datetime(1970, 1, 1), datetime(1899, 12, 30)


class AmbiguousDate(ValueError):
    """Its day and month could be either way round."""


def moment_in(text: str, order: DateOrder | None = None, sure: bool = False) -> datetime | time | None:
    """None for other text. The message of a `ValueError` goes on from the name of what holds the text.

    Unless `sure` that it is a date, 10.11.12 and 10-11-12 are taken for codes, and so is Jan-30.
    """
    if _ISO(text):
        with suppress(ValueError):
            return datetime.fromisoformat(text)
    if (parts := _parts(text)) is None:
        return None
    if "first" in parts and len(parts["year"]) == 2 and parts["mark"] != "/" and not sure:
        return None
    if "name" in parts and "day" not in parts and len(parts["year"]) == 2 and not sure:
        return None
    hour, minute, second = (int(parts.get(name, 0)) for name in ("hour", "minute", "second"))
    if "half" in parts:
        hour = hour % 12 + 12 * (parts["half"] == "p")
    if "year" not in parts:
        return time(hour, minute, second) if hour < 24 and max(minute, second) < 60 else None
    year, (month, day) = int(parts["year"]), _month_and_day(parts, order)
    if year < 100:
        year += 1900 if year >= _FIRST_SHORT_YEAR else 2000
    if not (sure or order) and not (1 <= month <= 12 and 1 <= day <= 31):
        return None
    try:
        return datetime(year, month, day, hour, minute, min(second, 59), tzinfo=_zone(parts))
    except ValueError:
        raise ValueError(
            f"holds a date that does not exist{f' when read {order}' if order and 'first' in parts else ''}"
        ) from None


def order_shown(text: str) -> DateOrder | Literal["open"] | None:
    """What a date shows of the order of day and month: "open" if it needs one, and None if not."""
    if "first" not in (parts := _parts(text) or {}):
        return None
    first, other = int(parts["first"]), int(parts["other"])
    if (first > 12) != (other > 12):
        return "day-first" if first > 12 else "month-first"
    return "open" if first != other and parts["mark"] != "." else None


def moment_of_number(number: float, name: str | None = None) -> datetime | None:
    """Of YYYYMMDD, a spreadsheet's count of days or a Unix time, if a field of this `name` would hold one.

    Without a name, the number is known to be a date.
    """
    words = _DATE_WORDS if name is None else words_of_name(name)
    if _TIME_WORDS.isdisjoint(words) or (name is not None and _is_running_sum(words_of_name(name))):
        return None
    if 19_000_101 <= number <= 21_991_231 and number == int(number):
        with suppress(ValueError):
            return datetime(int(number) // 10_000, int(number) // 100 % 100, int(number) % 100)
    elif (1 if name is None else 30_000) <= number <= 80_000 and not _DATE_WORDS.isdisjoint(words):
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
    for per_second in (1, 1000):
        if 9e8 <= number / per_second <= 4e9:
            return _UNIX_EPOCH + timedelta(seconds=int(number / per_second))
    return None


def _is_running_sum(words: tuple[str, ...]) -> bool:
    """As in revenue_to_date or Year to date sales, unlike to_date and valid_to_date."""
    return "to" in words and any(
        words[place + 1 : place + 3] == ("to", "date") and word not in _SPAN_WORDS
        for place, word in enumerate(words)
    )


def _parts(text: str) -> dict[str, str] | None:
    if len(text) > _LONGEST or not _MAY_BE_DATE(text):
        return None
    text = " ".join(narrow(text).lower().split())
    for spelling in _SPELLINGS:
        if match := spelling.fullmatch(text):
            parts = {name: part for name, part in match.groupdict().items() if part}
            return parts if parts.get("name", "may") in _MONTHS else None
    return None


def _zone(parts: dict[str, str]) -> timezone | None:
    hours = _ZONES.get(parts.get("zone", ""))
    if shift := parts.get("shift"):
        hours = (int(shift[1:]) + int(parts.get("shift_minutes", 0)) / 60) * (-1 if shift[0] == "-" else 1)
    # What follows 09:00 in 09:00-17:00 is no offset.
    return timezone(timedelta(hours=hours)) if hours is not None and -12 <= hours <= 14 else None


def _month_and_day(parts: dict[str, str], order: DateOrder | None) -> tuple[int, int]:
    if "quarter" in parts:
        return 3 * int(parts["quarter"]) - 2, 1
    if "first" not in parts:
        return _MONTHS[parts["name"]] if "name" in parts else int(parts["month"]), int(parts.get("day", 1))
    first, other = int(parts["first"]), int(parts["other"])
    # Those who write dates with points put the day first.
    if order is None and first != other and max(first, other) <= 12 and parts["mark"] != ".":
        raise AmbiguousDate("holds a date whose day and month could be either way round")
    month_first = order == "month-first" if order else other > 12
    return (first, other) if month_first else (other, first)
