"""Which character tends to follow which: an interpolated Kneser-Ney model that can learn and unlearn."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk import Integers, State, kernel, read_array
from onlearn_plugins.lines.chance import mixed

# An open hash table. A row is a key and, for a context, its total and its distinct followers, else a count.
Counts = NDArray[np.uint64]

CONTEXT = 7
SPACE, _NEWLINE, _DIGIT = map(ord, " \n0")
_DISCOUNT, _STRENGTH = 0.85, 0.6
_UNSEEN = 0.01
_NEARBY, _KNOWN_TO_NETWORK = 2, 0.35
# A user's few words only add to the shared ones: from this length of context on, and with so much doubt.
_OWN_CONTEXT, _OWN_STRENGTH = 2, 10.0
_FOLLOWER, _HALF, _LOW, _ONE = map(np.uint64, (1 << 40, 32, 2**32 - 1, 1))


class Tables(NamedTuple):
    shared: Counts
    own: Counts


class Language:
    """Its counts are a function of its texts, so only those are saved."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        # Each with the number of its lesson's target, oldest first.
        self.texts: list[tuple[float, str]] = []
        self._characters = self._used = 0
        self.counts: Counts = np.zeros((16, 2), np.uint64)

    @property
    def memory(self) -> int:
        return self.counts.nbytes + 2 * self._characters + 150 * len(self.texts)

    def add(self, target: float, text: str) -> None:
        """Past its capacity the oldest texts go."""
        self.texts.append((target, text))
        self._characters += len(text)
        if self._characters <= self._capacity:
            self._count(text, 1)
            return
        texts, room = [], self._capacity * 3 // 4
        while room > 0:
            target, text = self.texts.pop()
            texts.append((target, text[-room:]))
            room -= len(text)
        self.texts, self._characters, self._used, self.counts = [], 0, 0, np.zeros((16, 2), np.uint64)
        for target, text in reversed(texts):
            self.add(target, text)

    def remove(self, target: float) -> None:
        for at in reversed(range(len(self.texts))):
            if self.texts[at][0] == target:
                _, text = self.texts.pop(at)
                self._characters -= len(text)
                self._count(text, -1)
                return

    def state(self) -> State:
        texts = "".join(text for _, text in self.texts).encode()
        entries = np.array([(target, len(text)) for target, text in self.texts]).reshape(-1, 2)
        return {"entries": entries, "texts": np.frombuffer(texts, np.uint8)}

    def restore(self, state: Any) -> None:
        texts, start = read_array(state, "texts", (None,), np.uint8).tobytes().decode(errors="replace"), 0
        for target, length in read_array(state, "entries", (None, 2), low=0, high=2**53).tolist():
            self.add(target, texts[start : (start := start + int(length))])

    def _count(self, text: str, change: int) -> None:
        symbols, done = symbols_of(f"\n{text}\n"), 1
        while done < len(symbols):
            if 3 * (self._used + 4 * CONTEXT) > 2 * len(self.counts):
                self.counts = _doubled(self.counts)
            room = 2 * len(self.counts) // 3 - self._used
            done, added = _count(self.counts, symbols, done, change, room)
            self._used += added


def symbols_of(text: str) -> Integers:
    """All digits are one symbol: the numbers that it has met say nothing about the next."""
    codes = np.frombuffer(text.encode("utf-32-le"), np.uint32).astype(np.int64)
    codes[(codes > ord("0")) & (codes <= ord("9"))] = ord("0")
    return codes


@kernel
def _slot(counts: Counts, key: np.uint64) -> int:
    slot = np.int64(key >> _ONE) & (len(counts) - 1)
    while counts[slot, 0] and counts[slot, 0] != key:
        slot = (slot + 1) & (len(counts) - 1)
    return int(slot)


@kernel
def _doubled(counts: Counts) -> Counts:
    larger = np.zeros((2 * len(counts), 2), np.uint64)
    for entry in counts:
        if entry[0]:
            # Number by number, which compiles seconds sooner.
            slot = _slot(larger, entry[0])
            larger[slot, 0], larger[slot, 1] = entry[0], entry[1]
    return larger


@kernel
def _count(counts: Counts, symbols: Integers, first: int, change: int, room: int) -> tuple[int, int]:
    """A shorter context counts a symbol only when it is new to the longer one. Stops when `room` is used."""
    contexts, added = np.full(CONTEXT + 1, mixed(_ONE)), 0
    for at in range(first, len(symbols)):
        if added + 2 * (CONTEXT + 1) > room:
            return at, added
        # A line's end counts as a space, and no context reaches past it.
        longest, symbol = 0, SPACE if symbols[at] == _NEWLINE else symbols[at]
        while longest < CONTEXT and (longest == 0 or symbols[at - longest] != _NEWLINE):
            longest += 1
            earlier = SPACE if symbols[at - longest] == _NEWLINE else symbols[at - longest]
            contexts[longest] = mixed(contexts[longest - 1] ^ np.uint64(earlier))
        for length in range(longest, -1, -1):
            key = mixed(contexts[length] ^ (_FOLLOWER + np.uint64(symbol)))
            own = counts[_slot(counts, key)]
            added, own[0] = added + (own[0] == 0), key
            context = counts[_slot(counts, contexts[length])]
            added, context[0] = added + (context[0] == 0), contexts[length]
            is_alone = own[1] == (change < 0)
            step = (_ONE << _HALF) + np.uint64(is_alone)
            own[1] = own[1] + _ONE if change > 0 else own[1] - _ONE
            context[1] = context[1] + step if change > 0 else context[1] - step
            if not is_alone:
                break
    return len(symbols), added


@kernel
def log_chances(tables: Tables, before: Integers, symbol: int) -> tuple[float, float]:
    """After all of `before`, and after its nearest. It has the latest first, and 0 past the last."""
    chance, nearby = _mixed_in(tables.shared, before, symbol, _UNSEEN, 0, _DISCOUNT, _STRENGTH)
    if _has(tables.shared, symbol):
        chance, _ = _mixed_in(tables.own, before, symbol, chance, _OWN_CONTEXT, 0.0, _OWN_STRENGTH)
    else:
        # Only the user's own words can speak for it, so they do at the start of a word too.
        chance, own_nearby = _mixed_in(tables.own, before, symbol, chance, 1, 0.0, _OWN_STRENGTH)
        nearby = max(nearby, own_nearby)
    return np.log(chance / 10 if symbol == _DIGIT else chance), np.log(nearby)


@kernel
def _has(counts: Counts, symbol: int) -> bool:
    return bool(counts[_slot(counts, mixed(mixed(_ONE) ^ (_FOLLOWER + np.uint64(symbol)))), 1])


@kernel
def evidence(tables: Tables, before: Integers, symbol: int) -> float:
    """What the language knows and the network does not, which has learned much of the nearest contexts."""
    whole, nearby = log_chances(tables, before, symbol)
    return whole - _KNOWN_TO_NETWORK * nearby


@kernel
def _mixed_in(
    counts: Counts, before: Integers, symbol: int, chance: float, least: int, discount: float, strength: float
) -> tuple[float, float]:
    context, is_known, nearby = mixed(_ONE), True, chance
    for length in range(CONTEXT + 1):
        if length:
            context = mixed(context ^ np.uint64(before[length - 1]))
        packed = counts[_slot(counts, context), 1]
        if not packed:
            break
        total, followers, count = float(packed >> _HALF), float(packed & _LOW), 0.0
        if is_known:
            count = float(counts[_slot(counts, mixed(context ^ (_FOLLOWER + np.uint64(symbol)))), 1])
            is_known = count > 0
        if length >= least:
            chance = (max(count - discount, 0) + (strength + discount * followers) * chance) / (
                total + strength
            )
        if length <= _NEARBY:
            nearby = chance
    return chance, nearby
