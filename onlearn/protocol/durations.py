"""How people write lengths of time. They become seconds, as those of a workbook or a DataFrame do."""

import re

from onlearn.protocol.spelling import words_of_name

# Python and pandas write the days before the hours.
_CLOCK = re.compile(
    r"(?:(?P<days>-?\d{1,9}) days?,? \+?|(?P<minus>-))?"
    r"(?:(?P<hours>\d{1,9}):(?=[0-5]\d:))?(?P<minutes>\d{1,9}):(?P<seconds>[0-5]\d(?:[.,]\d{1,9})?)",
    re.ASCII,
)
_ISO = re.compile(
    r"(?P<minus>-)?P(?:(?P<days>\d{1,9})D)?T(?=\d)(?:(?P<hours>\d{1,9})H)?(?:(?P<minutes>\d{1,9})M)?"
    r"(?:(?P<seconds>\d{1,9}(?:[.,]\d{1,9})?)S)?",
    re.ASCII,
)
_DAY = 86_400
_HOUR_WORDS = frozenset({"hours", "hrs", "stunden", "heures", "horas", "overtime"})
_LENGTH_WORDS = _HOUR_WORDS | frozenset(
    """
    duration dur dauer durée duree duración duracion length elapsed spent taken took wait waiting waited
    delay latency lag pace runtime uptime downtime playtime minutes mins total average avg
    """.split()  # noqa: SIM905
)
# These make a length only of the word "time".
_ACTIVITIES = frozenset(
    """
    lap split race chip net talk hold handle handling queue idle response travel ride moving cycle lead
    processing execution cpu dwell watch prep cook cooking resolution
    """.split()  # noqa: SIM905
)
_CLOCK_WORDS = frozenset(
    """
    at start started starts begin end ended ends from until since timestamp clock uhrzeit local utc
    arrival arrived departure departed open opens opened close closes closed created updated scheduled
    """.split()  # noqa: SIM905
)


def names_time_of_day(name: str) -> bool:
    words = words_of_name(name)
    return not names_duration(name) and (words[-2:] == ("of", "day") or not _CLOCK_WORDS.isdisjoint(words))


def names_duration(name: str) -> bool:
    """As wait, lap_time and departure_delay do, unlike time and wait_start."""
    words = words_of_name(name)
    if words[:2] in (("time", "to"), ("time", "on")):
        return True
    for word in reversed(words):
        if word in _LENGTH_WORDS or word in _CLOCK_WORDS:
            return word in _LENGTH_WORDS
    return "time" in words and not _ACTIVITIES.isdisjoint(words)


def duration_in(text: str, name: str = "", sure: bool = False) -> float | None:
    """The seconds in a field of this `name`. None for other text.

    Unless the name says that it is a duration, or the caller is `sure`, what may be a time of day is none.
    Nor is 45:10, which may be a score.
    """
    if not (match := _CLOCK.fullmatch(text) or _ISO.fullmatch(text)):
        return None
    days, hours, minutes = (int(match[part] or 0) for part in ("days", "hours", "minutes"))
    seconds = ((days * 24 + hours) * 60 + minutes) * 60 + float((match["seconds"] or "0").replace(",", "."))
    if match.re is _CLOCK and not match["hours"]:
        is_long_time = minutes > 24 and "time" in words_of_name(name)
        if match["days"] or not (sure or is_long_time or names_duration(name)):
            return None
        seconds *= 1 if _HOUR_WORDS.isdisjoint(words_of_name(name)) else 60
    # Some timetables end the day at 24:00:00.
    elif match.re is _CLOCK and not (match["days"] or match["minus"] or seconds > _DAY):
        return seconds if sure or names_duration(name) else None
    return -seconds if match["minus"] else seconds
