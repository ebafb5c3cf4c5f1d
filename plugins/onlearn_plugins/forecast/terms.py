"""Lays records out for the filters: the date that tells the time, and a term for each of the first fields."""

import math
from functools import lru_cache
from hashlib import blake2b
from typing import Any

import numpy as np

from onlearn.sdk import BadState, Floats, Integers, Records, State, read_array
from onlearn_plugins.forecast.filters import FIELDS, TERMS
from onlearn_plugins.forecast.series import DAYS, FIRST_FIELD, LESSON, LOCAL
from onlearn_plugins.tabular.calendar import TREND, local_days

_ROOM = TERMS - FIELDS
# So that a field of ids leaves room for others.
_MOST_OF_A_FIELD = 16
# In deviations: how far out a number is believed.
_FURTHEST = 8.0
_LARGEST, _LAST_DAY = 1e100, 1e6
_SHORT = 64


def _hash(name: str, value: str | None = None) -> int:
    """A model's state holds none of its records' text."""
    return int.from_bytes(blake2b(repr((name, value)).encode(), digest_size=7).digest(), "little") + 1


_hash_short = lru_cache(maxsize=4096)(_hash)


def _key(name: str, value: str | None = None) -> int:
    return (_hash_short if len(name) + len(value or "") <= _SHORT else _hash)(name, value)


class Terms:
    def __init__(self) -> None:
        # The key of the field that tells the time, once a lesson has had a date.
        self.clock = 0
        self._places: dict[int, int] = {}
        self._fields: list[int] = []
        # Of a number: its first value, and its unit, which is 0 until a second value has shown one.
        self._scales: list[list[float]] = []

    @property
    def width(self) -> int:
        return len(self._places)

    def lay_out(self, records: Records, learns: bool) -> tuple[Floats, Integers, Records]:
        """Rows for the series, the terms in use at each, and the records without their trend."""
        lessons, widths, rest = np.zeros((len(records), LESSON)), [], []
        for lesson, row in zip(lessons, records.rows, strict=True):
            dates = [name for name in row if name.endswith(TREND) and _is_day(row[name])]
            if learns and dates and not self.clock:
                # Of a birth and a purchase, it is the later that moves on.
                self.clock = _key(max(sorted(dates), key=row.__getitem__))
            clock = next((name for name in dates if _key(name) == self.clock), None)
            lesson[DAYS] = math.nan if clock is None else row[clock]
            lesson[LOCAL] = math.nan if clock is None else local_days(row, clock)
            own = () if clock is None else clock.removesuffix(TREND) + "@"
            for name, value in sorted(row.items()) if self.clock else ():
                if not (name.startswith(own) or isinstance(value, tuple)):
                    self._place(lesson[FIRST_FIELD:], name, value, learns and clock is not None)
            widths.append(self.width)
            rest.append(row if clock is None else {name: row[name] for name in row if name != clock})
        return lessons, np.array(widths, np.int64), Records(rest)

    def _place(self, terms: Floats, name: str, value: float | str, learns: bool) -> None:
        """What a lesson is the first to have counts from the next on, since a question could not have it."""
        key = _key(name, value) if isinstance(value, str) else _key(name)
        number = 0.0 if isinstance(value, str) else min(max(value, -_LARGEST), _LARGEST)
        if (place := self._places.get(key)) is None:
            if learns and self.width < _ROOM and self._fields.count(_key(name)) < _MOST_OF_A_FIELD:
                self._places[key] = self.width
                self._fields.append(_key(name))
                self._scales.append([number, 0.0])
        elif isinstance(value, str):
            terms[place] = 1
        else:
            first, unit = scale = self._scales[place]
            if unit:
                terms[place] = min(max((number - first) / unit, -_FURTHEST), _FURTHEST)
            elif learns and abs(number - first) > 1 / _LARGEST:
                scale[1] = max(abs(number - first), abs(first), abs(number))

    def state(self) -> State:
        keys = np.array([list(self._places), self._fields], np.int64)
        return {"clock": self.clock, "keys": keys, "scales": np.array(self._scales).reshape(-1, 2)}

    def restore(self, state: Any) -> None:
        keys, self._fields = read_array(state, "keys", (2, None), np.int64).tolist()
        self._scales = read_array(state, "scales", (len(keys), 2)).tolist()
        self._places, self.clock = {key: place for place, key in enumerate(keys)}, state.get("clock")
        if type(self.clock) is not int or not len(self._places) == len(keys) <= _ROOM:
            raise BadState("the terms are malformed")

    @staticmethod
    def memory() -> int:
        return 300 * _ROOM


def _is_day(value: Any) -> bool:
    return type(value) is float and abs(value) < _LAST_DAY
