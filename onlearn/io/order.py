"""Notices columns that come in another order than a model of vectors learned them in.

If it was taught without names, the only evidence is that the values lie where another column's used to.
"""

from collections.abc import Iterable, Sequence
from typing import Any

_MOST_COLUMNS = 200
_LEAST_LEARNED = 5

_Span = tuple[float, float]


def misplaced(rows: Sequence[Sequence[float]], learned: Sequence[Any]) -> list[int]:
    """The places of such columns, if there are at least two."""
    learned = [x for x in learned if type(x) is list and len(x) == len(rows[0])]
    if len(learned) < _LEAST_LEARNED or len(rows[0]) > _MOST_COLUMNS:
        return []
    spans = zip(map(_span, zip(*rows, strict=True)), map(_span, zip(*learned, strict=True)), strict=True)
    moved = {
        place: (new, old) for place, (new, old) in enumerate(spans) if new and old and not _near(new, old)
    }
    found = [place for place, (new, _) in moved.items() if any(_near(new, old) for _, old in moved.values())]
    return found if len(found) > 1 else []


def _span(values: Iterable[Any]) -> _Span | None:
    known = [value for value in values if type(value) in (int, float) and value == value]
    return (min(known), max(known)) if known else None


def _near(one: _Span, other: _Span) -> bool:
    return one[0] <= other[1] and other[0] <= one[1]
