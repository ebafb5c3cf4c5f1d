"""Sorts the strokes of a page into its lines."""

import numpy as np

from onlearn.sdk import Floats, Integers, kernel

_X, _Y, _LENGTH, _SIZE, _HEIGHT, _CHORD = range(6)
# A stroke this many usual strokes above or below a line is not on it. The leeway grows with the gap.
_REACH, _LEEWAY = 1.05, 0.04
# Lines are two if their middles are this many usual strokes apart, or else so many of their highest.
_SPACING, _CLEAR = 1.6, 1.15
# Quotes, bars and commas with no letter among them are a line only from this distance.
_FAR = 3.0


@kernel
def lines_of(points: Floats, ends: Integers) -> Integers:
    """The number of each stroke's line, from the top."""
    strokes = _measure(points, ends)
    usual = _usual_size(strokes)
    lines, count = np.full(len(ends), -1), 0
    if usual == 0:
        return np.zeros(len(ends), np.int64)
    slope, kinds = _slope(strokes, usual), np.zeros(len(ends), np.int64)
    for stroke in range(len(ends)):
        strokes[stroke, _Y] -= slope * strokes[stroke, _X]
        # Low letters start a line only far from the others. Dots and commas start none.
        is_low, is_short = strokes[stroke, _SIZE] < 0.6 * usual, strokes[stroke, _LENGTH] < 0.6 * usual
        kinds[stroke] = int(is_low) + int(is_short)
    for kind in range(3):
        for stroke in range(len(ends)):
            if kinds[stroke] == kind:
                line, distance = _nearest_line(strokes, lines, count, stroke, usual)
                if kind < 2 and distance > (_SPACING if kind else _REACH) * usual:
                    line, count = count, count + 1
                lines[stroke] = line
    lines = _numbered(strokes, lines, count, usual)
    # A stroke was placed by those before it. Now those after it have their say.
    for stroke in range(len(ends) if lines.max() else 0):
        line, distance = _nearest_line(strokes, lines, count, stroke, usual)
        if distance < _REACH * usual or kinds[stroke] == 2:
            lines[stroke] = line
    return _without_gaps(lines)


@kernel
def _measure(points: Floats, ends: Integers) -> Floats:
    strokes, start = np.zeros((len(ends), 6)), 0
    for stroke, end in enumerate(ends):
        xs, ys, length = points[start:end, 0], points[start:end, 1], 0.0
        for at in range(1, end - start):
            length += np.sqrt((xs[at] - xs[at - 1]) ** 2 + (ys[at] - ys[at - 1]) ** 2)
        chord, top, bottom = np.hypot(xs[-1] - xs[0], ys[-1] - ys[0]), ys.min(), ys.max()
        strokes[stroke, _X], strokes[stroke, _Y] = xs.mean(), (ys.mean() + (top + bottom) / 2) / 2
        strokes[stroke, _LENGTH], strokes[stroke, _HEIGHT] = length, bottom - top
        strokes[stroke, _CHORD] = chord
        # A curved stroke may be a whole word, whose width says nothing about the letters' size.
        strokes[stroke, _SIZE] = chord if chord > 0.9 * length else bottom - top
        start = end
    return strokes


@kernel
def _usual_size(strokes: Floats) -> float:
    """The median size, with each stroke counting by the root of its length: an underline is only one."""
    order, total, passed, size = _ranked(strokes[:, _SIZE].copy()), 0.0, 0.0, 0.0
    for stroke in order:
        total += np.sqrt(strokes[stroke, _LENGTH])
    for stroke in order:
        passed, size = passed + np.sqrt(strokes[stroke, _LENGTH]), strokes[stroke, _SIZE]
        if passed >= 0.6 * total:
            break
    return size


@kernel
def _slope(strokes: Floats, usual: float) -> float:
    """Of the moves from each stroke to the next that go on along a line."""
    across, down, last = 8 * usual, 0.0, -1
    for stroke in range(len(strokes)):
        if strokes[stroke, _SIZE] >= 0.6 * usual:
            right, fall = strokes[stroke, _X] - strokes[last, _X], strokes[stroke, _Y] - strokes[last, _Y]
            if last >= 0 and right > -usual and abs(fall) < 1.5 * usual + 0.2 * right:
                across, down = across + right, down + fall
            last = stroke
    # Short lines show no slope, and the step down to the next one would pass for it.
    return down / across if across > 12 * usual else 0.0


@kernel
def _without_gaps(lines: Integers) -> Integers:
    numbers = np.zeros(lines.max() + 1, np.int64)
    for line in lines:
        numbers[line] = 1
    renumbered: Integers = numbers.cumsum()[lines] - 1
    return renumbered


@kernel
def _nearest_line(
    strokes: Floats, lines: Integers, count: int, stroke: int, usual: float
) -> tuple[int, float]:
    offsets, gaps, weights = np.zeros(count), np.zeros(count), np.zeros(count)
    for other, line in enumerate(lines):
        if line >= 0 and other != stroke and strokes[other, _LENGTH] >= 0.6 * usual:
            gap = abs(strokes[other, _X] - strokes[stroke, _X])
            weight = strokes[other, _LENGTH] / (1 + (gap / (3 * usual)) ** 2) ** 2
            offsets[line] += weight * (strokes[other, _Y] - strokes[stroke, _Y])
            gaps[line] += weight * gap
            weights[line] += weight
    nearest, least = 0, np.inf
    for line in range(count):
        distance = (abs(offsets[line]) - _LEEWAY * min(gaps[line], 8 * usual * weights[line])) / weights[line]
        if distance < least:
            nearest, least = line, distance
    return nearest, least


@kernel
def _numbered(strokes: Floats, lines: Integers, count: int, usual: float) -> Integers:
    """Orders the lines from the top, and joins those that only continue each other."""
    lengths, levels, heights = np.zeros(count), np.zeros(count), np.zeros(count)
    is_word = np.zeros(count, np.bool_)
    for stroke, line in enumerate(lines):
        lengths[line] += strokes[stroke, _LENGTH]
        levels[line] += strokes[stroke, _LENGTH] * strokes[stroke, _Y]
        is_round = strokes[stroke, _LENGTH] > max(1.6 * strokes[stroke, _CHORD], usual)
        if strokes[stroke, _HEIGHT] > (0.35 if is_round else 0.85) * usual:
            heights[line] = max(heights[line], strokes[stroke, _HEIGHT])
        is_word[line] |= is_round
    # What was written between two strokes of another line belongs to that.
    for line in range(count):
        own = np.flatnonzero(lines == line)
        is_word[line] &= not (
            own[0] > 0 and own[-1] < len(lines) - 1 and lines[own[0] - 1] == lines[own[-1] + 1]
        )
    order, numbers = _ranked(levels / lengths), np.zeros(count, np.int64)
    length, level, height = lengths[order[0]], levels[order[0]], heights[order[0]]
    for at in range(1, count):
        line = order[at]
        distance = levels[line] / lengths[line] - level / length
        clear = min(_CLEAR * (height + heights[line]) / 2, _SPACING * usual)
        lesser = line if lengths[line] < length else order[at - 1]
        is_mark = 5 * min(length, lengths[line]) < max(length, lengths[line]) and not is_word[lesser]
        is_mark &= heights[lesser] < 0.85 * max(height, heights[line])
        if distance > (
            max(clear, _REACH * usual) if height and heights[line] and not is_mark else _FAR * usual
        ):
            numbers[line], length, level, height = numbers[order[at - 1]] + 1, 0.0, 0.0, 0.0
        else:
            numbers[line] = numbers[order[at - 1]]
        length, level, height = length + lengths[line], level + levels[line], max(height, heights[line])
    return numbers[lines]


@kernel
def _ranked(values: Floats) -> Integers:
    """`argsort` by insertion, which compiles in a tenth of the time."""
    order = np.zeros(len(values), np.int64)
    for at, value in enumerate(values):
        place = at
        while place and values[order[place - 1]] > value:
            order[place] = order[place - 1]
            place -= 1
        order[place] = at
    return order
