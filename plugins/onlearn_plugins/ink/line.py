"""The `ink_line` extractor."""

from typing import Any

import numpy as np

from onlearn.sdk import Floats, Rejected, SampleTooLarge, Sequences
from onlearn_plugins.ink.base import InkExtractor
from onlearn_plugins.ink.levelling import lay_out
from onlearn_plugins.ink.page import lines_of
from onlearn_plugins.ink.strays import writing_in
from onlearn_plugins.ink.strokes import read_strokes

_MOST_STROKES, _MOST_LINES = 2000, 100


class InkLine(InkExtractor):
    """A line or a page of handwriting, levelled and in reading order, for the task `transcribe`.

    A sample is a list of strokes, as for `ink`. Its unit, origin, sampling rate, tilt and slant make no
    difference. A stroke that was added late, such as a dot, is put where it belongs, and
    an underline is left out.

    Two samples have no ink. `{"text_only": true}` teaches only the words of its text, and
    `{"starter": bytes}` is what `onlearn alphabet` sends.
    """

    name = "ink_line"
    kind = Sequences
    usual_task = "transcribe"
    recommends = ("ctc",)

    def extract(self, x: Any) -> Sequences:
        if type(x) is dict and x.keys() == {"text_only"} and x["text_only"] is True:
            return Sequences([np.zeros((0, 4))], [None])
        if type(x) is dict and x.keys() == {"starter"}:
            if type(x["starter"]) is not bytes:
                raise Rejected("`starter` must be the bytes of a starter; `onlearn alphabet` sends them")
            return Sequences([np.zeros((0, 4))], [x["starter"]])
        return Sequences([_levelled(x)], [None])


def _levelled(x: Any) -> Floats:
    points, ends = read_strokes(x)
    if len(ends) > _MOST_STROKES:
        raise SampleTooLarge(f"it has {len(ends):,} strokes; send at most {_MOST_STROKES:,} at a time")
    # By a power of two, which rounds nothing, so that no square of a coordinate overflows or vanishes.
    points = np.ldexp(points, -np.frexp(np.abs(points).max())[1])
    numbers = None
    if not (kept := writing_in(points, ends)).all():
        ends = kept.cumsum()[ends - 1]
        numbers = np.flatnonzero(np.diff(ends, prepend=0))
        points, ends = points[kept], ends[numbers]
    lines = lines_of(points, ends)
    if lines.max() >= _MOST_LINES:
        raise SampleTooLarge(f"it has over {_MOST_LINES} lines; send fewer at a time")
    rows = lay_out(points, ends, lines)
    if numbers is not None:
        rows[:, 2] = numbers[rows[:, 2].astype(int)]
    return rows
