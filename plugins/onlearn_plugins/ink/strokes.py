"""Reads a drawing out of a raw sample."""

import math
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np

from onlearn.sdk import Floats, Integers, Rejected, read_numbers

_DRAWING = "send a list of strokes, each a list of points: [[[x, y], [x, y]], [[x, y]]]"
_POINT = "a point must be [x, y], [x, y, t] or {x, y, t?}"
_POINT_FIELDS = ({"x", "y"}, {"x", "y", "t"})


def read_strokes(x: Any) -> tuple[Floats, Integers]:
    """Every point as a row of x and y, and the row at which each stroke ends. Empty strokes are left out."""
    if type(x) is dict and "dtype" in x:
        x = read_numbers(x)
    if isinstance(x, np.ndarray):
        points, lengths = _read_packed(x)
    elif type(x) is list:
        points, lengths = _read_listed(x)
    else:
        raise Rejected(f"x is not a drawing; {_DRAWING}")
    if np.isnan(points).any():
        raise Rejected("a point's x or y is NaN or nil; send finite numbers")
    return points, np.cumsum(lengths, dtype=np.int64)


def count_points(x: Any) -> int:
    """Without reading them. What is not a stroke counts for nothing."""
    return sum(map(_stroke_length, x)) if type(x) is list else _packed_length(x)


def _stroke_length(stroke: Any) -> int:
    return len(stroke) if type(stroke) is list else _packed_length(stroke)


def _packed_length(x: Any) -> int:
    shape = x.get("shape") if type(x) is dict else getattr(x, "shape", None)
    if isinstance(shape, list | tuple) and len(shape) in (2, 3) and all(type(side) is int for side in shape):
        return math.prod(shape[:-1]) if shape[-1] else 0
    return 0


def _read_packed(drawing: Any) -> tuple[Floats, list[int]]:
    if drawing.ndim not in (2, 3) or drawing.shape[-1] not in (2, 3):
        raise Rejected(
            "a packed drawing must have the shape [strokes, points, 2 or 3], or [points, 2 or 3] "
            f"for one stroke, not {list(drawing.shape)}"
        )
    count, length = drawing.size // drawing.shape[-1], drawing.shape[-2]
    _check_not_empty(count)
    points = read_numbers(drawing, "the drawing").reshape(count, -1)
    return points[:, :2].copy(), [length] * (count // length)


def _read_listed(drawing: list[Any]) -> tuple[Floats, list[int]]:
    # A line has dozens of strokes, and is read sixty times a second: the usual form is read in one go.
    every = list(chain.from_iterable(drawing)) if set(map(type, drawing)) == {list} else []
    if set(map(type, every)) == {list} and set(map(len, every)) in ({2}, {3}):
        with suppress(Rejected):
            numbers = read_numbers(list(chain.from_iterable(every))).reshape(len(every), -1)
            return np.ascontiguousarray(numbers[:, :2]), list(filter(None, map(len, drawing)))
    strokes = []
    for number, stroke in enumerate(drawing):
        if type(stroke) is list and not stroke:
            continue
        points = _read_stroke(stroke, f"stroke {number}")
        if len(points):
            strokes.append(points[:, :2])
    _check_not_empty(len(strokes))
    return np.ascontiguousarray(np.concatenate(strokes)), [len(points) for points in strokes]


def _read_stroke(stroke: Any, what: str) -> Floats:
    if type(stroke) is list:
        if set(map(type, stroke)) != {list} or set(map(len, stroke)) not in ({2}, {3}):
            stroke = [_read_point(point, what) for point in stroke]
        numbers = read_numbers(list(chain.from_iterable(stroke)), f"each point of {what}")
        return numbers.reshape(len(stroke), -1)
    if not (isinstance(stroke, np.ndarray) or (type(stroke) is dict and "dtype" in stroke)):
        raise Rejected(f"{what} is not a list of points; {_DRAWING}")
    points = read_numbers(stroke, what)
    if points.ndim != 2 or points.shape[1] not in (2, 3):
        raise Rejected(f"packed {what} must have the shape [points, 2 or 3], not {list(points.shape)}")
    return points


def _read_point(point: Any, what: str) -> list[Any]:
    if type(point) is dict:
        if point.keys() in _POINT_FIELDS:
            return [point["x"], point["y"], point.get("t")]
        if point.get("shape") in ([2], [3]):
            point = read_numbers(point, f"each point of {what}").tolist()
    if type(point) is not list or len(point) not in (2, 3):
        raise Rejected(f"in {what}, {_POINT}; {_DRAWING}")
    return [*point, None][:3]


def _check_not_empty(count: int) -> None:
    if count == 0:
        raise Rejected(f"the drawing is empty; {_DRAWING}")
