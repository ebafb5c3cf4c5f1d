"""The texts that a request allows, as a deterministic automaton over a model's characters."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk import Integers, Unsuitable
from onlearn_plugins.lines.patterns import Pattern

_MOST_STATES, _MOST_WORK, _MOST_LISTED = 2000, 300_000, 200_000
# Those that Unicode does not take apart.
_LIKE = dict(zip("’‘“”–—ßøØłŁđĐı", "''\"\"--BoOlLdDi", strict=True))


class Automaton(NamedTuple):
    """State `s` has the moves from `starts[s]` to `starts[s + 1]`. State 0 is the first."""

    starts: Integers
    characters: Integers
    targets: Integers
    accepts: NDArray[np.bool_]


def _packed(moves: Sequence[dict[int, int]], accepts: Iterable[bool]) -> Automaton:
    return Automaton(
        np.cumsum([0, *map(len, moves)]),
        np.array([character for own in moves for character in own], np.int64),
        np.array([target for own in moves for target in own.values()], np.int64),
        np.array(list(accepts), bool),
    )


EVERYTHING = _packed([], [])


@lru_cache(maxsize=32)
def automaton_of(pattern: str | None, among: tuple[str, ...] | None, alphabet: str) -> Automaton:
    """The character at `alphabet[i]` has the number `i + 1`. A list goes before a pattern."""
    if among is not None:
        return _of_list(among, alphabet)
    return EVERYTHING if pattern is None else _of_pattern(Pattern(pattern), alphabet)


@lru_cache(maxsize=32)
def spellings(among: tuple[str, ...], pattern: str | None, alphabet: str) -> dict[str, str]:
    """The listed texts that match, by the nearest spelling that the model has the characters for."""
    nearest = {
        ord(character): next(
            (each for each in _LIKE.get(character, "") + normalize("NFKD", character) if each in alphabet),
            character,
        )
        for character in set("".join(among)) - set(alphabet)
    }
    matching = list(among if pattern is None else filter(Pattern(pattern).matches, among))
    return {text.translate(nearest): text for text in reversed(matching)} | {
        text: text for text in matching if text == text.translate(nearest)
    }


def _of_list(texts: Iterable[str], alphabet: str) -> Automaton:
    numbers = {character: number for number, character in enumerate(alphabet, 1)}
    moves, ends = [dict[int, int]()], set[int]()
    for text in texts:
        if numbers.keys() >= set(text):
            state = 0
            for character in text:
                if (state := moves[state].setdefault(numbers[character], len(moves))) == len(moves):
                    moves.append({})
            ends.add(state)
        if len(moves) > _MOST_LISTED:
            raise Unsuitable(f"`among` may have about {_MOST_LISTED:,} characters; list fewer texts")
    return _packed(moves, (state in ends for state in range(len(moves))))


def _of_pattern(pattern: Pattern, alphabet: str) -> Automaton:
    """By the subset construction, over the groups of characters that the pattern does not tell apart."""
    groups: dict[int, list[int]] = {}
    for number, character in enumerate(alphabet, 1):
        groups.setdefault(pattern.places_of(character), []).append(number)
    states, numbers, moves, work = [pattern.START], {pattern.START: 0}, [], 0
    for places in states:
        following, own = pattern.after(places), dict[int, int]()
        for matching, characters in groups.items():
            if reached := following & matching:
                if numbers.setdefault(reached, len(states)) == len(states):
                    states.append(reached)
                own |= dict.fromkeys(characters, numbers[reached])
        moves.append(own)
        work += places.bit_count() + len(groups) + len(own)
        if len(states) > _MOST_STATES or work > _MOST_WORK:
            raise Unsuitable("`pattern` is too large: it has too many ways to match; use a simpler one")
    return _packed(moves, map(pattern.may_end, states))
