"""Tells a table's columns of durations from those of times of day."""

from collections.abc import Callable, Iterable, Sequence

from onlearn._text import option
from onlearn.io.errors import BadRow
from onlearn.protocol.durations import duration_in, names_time_of_day
from onlearn.protocol.spelling import ABSENT, NO_VALUE

# In seconds. Few things happen mostly before this time of day, and few last longer.
_DAWN = 6 * 3600


def is_duration(text: str, name: str = "") -> bool:
    """Whether it is one that cannot be a time of day."""
    return duration_in(text, name) is not None


def holds_durations(
    name: str, first: Sequence[str], whole: Callable[[], Iterable[str]], are_quantities: bool, is_pipe: bool
) -> bool:
    """By a column's name and `first` cells, or if they leave it open by the `whole` of it."""
    first = [cell for cell in first if not _is_missing(cell)]
    found = [seconds for cell in first if (seconds := duration_in(cell, name, sure=True)) is not None]
    if 2 * len(found) <= len(first):
        return False
    if are_quantities or any(is_duration(cell, name) for cell in first):
        return True
    if names_time_of_day(name):
        return False
    times = [cell for cell in first if cell.count(":") == 2]
    early = 0
    for cell in whole():
        if is_duration(cell, name):
            return True
        if (seconds := duration_in(cell, name, sure=True)) is not None:
            early += 1 if seconds < _DAWN else -1
    # A live log may well begin at night.
    if times and early > 0 and not (is_pipe and found == sorted(found)):
        raise BadRow(
            f"cells like {times[0][:40]!r} may be durations or times of day; put `duration` or `clock` in "
            "the column's name, or declare it a `number` or a `date` in the extractor's `fields`"
        )
    return False


def read_duration(text: str, name: str) -> float | None:
    """None for a missing one."""
    if (seconds := duration_in(text, name, sure=True)) is None and not _is_missing(text):
        raise BadRow(
            f"{text[:40]!r} is not a duration like the others; write it as 25:10:00, "
            f"or if it marks a missing one, pass {option('missing', repr(text[:40]))}"
        )
    return seconds


def _is_missing(text: str) -> bool:
    return text.lower() in ABSENT or text in NO_VALUE
