"""The features of a date or a time of day. Each is named after its field, as in `sold@weekday`."""

import math
from collections.abc import Iterator, Mapping
from datetime import datetime, time
from typing import Any

# The days since 1970, by which a forecast tells the time.
TREND = "@trend"
YEAR_DAYS = 365.2425
EPOCH = datetime(1970, 1, 1)
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
# 1 January 1970 was a Thursday.
FIRST_WEEKDAY = 3


def calendar_parts(name: str, moment: datetime | time) -> Iterator[tuple[str, float | str]]:
    """A date is its midnight, as it is in a DataFrame. Sines and cosines put a cycle's ends together.

    The trend is in UTC, so that it puts moments in their true order. All else goes by the local clock.
    """
    hour = moment.hour + moment.minute / 60 + moment.second / 3600
    yield f"{name}@hour", hour
    yield f"{name}@hour_sin", math.sin(math.tau * hour / 24)
    yield f"{name}@hour_cos", math.cos(math.tau * hour / 24)
    if isinstance(moment, datetime):
        days = (moment.replace(tzinfo=None) - EPOCH).total_seconds() / 86_400
        yield f"{name}{TREND}", moment.timestamp() / 86_400 if moment.tzinfo else days
        yield f"{name}@weekday", WEEKDAYS[moment.weekday()]
        yield f"{name}@day", float(moment.day)
        yield f"{name}@season_sin", math.sin(math.tau * days / YEAR_DAYS)
        yield f"{name}@season_cos", math.cos(math.tau * days / YEAR_DAYS)


def local_days(row: Mapping[str, Any], trend: str) -> float:
    """What the feature called `trend` would be by the local clock, which its weekday and hour show."""
    name, days = trend.removesuffix(TREND), float(row[trend])
    weekday, hour = row.get(f"{name}@weekday"), row.get(f"{name}@hour")
    if weekday not in WEEKDAYS or type(hour) is not float or not 0 <= hour < 24:
        return days
    day = math.floor(days)
    return day + (WEEKDAYS.index(weekday) - day - FIRST_WEEKDAY + 3) % 7 - 3 + hour / 24
