"""Sorts a message's tokens into what `spam` weighs, and values each word by its counts."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk import Floats, Tokens, kernel
from onlearn_plugins.mail.tokens import HEADER_GRAMS, IS_GRAM
from onlearn_plugins.spam.counts import Counts, Hashes, Singles

Slots = NDArray[np.uint32]

# More tokens of one kind than this are not read. A mail never has that many.
MOST_TOKENS = 16_384
# Every message has one more word, as a bias. It weighs as much as a few others, so it counts in short ones.
_BIAS = 3.0


class Evidence(NamedTuple):
    grams: Slots
    # Here every token but a gram is a word.
    words: Hashes
    groups: NDArray[np.uint8]
    # Per label and word, the lessons that had it.
    counts: Floats
    # Per word, and then for the bias. Of unit length.
    values: Singles
    # Per word, its `leanings_of`, and then their mean.
    leanings: Floats
    leaning: float
    # The same for the same tokens.
    fingerprint: int
    # Those of the header come first.
    header_grams: int


def gather(message: Tokens, counts: Counts, slots: int) -> Evidence:
    grams, words, groups, fingerprint, header_grams = _sort_out(
        message.hashes, message.groups, IS_GRAM, slots - 1
    )
    seen = counts.of(words)
    values, leanings = values_of(seen, counts.lessons), leanings_of(seen, counts.lessons)
    return Evidence(grams, words, groups, seen, values, leanings, _mean(leanings), fingerprint, header_grams)


@kernel
def values_of(counts: Floats, lessons: Floats) -> Singles:
    """The more one-sided a word has been, the more it counts: `0.5 + |logit f(1)|`."""
    values = np.empty(counts.shape[1] + 1, np.float32)
    values[-1], squares = _BIAS, _BIAS**2
    for word in range(counts.shape[1]):
        value = 0.5 + abs(_logit(counts[0, word], counts[1, word], lessons, 1.0))
        values[word] = value
        squares += value * value
    scale = 1 / math.sqrt(squares)
    for word in range(len(values)):
        values[word] *= scale
    return values


@kernel
def leanings_of(counts: Floats, lessons: Floats) -> Floats:
    """Per word, the log odds of label 1: `logit f(0.1)`."""
    leanings = np.empty(counts.shape[1])
    for word in range(len(leanings)):
        leanings[word] = _logit(counts[0, word], counts[1, word], lessons, 0.1)
    return leanings


@kernel
def _logit(zeros: float, ones: float, lessons: Floats, strength: float) -> float:
    """Of Robinson's `f(a) = (a/2 + m·p) / (a + m)`, for a word in `m` lessons.

    `p` is the share of those that would have had label 1, were both labels equally common.
    """
    seen = zeros + ones
    if seen == 0:
        return 0.0
    zeros, ones = zeros * (lessons[1] + 1), ones * (lessons[0] + 1)
    prior = strength / 2 * (zeros + ones)
    return math.log((seen * ones + prior) / (seen * zeros + prior))


@kernel
def _mean(leanings: Floats) -> float:
    total = 0.0
    for leaning in leanings:
        total += leaning
    return total / max(len(leanings), 1)


@kernel
def _sort_out(
    hashes: Hashes, groups: NDArray[np.uint8], is_gram: NDArray[np.bool_], mask: int
) -> tuple[Slots, Hashes, NDArray[np.uint8], int, int]:
    most = min(len(hashes), MOST_TOKENS)
    grams, words, word_groups = np.empty(most, np.uint32), np.empty(most, np.uint64), np.empty(most, np.uint8)
    gram = word = header_grams = 0
    fingerprint = np.uint64(0)
    for at in range(len(hashes)):
        fingerprint += hashes[at]
        if is_gram[groups[at]]:
            if gram < most:
                grams[gram] = hashes[at] & np.uint64(mask)
                gram += 1
                header_grams += groups[at] == HEADER_GRAMS
        elif word < most:
            words[word], word_groups[word] = hashes[at], groups[at]
            word += 1
    fingerprint >>= np.uint64(1)
    return grams[:gram].copy(), words[:word].copy(), word_groups[:word], int(fingerprint), header_grams
