"""Finds a table's columns of dates, and rewrites them in ISO 8601, which leaves no doubt."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, time
from itertools import pairwise

from onlearn._text import option
from onlearn.io.durations import is_duration
from onlearn.io.errors import BadRow
from onlearn.protocol.dates import AmbiguousDate, DateOrder, moment_in, moment_of_number, order_shown
from onlearn.protocol.spelling import ABSENT, NO_VALUE, is_code_name, number_in

_COMPACT = re.compile(r"(19|20)\d\d[01]\d[0-3]\d", re.ASCII)
_NAMED_MONTH = re.compile(r"([^\W\d_]{3,10})\.?-(\d\d)")
_THREE_PAIRS = re.compile(r"(\d\d)[-/.](0[1-9]|1[0-2])[-/.](0[1-9]|[12]\d|3[01])\b", re.ASCII)
# Without a name that says so, fewer numbers than this may look like YYYYMMDD by chance.
_TELLING_ROWS = 5
_JUDGED = 100


def is_date(text: str, sure: bool = False) -> bool:
    try:
        return moment_in(text, sure=sure) is not None
    except ValueError as problem:
        return isinstance(problem, AmbiguousDate)


def holds_dates(name: str, cells: Sequence[str]) -> bool:
    cells = [cell for cell in cells if not _is_missing(cell)][:_JUDGED]
    if _holds_months(cells):
        return True
    # In a column of such, 31.01.30 is a date, and 1.2.30 more likely a version.
    if 2 * sum(is_date(cell, sure=len(cell) >= 8) for cell in cells) > len(cells):
        return True
    numbers = [number for cell in cells if (number := _number(cell)) is not None]
    if (
        not cells
        or len(numbers) < len(cells)
        or is_code_name(name)
        or not all(map(moment_of_number, numbers))
    ):
        return False
    is_compact = len(cells) >= _TELLING_ROWS and all(map(_COMPACT.fullmatch, cells))
    return is_compact or moment_of_number(max(numbers), name) is not None


def _holds_months(cells: Sequence[str]) -> bool:
    """Jan-30 is how a spreadsheet shows a month. In a column of days, the number would vary the more."""
    found = [match for cell in cells if (match := _NAMED_MONTH.fullmatch(cell)) and is_date(cell, sure=True)]
    months, numbers = {match[1] for match in found}, {match[2] for match in found}
    return 2 * len(found) > len(cells) and len(months) > len(numbers)


def _may_begin_with_year(cells: Sequence[str]) -> bool:
    """From one row to the next, a year seldom changes and a day often does."""
    dates = list(dict.fromkeys(match.groups() for cell in cells if (match := _THREE_PAIRS.match(cell))))
    first, last = (sum(one[part] != other[part] for one, other in pairwise(dates)) for part in (0, 2))
    return last >= 2 and last > 2 * first


def judge_order(first: Sequence[str], whole: Callable[[], Iterable[str]]) -> DateOrder | None:
    """By a column's `first` cells, or if they leave it open by the `whole` table's dates."""
    if _may_begin_with_year(first):
        raise BadRow(
            f"dates like {next(filter(_THREE_PAIRS.match, first))[:40]!r} may begin with the year; "
            f"write years with four digits, or if the year is last, {_cure()}"
        )
    shown = {order: cell for cell in reversed(first) if (order := order_shown(cell))}
    if "day-first" in shown and "month-first" in shown:
        raise BadRow(
            f"{shown['day-first'][:40]!r} has the day first and {shown['month-first'][:40]!r} the month; "
            "write all dates alike, best as 2030-01-31"
        )
    if not shown:
        return None
    for order in map(order_shown, whole()) if shown.keys() == {"open"} else shown:
        if order in ("day-first", "month-first"):
            return order
    raise BadRow(f"no date shows whether {shown['open'][:40]!r} has the day or the month first; {_cure()}")


def read_date(text: str, order: DateOrder | None) -> str | None:
    """None for a missing one."""
    if _is_missing(text):
        return None
    try:
        number = _number(text)
        moment = moment_in(text, order, sure=True) if number is None else moment_of_number(number)
    except AmbiguousDate:
        raise BadRow(f"{text[:40]!r} may have the day or the month first; {_cure()}") from None
    except ValueError as problem:
        raise BadRow(f"the cell {problem}: {text[:40]!r}") from None
    if moment is None and is_duration(text):
        raise BadRow(
            f"{text[:40]!r} is a duration, but its field has been read as dates or times of day; "
            "for durations, `fork` the model with an extractor whose `fields` make it a number"
        )
    if moment is None:
        raise BadRow(
            f"{text[:40]!r} is not a date like the others; write it as 2030-01-31, "
            f"or if it marks a missing one, pass {option('missing', repr(text[:40]))}"
        )
    is_day = isinstance(moment, datetime) and moment.time() == time() and not moment.utcoffset()
    return moment.isoformat()[:10] if is_day else moment.isoformat()


def _cure() -> str:
    return f"pass {option('dates', 'day-first')} or {option('dates', 'month-first')}"


def _is_missing(text: str) -> bool:
    return text.lower() in ABSENT or text in NO_VALUE


def _number(text: str) -> float | None:
    number = number_in(text.replace(",", ".")) if text[:1].isdigit() and text.count(".") < 2 else None
    return number if number is not None and math.isfinite(number) else None
