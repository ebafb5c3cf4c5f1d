"""The lines of Quick, Draw!'s files, raw and simplified, whose strokes are `[[xs], [ys], [times]?]`."""

from typing import Any

from onlearn.client.batches import Sample
from onlearn.io.errors import BadRow

# One of these beside `drawing` tells the format. Its strokes cannot: two lists of two are also two points.
KEYS = ("word", "key_id", "countrycode")


def is_quickdraw(row: dict[str, Any]) -> bool:
    return "drawing" in row and "strokes" not in row and any(key in row for key in KEYS)


def read_quickdraw(place: str, row: dict[str, Any]) -> Sample:
    if not isinstance(drawing := row["drawing"], list) or not all(map(_is_stroke, drawing)):
        raise BadRow(
            f'{place}: in a QuickDraw file, each stroke of "drawing" must be [[xs], [ys]] or '
            "[[xs], [ys], [times]], with lists of one length"
        )
    if type(id := row.get("key_id")) not in (str, int, type(None)):
        raise BadRow(f'{place}: "key_id" must be text or an integer')
    strokes = [list(map(list, zip(*stroke, strict=True))) for stroke in drawing]
    return Sample(strokes, row.get("word"), None if id is None else str(id))


def _is_stroke(stroke: Any) -> bool:
    return (
        isinstance(stroke, list)
        and len(stroke) in (2, 3)
        and all(isinstance(column, list) and len(column) == len(stroke[0]) for column in stroke)
    )
