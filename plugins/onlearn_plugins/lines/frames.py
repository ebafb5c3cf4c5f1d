"""Turns levelled ink into what the network reads: a frame of numbers for each step along the pen's path."""

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk import Floats, kernel
from onlearn_plugins.lines.chance import Seed, normal, uniform

Singles = NDArray[np.float32]

# The columns of ink and of a path. A path has the pen's moves through the air too.
X, Y, STROKE, LINE = range(4)
IN_AIR = -1.0

_STEP, _STEP_IN_AIR, _MOST_STEPS_IN_AIR = 0.5, 0.6, 10
# Steps in the air before and after the ink, so that even a dot has room for a character.
_MARGIN = 2
_SHORT_STROKE = 5
WIDTH = 11
# Strokes shorter than this are sometimes drawn backwards, and those that start so near the last joined to it.
_REVERSIBLE, _REVERSED, _JOINABLE, _JOINED = 5.0, 0.08, 2.2, 0.15
# A character takes about 15.
MOST_STEPS = 20_000


@kernel
def is_short_enough(ink: Floats) -> bool:
    steps = 0.0
    for at in range(1, len(ink)):
        apart = _apart(ink[at], ink[at - 1]) / _STEP
        steps += apart if ink[at, STROKE] == ink[at - 1, STROKE] else min(apart, _MOST_STEPS_IN_AIR) + 2
    return steps <= MOST_STEPS


@kernel
def path_of(ink: Floats) -> Floats:
    """Even steps along the strokes, and between them."""
    room = 2 * _MARGIN + 2
    for at in range(1, len(ink)):
        joined = ink[at, STROKE] == ink[at - 1, STROKE]
        room += int(_apart(ink[at], ink[at - 1]) / _STEP) + 1 if joined else _MOST_STEPS_IN_AIR + 2
    path, count, begun, ahead = np.zeros((room, 4)), 0, 0, 0.0
    for step in range(_MARGIN, 0, -1):
        count = _put(path, count, ink[0], ink[0], 0.0, IN_AIR)
        path[count - 1, X] -= step * _STEP_IN_AIR
    for at in range(len(ink)):
        start, end = ink[max(at - 1, 0)], ink[at]
        length = _apart(start, end)
        if at == 0 or start[STROKE] != end[STROKE]:
            steps = min(max(int(length / _STEP_IN_AIR), 1), _MOST_STEPS_IN_AIR) if at else 0
            for step in range(1, steps + 1):
                count = _put(path, count, start, end, step / (steps + 1), IN_AIR)
            begun, count, ahead = count, _put(path, count, end, end, 0.0, end[STROKE]), _STEP
            continue
        while ahead <= length:
            count, ahead = _put(path, count, start, end, ahead / length, end[STROKE]), ahead + _STEP
        ahead -= length
        if at == len(ink) - 1 and count - begun > _SHORT_STROKE:
            # The last stroke grows two steps at a time, so most of a moving pen's points change nothing.
            count -= (count - begun) % 2
        elif (at == len(ink) - 1 or ink[at + 1, STROKE] != end[STROKE]) and ahead < 0.6 * _STEP:
            count = _put(path, count, end, end, 0.0, end[STROKE])
    last = path[count - 1]
    for step in range(1, _MARGIN + 1):
        count = _put(path, count, last, last, 0.0, IN_AIR)
        path[count - 1, X] += step * _STEP_IN_AIR
    return path[:count]


@kernel
def _apart(one: Floats, other: Floats) -> float:
    distance: float = np.sqrt((one[X] - other[X]) ** 2 + (one[Y] - other[Y]) ** 2)
    return distance


@kernel
def _put(path: Floats, count: int, start: Floats, end: Floats, share: float, stroke: float) -> int:
    path[count, X], path[count, Y] = (
        start[X] + share * (end[X] - start[X]),
        start[Y] + share * (end[Y] - start[Y]),
    )
    path[count, STROKE], path[count, LINE] = stroke, start[LINE] if share < 0.5 else end[LINE]
    return count + 1


@kernel
def frames_of(path: Floats) -> Singles:
    """Each number is about 1 in size, and depends only on the ink nearby."""
    frames = np.zeros((len(path), WIDTH), np.float32)
    rightmost, last_across, last_down = path[0, X], 1.0, 0.0
    for at in range(len(path)):
        x, y, before = path[at, X], path[at, Y], path[max(at - 1, 0)]
        length = max(_apart(path[at], before), 0.6 * _STEP)
        across, down = (x - before[X]) / length, (y - before[Y]) / length
        drawn = path[at, STROKE] != IN_AIR and before[STROKE] != IN_AIR
        around, rightmost = 0.0, max(rightmost, x)
        for other in range(at - 12, at + 5):
            around += path[min(max(other, 0), len(path) - 1), X]
        frame = frames[at]
        frame[0], frame[1], frame[2], frame[3] = across, down, across - last_across, down - last_down
        frame[4], frame[5] = min(max(y, -5), 5), min(max(x - around / 17, -5), 5) / 1.5
        frame[6], frame[7] = min(rightmost - x, 8) / 2, 1.5 * (path[at, STROKE] == IN_AIR) - 0.5
        frame[8], frame[9], frame[10] = drawn * across, drawn * down, min(length / _STEP, 4) - 1
        last_across, last_down = across, down
    return frames


@kernel
def distorted(ink: Floats, seed: Seed, strength: float) -> Floats:
    """The same writing by a slightly different hand."""
    height, width = np.exp(0.1 * strength * normal(seed)), np.exp(0.15 * strength * normal(seed))
    slant, shift = 0.15 * strength * normal(seed), 0.15 * strength * normal(seed)
    tilt, tall = 0.08 * strength * normal(seed), 0.05 * strength * normal(seed)
    # Three waves along the line, for its level, its letters' size, and the spacing within letters.
    sizes = strength * np.array([0.2 * normal(seed), 0.12 * normal(seed), 0.15 * normal(seed)])
    paces = np.array([0.3 * uniform(seed), 0.2 + 0.6 * uniform(seed), 0.5 + uniform(seed)])
    phases = 6.3 * np.array([uniform(seed), uniform(seed), uniform(seed)])
    changed, right, down = ink.copy(), 0.0, 0.0
    for at in range(len(ink)):
        if at == 0 or ink[at, STROKE] != ink[at - 1, STROKE]:
            right, down = 0.1 * strength * normal(seed), 0.1 * strength * normal(seed)
        x, y = ink[at, X], ink[at, Y]
        rise = sizes[0] * np.sin(paces[0] * x + phases[0]) + tilt * 4 * np.sin(x / 4 + phases[1]) / 2
        swell = height * (1 + sizes[1] * np.sin(paces[1] * x + phases[1]))
        changed[at, X] = width * (x + sizes[2] * np.sin(paces[2] * x + y + phases[2])) + slant * y + right
        changed[at, Y] = swell * (y + tall * y * min(abs(y), 3)) + rise + shift + down
    return changed


@kernel
def with_other_strokes(ink: Floats, seed: Seed) -> Floats:
    """The same shapes by a hand that lifts the pen less, and draws some bars and loops the other way."""
    changed, start, length, stroke = ink.copy(), 0, 0.0, 0
    for end in range(1, len(ink) + 1):
        if end < len(ink) and ink[end, STROKE] == ink[start, STROKE]:
            length += _apart(ink[end], ink[end - 1])
            continue
        backwards = length < _REVERSIBLE and uniform(seed) < _REVERSED
        for at in range(start, end):
            source = start + end - 1 - at if backwards else at
            changed[at, X], changed[at, Y] = ink[source, X], ink[source, Y]
        if start and not (_apart(changed[start], changed[start - 1]) < _JOINABLE and uniform(seed) < _JOINED):
            stroke += 1
        changed[start:end, STROKE], start, length = stroke, end, 0.0
    return changed
