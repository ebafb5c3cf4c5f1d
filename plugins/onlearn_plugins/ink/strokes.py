"""Reads a drawing out of a raw sample."""

import math
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate, chain
from operator import itemgetter
from typing import Any

import numpy as np

from onlearn.sdk import Floats, Integers, Rejected, kernel, read_numbers

_DRAWING = "send a list of strokes, each a list of points: [[[x, y], [x, y]], [[x, y]]]"
_POINT = "a point must be [x, y], [x, y, t] or a map with x and y"
BAD_BOX = "`box` must be [width, height] or [left, top, width, height], with sides above 0"
_FARTHEST = 1e15
_PLACE = itemgetter("x", "y")

Box = tuple[float, ...]


def read_box(x: Any) -> Box | None:
    """The box that the drawing came with, if any."""
    if not _is_boxed(x) or (box := x["box"]) is None:
        return None
    if type(box) is not list or not is_box(box):
        raise Rejected(BAD_BOX)
    return tuple(box)


def is_box(box: Sequence[Any]) -> bool:
    return (
        len(box) in (2, 4)
        and all(type(number) in (int, float) and abs(number) <= _FARTHEST for number in box)
        and min(box[-2:]) >= 1 / _FARTHEST
    )


def read_strokes(x: Any) -> tuple[Floats, Integers]:
    """Every point as a row of x and y, and the row at which each stroke ends. Empty strokes are left out."""
    if _is_boxed(x):
        # Also where it counts for nothing, so that no history holds a box that a fork could not read.
        read_box(x)
        x = x["strokes"]
    if type(x) is dict and "dtype" in x:
        x = read_numbers(x)
    if isinstance(x, np.ndarray):
        points, lengths = _read_packed(x)
    elif type(x) is list:
        points, lengths = _read_listed(x)
    else:
        raise Rejected(f"x is not a drawing; {_DRAWING}")
    if np.count_nonzero(np.isnan(points)):
        raise Rejected("a point's x or y is NaN or nil; send finite numbers")
    return points, np.array(list(accumulate(lengths)), np.int64)


@kernel
def stroke_start(ends: Integers, stroke: int) -> int:
    return int(ends[stroke - 1]) if stroke else 0


def count_points(x: Any) -> int:
    """Without reading them. What is not a stroke counts for nothing."""
    x = x["strokes"] if _is_boxed(x) else x
    return sum(map(_stroke_length, map(_points_of, x))) if type(x) is list else _packed_length(x)


def as_arrays(x: Any) -> Any:
    """A list of strokes with each as an array of x and y, unless one is bad."""
    with suppress(Rejected):
        if _is_boxed(x):
            read_box(x)
            return {**x, "strokes": as_arrays(x["strokes"])}
        if type(x) is list:
            strokes = [_read_stroke(each, "a stroke")[:, :2] for each in map(_points_of, x) if each != []]
            if strokes and not any(np.count_nonzero(np.isnan(stroke)) for stroke in strokes):
                return strokes
    return x


def _is_array_of_points(stroke: Any) -> bool:
    return type(stroke) is np.ndarray and stroke.shape[1:] == (2,) and len(stroke) > 0


def _is_boxed(x: Any) -> bool:
    return type(x) is dict and x.keys() == {"strokes", "box"}


def _points_of(stroke: Any) -> Any:
    """signature_pad keeps a stroke's points in a map, beside the pen's colour and width."""
    return stroke.get("points", stroke) if type(stroke) is dict else stroke


def _stroke_length(stroke: Any) -> int:
    return len(stroke) if type(stroke) is list or _is_array_of_points(stroke) else _packed_length(stroke)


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
    # A line has dozens of strokes, and is read sixty times a second: the usual forms are read in one go.
    if drawing and all(map(_is_array_of_points, drawing)):
        joined = drawing[0] if len(drawing) == 1 else np.concatenate(drawing)
        return read_numbers(joined, "the drawing"), list(map(len, drawing))
    drawing = list(map(_points_of, drawing))
    every = list(chain.from_iterable(drawing)) if set(map(type, drawing)) == {list} else []
    kinds = set(map(type, every))
    if kinds == {dict} or (kinds == {list} and set(map(len, every)) in ({2}, {3})):
        with suppress(Rejected, KeyError):
            rows = map(_PLACE, every) if kinds == {dict} else every
            numbers = read_numbers(list(chain.from_iterable(rows))).reshape(len(every), -1)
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
        if "x" in point and "y" in point:
            return [*_PLACE(point), None]
        if point.get("shape") in ([2], [3]):
            point = read_numbers(point, f"each point of {what}").tolist()
    if type(point) is not list or len(point) not in (2, 3):
        raise Rejected(f"in {what}, {_POINT}; {_DRAWING}")
    return [*point, None][:3]


def _check_not_empty(count: int) -> None:
    if count == 0:
        raise Rejected(f"the drawing is empty; {_DRAWING}")
