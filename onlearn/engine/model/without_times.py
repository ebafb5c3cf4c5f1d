"""Takes dates and times out of an anomaly model's samples. In a stream, every one would be odd."""

import re

from onlearn.engine.model.fields import HOUR, Row
from onlearn.sdk import Records, Samples

_DAY = r"(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? "
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
# As ISO 8601, web servers, syslog and glog write them.
_DATE = "|".join(
    (
        r"\d{4}[-/]\d\d[-/]\d\d",
        r"\d\d[-/.]\d\d[-/.]\d{4}",
        rf"(?:{_DAY})?\d\d?[-/ ]{_MONTH}[-/ ]\d{{4}}",
        rf"(?:{_DAY})?{_MONTH}  ?\d\d?(?:,? \d{{4}})?",
        r"(?<=[IWEF])\d{4}",
    )
)
_MOMENT = re.compile(
    rf"(?<!\d)(?:(?:{_DATE})[T :_])?\d\d?:\d\d:\d\d(?:[.,]\d{{1,9}})?(?:Z| ?[-+]\d\d:?\d\d)?", re.ASCII
)


def texts_without_times(xs: Samples) -> Samples:
    return [_MOMENT.sub(" ", x) if type(x) is str else x for x in xs] if isinstance(xs, list) else xs


def records_without_dates(records: Records) -> Records:
    return Records(list(map(_without_dates, records.rows)))


def _without_dates(row: Row) -> Row:
    dates = {name.removesuffix(HOUR) for name in row if name.endswith(HOUR)}
    return (
        {name: value for name, value in row.items() if name.rpartition("@")[0] not in dates} if dates else row
    )
