"""Lengths of time such as 25:10:00. They become seconds, as those of a workbook or a DataFrame do."""

import re
from collections.abc import Sequence

from onlearn._text import option
from onlearn.io.errors import BadRow
from onlearn.protocol.spelling import ABSENT, NO_VALUE

# Python and pandas write the days before the hours.
_DURATION = re.compile(
    r"(?:(?P<days>-?\d{1,9}) days?,? \+?|(?P<minus>-))?"
    r"(?P<hours>\d{1,9}):(?P<minutes>[0-5]\d):(?P<seconds>[0-5]\d(?:[.,]\d{1,9})?)",
    re.ASCII,
)


def is_duration(text: str) -> bool:
    """Whether it is one that cannot be a time of day. Some timetables end the day at 24:00:00."""
    match = _DURATION.fullmatch(text)
    return bool(match and (match["days"] or match["minus"] or _seconds(match) > 86_400))


def holds_durations(cells: Sequence[str], are_quantities: bool) -> bool:
    """Unless they are known to be quantities, one of them has to show that they are no times of day."""
    cells = [cell for cell in cells if not _is_missing(cell)]
    found = list(filter(_DURATION.fullmatch, cells))
    return 2 * len(found) > len(cells) and (are_quantities or any(map(is_duration, found)))


def read_duration(text: str) -> float | None:
    """None for a missing one."""
    if _is_missing(text):
        return None
    if not (match := _DURATION.fullmatch(text)):
        raise BadRow(
            f"{text[:40]!r} is not a duration like the others; write it as 25:10:00, "
            f"or if it marks a missing one, pass {option('missing', repr(text[:40]))}"
        )
    return _seconds(match)


def _seconds(match: re.Match[str]) -> float:
    minutes = (int(match["days"] or 0) * 24 + int(match["hours"])) * 60 + int(match["minutes"])
    seconds = minutes * 60 + float(match["seconds"].replace(",", "."))
    return -seconds if match["minus"] else seconds


def _is_missing(text: str) -> bool:
    return text.lower() in ABSENT or text in NO_VALUE
