"""The fields of a model's records, by which later ones are read: under which name, and as what."""

import math
import re
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from itertools import chain
from typing import Any

import numpy as np

from onlearn.engine.model.saved import require, saved_array, saved_texts
from onlearn.protocol.errors import Invalid
from onlearn.protocol.spelling import ABSENT, loosely, number_in
from onlearn.sdk import Records, State

Row = dict[str, Any]
# Per sample, the fields that no lesson has had. None stands for none at all.
Unknown = list[list[str] | None] | None
# A field's first value that is not a mark for a missing one decides between a number and text. Either may
# have learned the other since, though a number learns text only from samples that were stored before.
# Text that began as a decimal fraction in quotes is no code, and turns into a number with the first real one.
# Text that has held a sentence is free text, in which a word or two are words as well.
# Whole numbers in quotes may be quantities or codes, and are learned as both until a fraction comes.
_UNDECIDED, _NUMBER, _NUMBER_AND_TEXT, _TEXT, _TEXT_AND_NUMBER, _QUOTED, _WORDS, _NUMBER_OR_CODE = range(8)
# The types of value that need no second look, by kind.
_PLAIN_TYPES = ((), (float,), (float,), (str,), (str, tuple, float), (str, tuple), (tuple,), ())
_SENTENCE_WORDS = 7
_WORD = re.compile(r"[^\W_]{1,64}")
# An extractor names the parts of a date `field@part`, and every date has this one.
HOUR = "@hour"
# Beside text that may be a price or a percentage, it gives that number under this name.
_AMOUNT = "@amount"
# Beside text that may be a number in quotes, it gives no words under this name.
_IN_QUOTES = "@quoted"
_CODE = "@code"
_MOST_FIELDS, _LONGEST_NAME, _MOST_REPORTED = 1 << 16, 256, 100
_FIELD_MEMORY = 400


class KnownRecords(Records):
    """Their fields are all known, with values of the usual type."""

    __slots__ = ()


def names_and_types(rows: list[Row]) -> Iterator[tuple[str, type]]:
    return zip(chain.from_iterable(rows), map(type, chain.from_iterable(map(dict.values, rows))), strict=True)


class LearnedFields:
    def __init__(self) -> None:
        self._kinds: dict[str, int] = {}
        self._spellings: dict[str, str] = {}
        self._plain: set[tuple[str, type]] = set()
        # False if the model has learned fields that are not listed here.
        self.is_whole = True

    @property
    def memory(self) -> int:
        return _FIELD_MEMORY * len(self._kinds)

    def read(self, records: Records, teaching: bool, stored: bool) -> Records:
        """Each lesson is read as if those before it were learned. `stored` samples are never refused."""
        if self._plain.issuperset(names_and_types(records.rows)):
            return KnownRecords(records.rows)
        kinds, spellings = ChainMap({}, self._kinds), ChainMap({}, self._spellings)
        rows, plain, count = [], self._plain, len(self._kinds)
        for index, row in enumerate(records.rows):
            if not plain.issuperset(zip(row, map(type, row.values()), strict=True)):
                row = _read(row, kinds, spellings, teaching, None if stored else index)
                if teaching and (changed := _note(row, kinds, spellings, _MOST_FIELDS - count)):
                    count += sum(was is None for was in changed.values())
                    plain = set(plain) if plain is self._plain else plain
                    _mark_plain(plain, changed, kinds)
            rows.append(row)
        return Records(rows)

    def learn(self, records: Records) -> Unknown:
        """Of records that have been `read`. Gives what `unknown` would have, just before each."""
        if type(records) is KnownRecords:
            return None
        unknown: list[list[str] | None] = []
        for row in records.rows:
            if self._plain.issuperset(zip(row, map(type, row.values()), strict=True)):
                unknown.append(None)
                continue
            unknown.append(self._unknown_in(row))
            changed = _note(row, self._kinds, self._spellings, _MOST_FIELDS - len(self._kinds))
            _mark_plain(self._plain, changed, self._kinds)
            self.is_whole &= all(name in self._kinds for name in unknown[-1] or ())
        return unknown

    def unknown(self, records: Records) -> Unknown:
        """Per record, the fields that no lesson has had, or None."""
        return None if type(records) is KnownRecords else list(map(self._unknown_in, records.rows))

    def _unknown_in(self, row: Row) -> list[str] | None:
        return [name for name in row if name not in self._kinds] or None

    def state(self) -> State:
        kinds = np.array(list(self._kinds.values()), np.uint8)
        return {"names": list(self._kinds), "kinds": kinds, "is_whole": self.is_whole}

    def restore(self, state: Any) -> None:
        kinds = saved_array(state, "kinds", np.uint8, None)
        names = saved_texts(state, "names", len(kinds))
        require((kinds < len(_PLAIN_TYPES)).all() and type(state.get("is_whole")) is bool, "fields")
        self._kinds, self.is_whole = dict(zip(names, kinds.tolist(), strict=True)), state["is_whole"]
        self._spellings = {loosely(name): name for name in reversed(names)}
        self._plain = {(name, each) for name, kind in self._kinds.items() for each in _PLAIN_TYPES[kind]}


def reported(unknown: list[list[str] | None]) -> list[list[str] | None]:
    return [
        names and [name[:_LONGEST_NAME] for name in _as_given(names)[:_MOST_REPORTED]] for names in unknown
    ]


def _as_given(names: list[str]) -> list[str]:
    """With a date's own name in place of those of its parts."""
    dates = {name.removesuffix(HOUR) for name in names if name.endswith(HOUR)}
    marks = (_AMOUNT, _IN_QUOTES, _CODE)
    names = [name for name in names if not (name.endswith(marks) and name.rpartition("@")[0] in names)]
    return list(
        dict.fromkeys(field if (field := name.rpartition("@")[0]) in dates else name for name in names)
    )


def without_known_fields(records: Records, unknown: Unknown) -> list[int]:
    if unknown is None and all(records.rows):
        return []
    pairs = zip(records.rows, unknown or [None] * len(records), strict=True)
    return [index for index, (row, names) in enumerate(pairs) if len(row) == len(names or ())]


def _mark_plain(plain: set[tuple[str, type]], names: Iterable[str], kinds: Mapping[str, int]) -> None:
    for name in names:
        plain -= {(name, str), (name, tuple)}
        plain.update((name, each) for each in _PLAIN_TYPES[kinds[name]])


def _read(
    row: Row,
    kinds: MutableMapping[str, int],
    spellings: MutableMapping[str, str],
    teaching: bool,
    index: int | None,
) -> Row:
    """Without an `index` to blame, text that is no number stays as it is."""
    read: Row = {}
    row = _with_durations(_with_quoted(row, kinds, spellings, teaching, index), kinds, spellings)
    for given, value in _with_amounts(row, kinds, spellings, teaching).items():
        name = given if given in kinds else spellings.get(loosely(given), given)
        if name != given and (name in row or name in read):
            name = given
        kind = kinds.get(name)
        if not kind and loosely(name + HOUR) in spellings and _is_missing_date(given, value, index):
            continue
        if kind == _WORDS and type(value) is not tuple:
            text = value if type(value) is str else _spelled(value)
            value = tuple(dict.fromkeys([*_WORD.findall(text.casefold()), text]))
        elif type(value) is not float and kind in (_NUMBER, _NUMBER_AND_TEXT, _NUMBER_OR_CODE):
            number = number_in(value) if type(value) is str else None
            if number is not None and not math.isinf(number):
                value = number
            elif kind == _NUMBER and index is not None and name + _AMOUNT not in kinds:
                raise Invalid(
                    f"the field {given[:64]!r} was learned as a number, but holds other or ambiguous text; "
                    "send a number such as 1234.5, or nil, or `fork` the model with an extractor whose "
                    "`fields` make it a category",
                    index=index,
                )
        elif type(value) is float and kind in (_TEXT, _QUOTED) and not teaching:
            value = _spelled(value)
        if value == value:
            read[name] = value
        if kind == _NUMBER_OR_CODE and type(value) is float and value.is_integer():
            read[name + _CODE] = _spelled(value)
    return read


def _kind_of(name: str, kinds: Mapping[str, int], spellings: Mapping[str, str]) -> int | None:
    return kinds.get(name if name in kinds else spellings.get(loosely(name), name))


def _with_quoted(
    row: Row, kinds: Mapping[str, int], spellings: Mapping[str, str], teaching: bool, index: int | None
) -> Row:
    """A number in quotes stays text in a field of text. One that begins a field leaves its mark."""
    marks = [mark for mark in row if mark.endswith(_IN_QUOTES) and row[mark] == ()]
    row = dict(row) if marks else row
    for mark in marks:
        given = mark.removesuffix(_IN_QUOTES)
        kind, text = _kind_of(given, kinds, spellings), row.get(given)
        del row[mark]
        if type(text) is not str or kind not in (None, _UNDECIDED, _NUMBER_AND_TEXT, _NUMBER_OR_CODE):
            continue
        if (number := number_in(text)) is None and (number := number_in(text, ",")) is not None:
            if number_in(text, sure=True) is not None:
                _refuse_ambiguous(given, index)
                continue
            # Or else a list.
            row |= {given + _CODE: text} if kind != _NUMBER_AND_TEXT and (kind or teaching) else {}
        if number is None or not math.isfinite(number):
            continue
        row[given] = number
        if teaching and not kind:
            row |= {given + _CODE: _spelled(number)} if text.strip().isdecimal() else {mark: ()}
    return row


def _refuse_ambiguous(name: str, index: int | None) -> None:
    if index is not None:
        raise Invalid(
            f"the field {name[:64]!r} holds a number whose comma may mark decimals or thousands; send one "
            "such as 1234.5, or make the field a category in the extractor's `fields`",
            index=index,
        )


def _with_durations(row: Row, kinds: Mapping[str, int], spellings: Mapping[str, str]) -> Row:
    """In a field of numbers, what looks like a time of day is seconds."""
    for given in [name.removesuffix(HOUR) for name in row if name.endswith(HOUR)]:
        is_time = type(hour := row[given + HOUR]) is float and f"{given}@trend" not in row
        if is_time and _kind_of(given, kinds, spellings) == _NUMBER and given not in row:
            row = {name: value for name, value in row.items() if not name.startswith(given + HOUR)}
            row[given] = round(3600 * hour, 0)
    return row


def _with_amounts(row: Row, kinds: Mapping[str, int], spellings: Mapping[str, str], teaching: bool) -> Row:
    """An amount stays text in a field of text. One that begins a field leaves its mark, to admit text."""
    marks = [mark for mark in row if mark.endswith(_AMOUNT) and mark.removesuffix(_AMOUNT) in row]
    row = dict(row) if marks else row
    for mark in marks:
        given = mark.removesuffix(_AMOUNT)
        kind = _kind_of(given, kinds, spellings)
        if kind not in (_TEXT, _WORDS):
            row[given] = row[mark]
        if kind or not teaching:
            del row[mark]
    return row


def _spelled(number: float) -> str:
    return str(int(number)) if number.is_integer() else repr(number)


def _is_missing_date(name: str, value: Any, index: int | None) -> bool:
    """For another value in a field of dates. With an `index` to blame, a miswritten one is refused."""
    if type(value) is str and value.strip().lower() in ABSENT:
        return True
    # A word such as "pending" is a category.
    if index is None or (type(value) is not float and not any(map(str.isdigit, "".join(value)))):
        return False
    raise Invalid(
        f"the field {name[:64]!r} was learned as a date, but holds something else; send one such as "
        "2030-01-31, or nil, or `fork` the model with an extractor whose `fields` make it a category",
        index=index,
    )


def _note(
    row: Row, kinds: MutableMapping[str, int], spellings: MutableMapping[str, str], room: int
) -> dict[str, int | None]:
    """The fields whose kind has changed, with what it was."""
    changed: dict[str, int | None] = {}
    for name, value in row.items():
        was = kinds.get(name)
        if was is None:
            if room <= 0 or len(name) > _LONGEST_NAME:
                continue
            room -= 1
            spellings.setdefault(loosely(name), name)
        if type(value) is tuple and len(value) >= _SENTENCE_WORDS and was in (None, _UNDECIDED, _TEXT):
            kind = _WORDS
        elif type(value) is float and was in (None, _UNDECIDED, _NUMBER_OR_CODE) and name + _CODE in row:
            kind = _NUMBER_OR_CODE
        elif type(value) is float and (was == _NUMBER_OR_CODE or (not was and name + _IN_QUOTES in row)):
            kind = _NUMBER_AND_TEXT
        elif type(value) is float:
            kind = {_TEXT: _TEXT_AND_NUMBER, _QUOTED: _NUMBER_AND_TEXT}.get(was or 0, was or _NUMBER)
        elif was:
            kind = _NUMBER_AND_TEXT if was == _NUMBER else was
        elif type(value) is not str:
            kind = _TEXT
        elif value.strip().lower() in ABSENT:
            kind = _UNDECIDED
        else:
            kind = _QUOTED if "." in value and number_in(value) is not None else _TEXT
        if kind != was:
            kinds[name], changed[name] = kind, was
    return changed
