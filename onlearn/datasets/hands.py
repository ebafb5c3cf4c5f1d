"""Writes whole lines in an invented hand, from print to fully joined."""

import math
from random import Random

import numpy as np
from numpy.typing import NDArray

from onlearn.datasets.cursive import HURRIED
from onlearn.datasets.digits import DIGITS
from onlearn.datasets.letters import CAPITALS, SMALL
from onlearn.datasets.marks import MARKS
from onlearn.datasets.variations import read_stroke

# The points that a stroke's curve runs through, as x + yj, and whether each is a corner.
Plan = list[tuple[complex, bool]]
Stroke = NDArray[np.float64]

FORMS = {
    character: [
        [[(complex(*point), corner) for point, corner in read_stroke(stroke)] for stroke in form.split("|")]
        for form in (*forms, *HURRIED.get(character, ()))
    ]
    for character, forms in (SMALL | CAPITALS | DIGITS | MARKS).items()
}
_BASELINE, _WAIST = 10.0, 4.0
_STEPS = 5


class Hand:
    """One writer's habits. Small letters are 6 high, and y grows downwards."""

    def __init__(self, random: Random) -> None:
        self._random = random
        between = random.uniform
        self._joins = random.choice([0, 0, 0.15, 0.3, 0.5, 0.7, 0.9, 1])
        self._loops, self._defers = between(-0.3, 1), random.choice([0, 0.5, 1])
        self._dots, self._drags = random.choice([0.1, 0.7, 1, 1, 1]), random.choice([0, 0, 0.1, 0.4])
        self._hooks, self._leads = random.choice([0, 0.1, 0.5]), random.choice([0, 0, 0.1, 0.7])
        self._left_handed = random.random() < 0.1
        self._ascent, self._descent = between(0.7, 2.1), between(0.7, 2.2)
        self._width, self._slant = self._about(1.05, 0.2), random.gauss(0.1, 0.2)
        self._spacing, self._word_gap = between(0.2, 3), between(4, 13)
        self._care, self._haste = between(0.5, 1.4), between(0.05, 0.55)
        self._own = dict[str, list[Plan]]()

    def write(self, text: str) -> list[Stroke]:
        """Of characters in `FORMS`, and spaces."""
        plans, left = list[Plan](), 0.0
        for word in text.split():
            left = self._write_word(word, left, plans) + self._spacing + self._about(self._word_gap, 0.2)
        slope = self._random.gauss(0, 0.02)
        curves = (self._curve(plan) for plan in plans)
        return [np.column_stack([z.real - self._slant * z.imag, z.imag + slope * z.real]) for z in curves]

    def _write_word(self, word: str, left: float, plans: list[Plan]) -> float:
        random, deferred, can_join = self._random, list[Plan](), False
        size, drift = self._about(1, 0.07), random.gauss(0, 0.5)
        for place, character in enumerate(word):
            size *= self._about(0.99 if character.islower() else 1, 0.03)
            drift += random.gauss(0, 0.2)
            left += 0 if character.isalpha() else random.uniform(0, 3.5)
            first, *others = strokes = self._letter(character, left, size, drift)
            reach = max(point.real for stroke in strokes for point, _ in stroke)
            if character in "tf":
                reach -= random.uniform(0, 1.5)
            left = max(reach + self._spacing + random.gauss(0, 0.5), left + 1)
            joins = character.islower() and len(first) > 1
            if joins and can_join and random.random() < self._joins * (0.75 if character in "acdgq" else 1):
                plans[-1] += self._entered(character, first)
            elif joins and place == 0 and character not in "acdgoq" and random.random() < self._leads:
                plans.append([(complex(first[0][0].real - 2.5, random.uniform(7, 10)), False)])
                plans[-1] += self._entered(character, first)
            else:
                plans.append(first)
            can_join = (
                len(first) > 1 and character.isalpha() and (character.islower() or random.random() < 0.4)
            )
            for stroke in others:
                is_dot = len(stroke) == 1
                if is_dot and character in "ij":
                    deferred += [stroke] * (random.random() < self._dots)
                elif character in "tx" and self._joins > 0.4 and random.random() < 0.6 * self._defers:
                    deferred.append(stroke)
                elif character.isalnum() and len(plans[-1]) > 1 and random.random() < self._drags:
                    plans[-1] += [(stroke[0][0], True), *stroke[1:]]
                else:
                    plans.append(stroke)
                    can_join = character.islower() and stroke[-1][0].real >= stroke[0][0].real
            if deferred and random.random() > max(self._defers, self._joins):
                plans += deferred
                deferred, can_join = [], False
        plans += deferred
        return left

    def _letter(self, character: str, left: float, size: float, drift: float) -> list[Plan]:
        random, care = self._random, self._care
        if character not in self._own or random.random() < 0.25:
            self._own[character] = [self._shaken(stroke, 0.3) for stroke in self._form(character)]
        small = character.islower()
        height = (
            size
            * self._about(1, (0.14 if character.isdigit() else 0.1) * care)
            * (1 if small else 0.6 + 0.4 * self._ascent)
        )
        width = size * self._width * self._about(1, 0.14 * care) * (1 if small else 0.7 + 0.25 * self._ascent)
        ascent, descent = self._about(self._ascent, 0.17), self._about(self._descent, 0.17)
        lean, rise = random.gauss(0, 0.1 * care), random.gauss(0, (0.12 if small else 0.16) * care)
        waist, bow = random.gauss(0, 0.7 * care), random.gauss(0, 0.4 * care)
        strokes = []
        for stroke in self._own[character]:
            moved = complex(random.gauss(0, 0.35), random.gauss(0, 0.35)) * care
            if len(stroke) == 1:
                moved = 2 * moved + (random.uniform(0, 1.2) if small else 0)
            placed = Plan()
            for point, corner in self._shaken(stroke, 0.2 * care):
                x, y = (point + moved).real, (point + moved).imag
                if small:
                    y += min(y - _WAIST, 0) * (ascent - 1) + max(y - _BASELINE, 0) * (descent - 1)
                elif character.isalnum():
                    x, y = x + bow * math.sin(0.314 * y), y + waist * math.sin(0.314 * y)
                y = (y - _BASELINE - rise * (x - 2.5)) * height
                placed.append((complex(left + x * width - lean * (y + 3), y + _BASELINE + drift), corner))
            across = placed[-1][0] - placed[0][0]
            is_bar = len(placed) == 2 and across.real > 3 * abs(across.imag)
            strokes.append(placed[::-1] if is_bar and self._left_handed else placed)
        return strokes

    def _form(self, character: str) -> list[Plan]:
        """Some start a ring anywhere, and some write a digit from its end."""
        random = self._random
        first, *others = random.choice(FORMS[character])
        if character in "08O" and abs(first[0][0] - first[-1][0]) < 1.5 and random.random() < 0.5:
            start = random.randrange(len(first) - 1)
            first = first[start:-1] + first[: start + random.choice([0, 1, 1, 2])]
        if character in "089" and random.random() < 0.15:
            first = first[::-1]
        return [first, *others]

    def _entered(self, character: str, stroke: Plan) -> Plan:
        """A letter's first stroke, with the way into it from the letter before."""
        (start, _), (second, _), random = stroke[0], stroke[1], self._random
        if (
            character in "bfhkl"
            and start.imag < 2
            and second.imag > start.imag
            and random.random() < self._loops
        ):
            return [
                (complex(start.real + random.uniform(0.7, 2), (start.imag + 4) / 2), False),
                (start + 0.4, False),
                *stroke[1:],
            ]
        if character in "acdgoq" and second.real < start.real and random.random() < 0.6:
            return [(second + complex(-0.5, 0.3), False), (start, True), *stroke[1:]]
        is_round = second.real > start.real + 0.9 or (character in "mnrvwy" and random.random() < 0.4)
        return [(start, not is_round), *stroke[1:]]

    def _curve(self, plan: Plan) -> NDArray[np.complex128]:
        """A Catmull-Rom spline that stops at corners, blurred in time as a hurried hand does."""
        random = self._random
        if len(plan) == 1:
            flick = complex(random.gauss(0.1, 0.5), random.gauss(0.1, 0.5)) * random.choice([0, 0.5, 1.5])
            return np.array([plan[0][0], plan[0][0] + flick])
        if random.random() < self._hooks:
            plan = [
                (plan[0][0] + complex(random.gauss(-0.3, 0.6), random.gauss(0.3, 0.7)), False),
                (plan[0][0], True),
                *plan[1:],
            ]
        if random.random() < self._hooks:
            plan = [
                *plan[:-1],
                (plan[-1][0], True),
                (plan[-1][0] + complex(random.gauss(0.5, 0.5), random.gauss(-0.6, 0.7)), False),
            ]
        points = np.array([point for point, _ in plan])
        chords = np.diff(points)
        lengths = np.abs(chords) + 1e-6
        headings = np.concatenate([chords[:1], chords / lengths]) + np.concatenate(
            [chords / lengths, chords[-1:]]
        )
        headings *= np.array([not corner for _, corner in plan]) / (np.abs(headings) + 1e-6)
        t = np.arange(_STEPS) / _STEPS
        curve = points[:-1, None] + chords[:, None] * t * t * (3 - 2 * t)
        curve += lengths[:, None] * t * (1 - t) * (headings[:-1, None] * (1 - t) - headings[1:, None] * t)
        curve = np.concatenate([np.full(_STEPS, points[0]), curve.ravel(), np.full(_STEPS + 1, points[-1])])
        blur = np.exp(-0.5 * (np.arange(-_STEPS, _STEPS + 1) / (_STEPS * self._about(self._haste, 0.2))) ** 2)
        blurred: NDArray[np.complex128] = np.convolve(curve, blur / blur.sum(), "valid")
        # The pen may land late, or lift early.
        cut = [int(random.expovariate(1)) if len(plan) > 3 else 0 for _ in range(2)]
        return blurred[min(cut[0], 4) : len(blurred) - min(cut[1], 4)]

    def _shaken(self, stroke: Plan, deviation: float) -> Plan:
        gauss = self._random.gauss
        return [
            (point + complex(gauss(0, deviation), gauss(0, deviation)), corner) for point, corner in stroke
        ]

    def _about(self, usual: float, deviation: float) -> float:
        return usual * math.exp(self._random.gauss(0, deviation))
