"""Weighs passages of a long text alone, since spam may come with any amount of harmless padding.

Tokens come in order of first appearance, so a run of them is roughly a passage.
"""

import math

import numpy as np

from onlearn.sdk import kernel
from onlearn_plugins.mail.tokens import TEXT_PAIRS, TEXT_WORDS
from onlearn_plugins.spam.counts import Singles
from onlearn_plugins.spam.evidence import Evidence

# A passage has so many different words, or a multiple by a power of two, and at most this share of them.
_SHORTEST, _LONGEST_SHARE = 48, 0.7
# With fewer words and pairs than this, a message has no passage.
FEWEST_TOKENS = 2 * _SHORTEST / _LONGEST_SHARE
# For each new word, a text has about so many new pairs and grams.
_PAIRS, _GRAMS = 1.25, 5
# Passages in the middle begin this share of their length apart. They are many, and so by chance the best
# of them looks more like spam. One of the shortest is given this much less, and a longer one by the root.
_STRIDE, _CHANCE = 0.25, 0.35


@kernel
def spammiest(
    x: Evidence, gram_weights: Singles, word_weights: Singles, shares: tuple[float, float, float], sign: int
) -> float:
    """The highest margin, times `sign`, of the header with one passage. Far below 0 if the text is short."""
    # Running sums of each word's response, its squared value, its leaning, and 1.
    sums, mask = np.zeros((len(x.words) + 1, 4)), np.uint64(len(word_weights) - 1)
    first = words = pairs = 0
    for at in range(len(x.words)):
        sums[at + 1, 0] = sums[at, 0] + word_weights[x.words[at] & mask] * x.values[at]
        sums[at + 1, 1] = sums[at, 1] + x.values[at] ** 2
        sums[at + 1, 2] = sums[at, 2] + x.leanings[at]
        sums[at + 1, 3] = at + 1
        first += x.groups[at] < TEXT_WORDS
        words += x.groups[at] == TEXT_WORDS
        pairs += x.groups[at] == TEXT_PAIRS
    middle, last = first + words, first + words + pairs
    header = sums[-1] - sums[last] + sums[first]
    header[0] += word_weights[0] * x.values[-1]
    header[1] += x.values[-1] ** 2

    best, length, passage = -1e9, _SHORTEST, np.empty(4)
    gram_total, grams = 0.0, 0
    while length <= _LONGEST_SHARE * words:
        some = min(int(_PAIRS * length), pairs)
        opening = header + sums[first + length] - sums[first] + sums[middle + some] - sums[middle]
        # Late in a text few words are new, so its end has more pairs for each.
        some = length * pairs // words
        ending = header + sums[middle] - sums[middle - length] + sums[last] - sums[last - some]
        while grams < min(x.header_grams + _GRAMS * length, len(x.grams)):
            gram_total += gram_weights[x.grams[grams]]
            grams += 1
        responses = opening[0] / math.sqrt(opening[1]), ending[0] / math.sqrt(ending[1])
        of_grams, of_words, of_counts = shares
        at_start = of_grams * gram_total / math.sqrt(max(grams, 1)) + of_words * responses[0]
        # Only the start of a text has grams. For its end, the words speak twice.
        at_end = (of_grams + of_words) * responses[1]
        best = max(best, sign * (at_start + of_counts * opening[2] / opening[3]))
        best = max(best, sign * (at_end + of_counts * ending[2] / ending[3]))
        stride, by_chance = int(_STRIDE * length), _CHANCE * math.sqrt(_SHORTEST / length)
        for start in range(stride, words - length, stride):
            first_pair, last_pair = (
                middle + start * pairs // words,
                middle + (start + length) * pairs // words,
            )
            for column in range(4):
                own = sums[first + start + length, column] - sums[first + start, column]
                passage[column] = header[column] + own + sums[last_pair, column] - sums[first_pair, column]
            by_words = (of_grams + of_words) * passage[0] / math.sqrt(passage[1])
            best = max(best, sign * (by_words + of_counts * passage[2] / passage[3]) - by_chance)
        length *= 2
    return best
