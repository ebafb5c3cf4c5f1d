"""A line without its accents, from which a network learns that it is the accent that makes an é."""

from collections.abc import Collection
from unicodedata import normalize

import numpy as np

from onlearn.sdk import Floats
from onlearn_plugins.lines.frames import STROKE, X, Y
from onlearn_plugins.lines.kept import Line

# In the units of levelled ink, where a small letter is 2.2 high about the middle line.
_ABOVE, _LARGEST, _CLEAR, _NEAR = -0.8, 3.0, 0.2, 4.0


def plain_letter(character: str) -> str:
    return normalize("NFD", character)[0]


def without_marks(line: Line, accented: Collection[str], places: Floats) -> Line | None:
    """`places` has the x of each accented letter. None if no mark stands there."""
    ink = line.ink
    kept = np.ones(len(ink), np.bool_)
    for stroke in np.unique(ink[:, STROKE]):
        own = ink[:, STROKE] == stroke
        kept &= ~(own & _is_mark(ink[own, :STROKE], ink[~own, :STROKE], places))
    if kept.all() or not kept.any():
        return None
    plain = line.text.translate({ord(each): plain_letter(each) for each in accented})
    return Line.of(ink[kept], plain, weight=line.weight)


def _is_mark(points: Floats, others: Floats, places: Floats) -> bool:
    if points[:, Y].max() > _ABOVE or np.ptp(points, axis=0).max() > _LARGEST:
        return False
    if abs(places - points[:, X].mean()).min(initial=np.inf) > _NEAR:
        return False
    return all(np.hypot(*(others - point).T).min(initial=np.inf) > _CLEAR for point in points)
