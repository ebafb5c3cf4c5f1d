"""What the search says about each word of its best text: how doubtful it is, and which strokes are its."""

import numpy as np

from onlearn.sdk import Floats, Integers, kernel
from onlearn_plugins.lines.frames import IN_AIR, STROKE, Singles, X
from onlearn_plugins.lines.network import STRIDE
from onlearn_plugins.lines.search import Tree, traced

# The columns of a word: the rows of its first and last characters, and a digest of it.
_FIRST, _LAST, _DIGEST = range(3)
# Two readings of one word may begin this many rows apart.
_NEAR = 4


@kernel
def words_of(characters: Integers, rows: Integers, space: int) -> Integers:
    words, count = np.zeros((len(characters), 3), np.int64), 0
    for at, character in enumerate(characters):
        if character != space:
            if at == 0 or characters[at - 1] == space:
                words[count, _FIRST], count = rows[at], count + 1
            word = words[count - 1]
            word[_LAST], word[_DIGEST] = rows[at], (word[_DIGEST] * 4099 + character) % 1_000_000_007
    return words[:count]


@kernel
def doubts(chances: Singles, characters: Integers, rows: Integers, space: int) -> Floats:
    """Minus the log of the network's belief in each word: that its characters are there, and no others."""
    doubt, word = np.zeros(len(characters)), 0
    for at, character in enumerate(characters):
        start = (rows[at - 1] + rows[at] + 1) // 2 if at else 0
        stop = (rows[at] + rows[at + 1] + 1) // 2 if at + 1 < len(rows) else len(chances)
        before, after = characters[max(at - 1, 0)], characters[min(at + 1, len(rows) - 1)]
        own = 0.0
        for row in range(start, stop):
            others = max(np.exp(chances[row, before]), np.exp(chances[row, after]))
            doubt[word] -= np.log(
                min(np.exp(chances[row, 0]) + np.exp(chances[row, character]) + others, 1.0)
            )
        for row in range(max(min(start, rows[at] - 1), 0), min(max(stop, rows[at] + 2), len(chances))):
            own += np.exp(chances[row, character])
        doubt[word] -= np.log(min(own, 1.0))
        word += character == space and at > 0 and characters[at - 1] != space
    return doubt


@kernel
def dissent(words: Integers, beams: Floats, shares: Floats, tree: Tree, space: int) -> Floats:
    """For each word, the share of the beam that reads something else there."""
    against = np.ones(len(words))
    for entry, share in enumerate(shares):
        characters, rows = traced(beams, entry, tree)
        others, other = words_of(characters, rows, space), 0
        for at, word in enumerate(words):
            while other < len(others) and others[other, _LAST] < word[_FIRST] - _NEAR:
                other += 1
            for near in others[other : other + 3]:
                if near[_DIGEST] == word[_DIGEST] and abs(near[_FIRST] - word[_FIRST]) <= _NEAR:
                    against[at] -= share
                    break
    return against


@kernel
def strokes_of(words: Integers, path: Floats) -> Integers:
    """Rows of a stroke and its word. Between two words, the cut is at the widest gap between strokes."""
    strokes, count, right = np.zeros((len(path), 2), np.int64), 0, -np.inf
    starts, gaps = np.zeros(len(path), np.int64), np.zeros(len(path))
    for at, step in enumerate(path):
        if step[STROKE] != IN_AIR:
            if path[at - 1, STROKE] != step[STROKE]:
                strokes[count, 0], starts[count], gaps[count] = step[STROKE], at, np.inf
                count, edge = count + 1, right
            gaps[count - 1], right = min(gaps[count - 1], step[X] - edge), max(right, step[X])
    first = 1
    for word in range(1, len(words)):
        low, high = (words[word - 1, _LAST] - 1) * STRIDE, (words[word, _FIRST] + 2) * STRIDE
        while first < count and starts[first] < low:
            first += 1
        last = first
        while last < count and starts[last] <= high:
            last += 1
        if first < count:
            first += int(gaps[first : max(last, first + 1)].argmax())
            strokes[first, 1], first = word, first + 1
    for stroke in range(1, count):
        strokes[stroke, 1] = max(strokes[stroke, 1], strokes[stroke - 1, 1])
    return strokes[:count]
