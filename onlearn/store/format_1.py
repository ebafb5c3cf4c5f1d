"""Converts the body of a format 1 row. Nothing else in that format differs from today's.

There one float per lesson stood for a label's place or a value, with NaN for none.
"""

from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from onlearn.protocol.errors import Invalid
from onlearn.protocol.requests import Label
from onlearn.store.errors import Damaged
from onlearn.store.lessons import Lessons, encode, unpack_hook
from onlearn.store.targets import ABSENT, GIVEN, Array, Targets


class _FirstLessons(Struct, array_like=True):
    xs: msgspec.Raw
    ys: Array
    labels: list[Label]
    user: Any = None
    key: Any = None
    ids: Any = None
    weights: Any = None
    old_ys: Array | None = None
    old_weights: Any = None
    predicted: Any = None
    served: Array | None = None
    places: Any = None
    cut_off: Any = 0
    columns: Any = None
    certainty: Any = None


_decode = msgspec.msgpack.Decoder(_FirstLessons, dec_hook=unpack_hook).decode


def converted(body: bytes) -> bytes:
    try:
        old = _decode(body)
    except (ValueError, TypeError, Invalid):
        raise Damaged("a row does not hold lessons") from None
    if old.served is not None and old.certainty is None:
        # Only held samples were served, and among two labels one probability gives the other.
        old.certainty = np.maximum(old.served, 1 - np.maximum(old.served, 0))
    same = {name: getattr(old, name) for name in Lessons.__struct_fields__ if hasattr(old, name)}
    replaced = None if old.old_ys is None else _targets(old.old_ys, old.labels)
    targets = _targets(old.ys, old.labels)
    return encode(Lessons(**same, targets=targets, replaced=replaced, replaced_weights=old.old_weights))


def _targets(ys: Array, labels: list[Label]) -> Targets:
    absent = np.isnan(ys)
    states = np.where(absent, ABSENT, GIVEN).astype(np.uint8) if absent.any() else None
    if not labels:
        return Targets(values=ys, states=states)
    # A place that no label has stays wrong, for `verify` to find.
    return Targets(labels, np.where(absent, -1, ys.clip(-2, len(labels))).astype(np.int32), states=states)
