"""A regular expression as its position automaton (Glushkov, 1961), which matches without backtracking.

Each character or class in it has a place, and a set of places is the bits of an integer. `re` checks the
syntax and says what a class matches.
"""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from onlearn.sdk import Unsuitable

_LONGEST, _MOST_PLACES, _DEEPEST = 1000, 500, 20
_CLASS = re.compile(
    r"\[\^?\]?(?:\\.|[^\]\\])*\]|\\(?:[dDsSwWnt]|x\w{2}|u\w{4}|U\w{8}|[^A-Za-z0-9])|[^\\()|*+?^$]", re.DOTALL
)
_REPEAT = re.compile(r"(?:([*+?])|\{(?=[\d,])(\d*)(,?)(\d*)\})\??")
_END = re.compile(r"(?:\$|\\[Zz])(?=\||\Z)")
_GROUP = re.compile(r"\((?!\?)|\(\?:|\(\?P<\w+>")


class _Part(NamedTuple):
    may_be_empty: bool = True
    first: int = 0
    last: int = 0


class Pattern:
    """It must match a whole text."""

    START = 1

    def __init__(self, pattern: str) -> None:
        if len(pattern) > _LONGEST:
            raise Unsuitable(f"`pattern` is too large; it may have {_LONGEST:,} characters")
        self._flags = re.IGNORECASE if pattern.startswith("(?i)") else re.NOFLAG
        self._text = unicodedata.normalize("NFC", pattern.removeprefix("(?i)"))
        try:
            re.compile(pattern)
        except (re.error, OverflowError, RecursionError) as error:
            raise Unsuitable(f"`pattern` is not a regular expression: {error}") from None
        self._at = self._parts = 0
        self._follows, self._classes, self._known = [0], dict[str, int](), dict[str, int]()
        self._whole = self._joined(_Part(False, last=self.START), self._alternatives(0))

    def places_of(self, character: str) -> int:
        if character not in self._known:
            self._known[character] = sum(
                places
                for written, places in self._classes.items()
                if re.fullmatch(written, character, self._flags)
            )
        return self._known[character]

    def after(self, places: int) -> int:
        following = 0
        for place in _each(places):
            following |= self._follows[place]
        return following

    def may_end(self, places: int) -> bool:
        return bool(places & self._whole.last)

    def matches(self, text: str) -> bool:
        places = self.START
        for character in text:
            places = self.after(places) & self.places_of(character)
        return self.may_end(places)

    def _alternatives(self, depth: int) -> _Part:
        if depth > _DEEPEST:
            raise Unsuitable(f"`pattern` is too large; its groups may be nested {_DEEPEST} deep")
        whole = self._sequence(depth)
        while self._take("|"):
            other = self._sequence(depth)
            whole = _Part(
                whole.may_be_empty or other.may_be_empty, whole.first | other.first, whole.last | other.last
            )
        return whole

    def _sequence(self, depth: int) -> _Part:
        whole = _Part()
        # The whole text must match anyway.
        if not depth:
            self._take("^", "\\A")
        while not self._is_at_end():
            if not depth and (end := _END.match(self._text, self._at)):
                self._at = end.end()
                break
            whole = self._joined(whole, self._repeated(depth))
        return whole

    def _repeated(self, depth: int) -> _Part:
        start, copies = self._at, [self._single(depth)]
        if not (repeat := _REPEAT.match(self._text, self._at)):
            return copies[0]
        sign, low, comma, high = repeat.groups()
        least = int(sign == "+") if sign else int(low or 0)
        most = (1 if sign == "?" else None) if sign else int(high) if high else None if comma else least
        while len(copies) < (least if most is None else most):
            self._at = start
            copies.append(self._single(depth))
        self._at = repeat.end()
        if most is None:
            self._joined(copies[-1], copies[-1])
        whole = _Part()
        for number, copy in reversed(list(enumerate(copies[:most]))):
            whole = self._joined(copy, whole)
            whole = whole._replace(may_be_empty=True) if number >= least else whole
        return whole

    def _single(self, depth: int) -> _Part:
        self._parts += 1
        if len(self._follows) > _MOST_PLACES or self._parts > 4 * _MOST_PLACES:
            raise Unsuitable(f"`pattern` is too large; it may stand for {_MOST_PLACES} characters")
        if opening := _GROUP.match(self._text, self._at):
            self._at = opening.end()
            inside = self._alternatives(depth + 1)
            self._take(")")
            return inside
        if not (found := _CLASS.match(self._text, self._at)):
            raise Unsuitable(
                f"`pattern` cannot have {self._text[self._at : self._at + 4]!r}; it may have characters, "
                "classes, groups, | and repeats, but no look-around, back-reference, or anchor within it"
            )
        self._at, place = found.end(), 1 << len(self._follows)
        self._follows.append(0)
        self._classes[found[0]] = self._classes.get(found[0], 0) | place
        return _Part(False, place, place)

    def _joined(self, one: _Part, other: _Part) -> _Part:
        for place in _each(one.last):
            self._follows[place] |= other.first
        first = one.first | (other.first if one.may_be_empty else 0)
        return _Part(
            one.may_be_empty and other.may_be_empty,
            first,
            other.last | (one.last if other.may_be_empty else 0),
        )

    def _take(self, *signs: str) -> bool:
        sign = next((sign for sign in signs if self._text.startswith(sign, self._at)), "")
        self._at += len(sign)
        return bool(sign)

    def _is_at_end(self) -> bool:
        return self._text[self._at : self._at + 1] in ("", "|", ")")


def _each(places: int) -> Iterator[int]:
    while places:
        yield (place := places.bit_length() - 1)
        places ^= 1 << place
