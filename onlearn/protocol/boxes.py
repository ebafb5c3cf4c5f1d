"""A drawing with the box that it was written in: `{strokes, box}`.

A request's `box` goes into its samples, so whatever holds, stores or copies a sample keeps the box too.
"""

from typing import Any

_FIELDS = {"strokes", "box"}


def is_boxed(x: Any) -> bool:
    return type(x) is dict and x.keys() == _FIELDS


def boxed(x: Any, box: Any) -> Any:
    """A sample that has a box keeps its own."""
    return x if box is None or is_boxed(x) else {"strokes": x, "box": box}


def unboxed(x: Any) -> tuple[Any, Any]:
    """The strokes, and the box or None."""
    return (x["strokes"], x["box"]) if is_boxed(x) else (x, None)
