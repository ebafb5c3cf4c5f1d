"""The samples of one journal row, as columns, with every effect resolved: replay looks nothing up."""

from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from onlearn.protocol.arrays import is_packed, pack_array, unpack_array
from onlearn.protocol.errors import Invalid
from onlearn.protocol.requests import ColumnNames, Label, Name
from onlearn.store.errors import Damaged

Array = NDArray[Any]

MAX_WEIGHT = 1e6
# In `served`: the label was not among the model's when the prediction was given.
UNSEEN = -1.0


class Lessons(Struct, array_like=True):
    # A list of samples, or an array with a sample per row.
    xs: Any
    # Places in `labels`, or values to regress on. NaN only takes the old lesson back.
    ys: Array
    labels: list[Label]
    user: Name | None = None
    key: Name | None = None
    ids: list[Name | None] | None = None
    weights: Array | None = None
    # The lessons that corrections replace, like `ys` and `weights`. NaN where there is none.
    old_ys: Array | None = None
    old_weights: Array | None = None
    # The value predicted, or the digest of the label: its text would outlive a `forget` of that label.
    predicted: Array | None = None
    # For a late label, the probability that it was given at the time. Otherwise NaN.
    served: Array | None = None
    # Each lesson's place among the row's changes, once there are gaps.
    places: Array | None = None
    # How many places were cut off the front of the row since it was first written.
    cut_off: Annotated[int, Meta(ge=0, le=2**32)] = 0
    # The names of a vector's numbers, in the first row that brought any.
    columns: ColumnNames | None = None
    # For a sample that was held, the probability that `predicted` was given at the time. Otherwise NaN.
    certainty: Array | None = None

    def __len__(self) -> int:
        return len(self.ys)

    def all_places(self) -> Array:
        return np.arange(len(self)) if self.places is None else self.places

    def label_at(self, y: float) -> Any:
        """What a value of `ys` or `old_ys` stands for."""
        if y != y:
            return None
        return self.labels[int(y)] if self.labels else float(y)

    def were_held(self) -> Array:
        """A row without `certainty` has only `served` to tell by."""
        chances = self.served if self.certainty is None else self.certainty
        return np.zeros(len(self), bool) if chances is None else ~np.isnan(chances)

    def chances_served(self, index: int) -> tuple[float, float]:
        """The probabilities of a late label and of `predicted`. Among two labels, one gives the other."""
        chance = UNSEEN if self.served is None else float(self.served[index])
        if self.certainty is not None and not np.isnan(self.certainty[index]):
            return chance, float(self.certainty[index])
        return chance, max(chance, 1 - max(chance, 0.0))

    def take(self, kept: Array) -> "Lessons":
        """The lessons at the indices `kept`, with no trace of the others."""

        def column(values: Any) -> Any:
            if isinstance(values, list):
                return [values[index] for index in kept]
            return None if values is None else values[kept]

        taken = Lessons(
            column(self.xs),
            column(self.ys),
            self.labels,
            self.user,
            self.key,
            column(self.ids),
            column(self.weights),
            column(self.old_ys),
            column(self.old_weights),
            column(self.predicted),
            column(self.served),
            column(self.all_places()),
            self.cut_off,
            self.columns,
            column(self.certainty),
        )
        if self.labels:
            used = np.unique(taken.ys if taken.old_ys is None else np.append(taken.ys, taken.old_ys))
            used = used[~np.isnan(used)]
            taken.labels = [self.labels[int(place)] for place in used]
            for ys in (taken.ys, taken.old_ys):
                if ys is not None:
                    ys[:] = np.where(np.isnan(ys), np.nan, np.searchsorted(used, ys))
        return taken

    def verify(self, span: int) -> None:
        """Checks lessons that came from outside the data folder."""
        count = len(self.ys)
        numbers = (self.ys, self.weights, self.old_ys, self.old_weights, self.served, self.certainty)
        if not (
            isinstance(self.xs, list | np.ndarray)
            and len(self.xs) == count > 0
            and (self.ids is None or len(self.ids) == count)
            and all(_is_column(values, count, np.float64) for values in numbers)
            and self.predicted is not None
            and _is_column(self.predicted, count, np.int64 if self.labels else np.float64)
            and _is_column(self.places, count, np.int64)
            and (self.old_ys is None) == (self.old_weights is None)
        ):
            raise Damaged("a row's columns do not fit each other")
        places = self.all_places()
        targets = self.ys if self.old_ys is None else np.append(self.ys, self.old_ys)
        targets = targets[~np.isnan(targets)]
        if not (
            len(set(self.labels)) == len(self.labels)
            and len(set(map(type, self.labels))) <= 1
            and not np.isnan(self.ys if self.old_ys is None else np.fmax(self.ys, self.old_ys)).any()
            and ((places >= 0) & (places < span)).all()
            and (np.diff(places) > 0).all()
            and (np.isin(targets, np.arange(len(self.labels))) if self.labels else np.isfinite(targets)).all()
            and all(
                w is None or ((w > 0) & (w <= MAX_WEIGHT)).all() for w in (self.weights, self.old_weights)
            )
            and all(p is None or not (np.abs(p) > 1.001).any() for p in (self.served, self.certainty))
        ):
            raise Damaged("a row holds values that no lesson can have")


class _WithoutSamples(Lessons, array_like=True):
    xs: msgspec.Raw


def _is_column(values: Array | None, count: int, dtype: type) -> bool:
    return values is None or (values.shape == (count,) and values.dtype == dtype)


def _pack(value: Array | np.generic) -> Any:
    return value.item() if isinstance(value, np.generic) else pack_array(value)


def _unpack(_: type, value: Any) -> Array:
    if not is_packed(value):
        raise TypeError("expected a packed array")
    return unpack_array(value)


encode = msgspec.msgpack.Encoder(enc_hook=_pack).encode
_decode = msgspec.msgpack.Decoder(Lessons, dec_hook=_unpack).decode
_decode_without_samples = msgspec.msgpack.Decoder(_WithoutSamples, dec_hook=_unpack).decode


def decode_lessons(body: bytes, samples: bool = True) -> Lessons:
    """Without `samples`, `xs` is skipped, which makes a search through the history cheap."""
    try:
        lessons = _decode(body) if samples else _decode_without_samples(body)
        if is_packed(lessons.xs):
            lessons.xs = unpack_array(lessons.xs)
    except (ValueError, TypeError, Invalid):
        raise Damaged("a row does not hold lessons") from None
    return lessons
