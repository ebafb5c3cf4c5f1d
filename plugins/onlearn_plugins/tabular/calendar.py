"""The features of a date or a time of day. Each is named after its field, as in `sold@weekday`."""

import math
from collections.abc import Iterator
from datetime import datetime, time

# The days since 1970, by which a forecast tells the time.
TREND = "@trend"
YEAR_DAYS = 365.2425
EPOCH = datetime(1970, 1, 1)
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


def calendar_parts(name: str, moment: datetime | time) -> Iterator[tuple[str, float | str]]:
    """A date is its midnight, as it is in a DataFrame. Sines and cosines put a cycle's ends together."""
    hour = moment.hour + moment.minute / 60 + moment.second / 3600
    yield f"{name}@hour", hour
    yield f"{name}@hour_sin", math.sin(math.tau * hour / 24)
    yield f"{name}@hour_cos", math.cos(math.tau * hour / 24)
    if isinstance(moment, datetime):
        days = (moment - EPOCH).total_seconds() / 86_400
        yield f"{name}{TREND}", days
        yield f"{name}@weekday", WEEKDAYS[moment.weekday()]
        yield f"{name}@day", float(moment.day)
        yield f"{name}@season_sin", math.sin(math.tau * days / YEAR_DAYS)
        yield f"{name}@season_cos", math.cos(math.tau * days / YEAR_DAYS)
