"""Adds accents and guide lines to real letters, since no set of real ink has either."""

import math
import statistics
import unicodedata
from random import Random

import numpy as np

from benchmarks.datasets import Pairs
from benchmarks.handwriting_distortions import Drawing

_CEDILLA = "\N{COMBINING CEDILLA}"
# Drawn apart from the starter's own, as x + yj.
_ACCENTS: dict[str, list[list[complex]]] = {
    "\N{COMBINING ACUTE ACCENT}": [[-0.4, 0.4 - 0.9j]],
    "\N{COMBINING GRAVE ACCENT}": [[-0.4 - 0.9j, 0.4]],
    "\N{COMBINING CIRCUMFLEX ACCENT}": [[-0.7, -0.8j, 0.7]],
    "\N{COMBINING DIAERESIS}": [[-0.5 - 0.2j, -0.48 - 0.18j], [0.5 - 0.2j, 0.5 - 0.15j]],
    "\N{COMBINING TILDE}": [[-0.9, -0.45 - 0.5j, 0.4 - 0.1j, 0.9 - 0.6j]],
    "\N{COMBINING RING ABOVE}": [
        [
            -0.4j * (1 + complex(math.cos(turn * math.pi / 4), -math.sin(turn * math.pi / 4)))
            for turn in range(9)
        ]
    ],
    _CEDILLA: [[0, 0.4j, 0.4 + 0.7j, -0.3 + 1.1j]],
}
# In chars74k's unit: a capital's accent is no larger than a small letter's.
_SMALL_LETTER = 220


def with_accent(x: Drawing, letter: str, random: Random) -> Drawing:
    accent, points = unicodedata.normalize("NFD", letter)[1], np.concatenate(x)
    (left, top), (right, bottom) = points.min(axis=0).tolist(), points.max(axis=0).tolist()
    size = min(bottom - top, _SMALL_LETTER) * random.uniform(0.25, 0.45)
    down = bottom if accent == _CEDILLA else top - size * random.uniform(0.25, 0.9)
    across = (left + right) / 2 + size * random.gauss(0, 0.3)
    slant, rise = random.gauss(0, 0.2), random.gauss(0, 0.15)
    return x + [
        [[across + size * (p.real + slant * p.imag), down + size * (p.imag + rise * p.real)] for p in stroke]
        for stroke in _ACCENTS[accent]
    ]


def guide_box(pairs: Pairs) -> list[float]:
    """The one box in which the median capital reaches from 17% of the height to 72%."""
    heights = [[y for stroke in x for _, y in stroke] for x, label in pairs if label.isupper()]
    top, bottom = statistics.median(map(min, heights)), statistics.median(map(max, heights))
    side = (bottom - top) / 0.55
    return [0, top - 0.17 * side, side, side]
