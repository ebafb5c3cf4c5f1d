"""Turns a message's tokens into what `spam` weighs: a vector for each machine, and the counts' opinion."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk import Floats, Tokens, kernel
from onlearn_plugins.mail.tokens import IS_GRAM
from onlearn_plugins.spam.counts import Counts, Hashes, Singles
from onlearn_plugins.spam.machine import Slots, Vector

# More tokens of one kind than this are not read. A mail never has that many.
MOST_TOKENS = 16_384
# Every message has this word, as a bias. It weighs as much as a few others, so it counts in short ones.
_ALWAYS = 3.0


class Evidence(NamedTuple):
    grams: Vector
    # The last entry is the word that every message has.
    words: Vector
    # Per word or pair: its hash and group, its log odds for label 1, and the lessons that had it.
    hashes: Hashes
    groups: NDArray[np.uint8]
    leanings: Floats
    seen: Floats
    fingerprint: int


@kernel
def _weigh(
    hashes: Hashes,
    counts: Floats,
    balance: float,
    mask: int,
    slots: Slots,
    values: Singles,
    leanings: Floats,
    always: float,
) -> None:
    """Robinson's `f(a) = (a/2 + m·p) / (a + m)`: a token was in `m` lessons, a share `p` with label 1."""
    squares = always**2
    for at in range(len(hashes)):
        slots[at] = hashes[at] & np.uint64(mask)
        seen, value = counts[0, at] + counts[1, at], 0.5
        leanings[at] = 0.0
        if seen > 0:
            ones = seen * counts[1, at] * balance / (counts[1, at] * balance + counts[0, at])
            zeros = max(seen - ones, 0.0)
            value += abs(math.log((ones + 0.5) / (zeros + 0.5)))
            leanings[at] = math.log((ones + 0.05) / (zeros + 0.05))
        values[at] = value
        squares += value * value
    slots[-1], values[-1] = 0, always
    scale = np.float32(1 / math.sqrt(squares))
    for at in range(len(values)):
        values[at] *= scale


def weigh(message: Tokens, counts: Counts, slots: int) -> Evidence:
    is_gram = IS_GRAM.take(message.groups)
    grams, is_word = message.hashes[is_gram][:MOST_TOKENS], ~is_gram
    hashes, groups = message.hashes[is_word][:MOST_TOKENS], message.groups[is_word][:MOST_TOKENS]
    seen = counts.of(hashes)
    zeros, ones = counts.lessons.tolist()
    words = Vector(np.empty(len(hashes) + 1, np.int32), np.empty(len(hashes) + 1, np.float32))
    leanings = np.empty(len(hashes))
    _weigh(hashes, seen, (zeros + 1) / (ones + 1), slots - 1, *words, leanings, _ALWAYS)
    level = np.full(len(grams), 1 / math.sqrt(max(len(grams), 1)), np.float32)
    gram_vector = Vector((grams & np.uint64(slots - 1)).astype(np.int32), level)
    return Evidence(
        gram_vector, words, hashes, groups, leanings, seen[0] + seen[1], int(message.hashes.sum())
    )
