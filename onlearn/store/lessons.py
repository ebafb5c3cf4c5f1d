"""The samples of one journal row, as columns, with every effect resolved: replay looks nothing up."""

from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import replace

from onlearn.protocol.arrays import is_packed, pack_array, unpack_array
from onlearn.protocol.epochs import Epochs
from onlearn.protocol.errors import Invalid
from onlearn.protocol.requests import ColumnNames, Count, Finite, Name, Target
from onlearn.store.errors import Damaged
from onlearn.store.held import Digest
from onlearn.store.targets import Array, Targets, is_column

MAX_WEIGHT = 1e6
# In `served`: the label was not among the model's when the prediction was given.
UNSEEN = -1.0


class Origin(Struct, frozen=True, array_like=True):
    """The lesson of another model from which a sample was copied, and that model's `mark`."""

    mark: Count
    seq: Count
    time: Finite
    key: Name | None


class Lessons(Struct, array_like=True):
    # A list of samples, or an array with a sample per row.
    xs: Any
    targets: Targets
    user: Name | None = None
    key: Name | None = None
    ids: list[Name | None] | None = None
    weights: Array | None = None
    # The earlier lessons that these correct or take back. A target is absent where there is none.
    replaced: Targets | None = None
    replaced_weights: Array | None = None
    # In the task's own form: a value, or a label's digest, since its text would outlive a `forget` of it.
    predicted: Array | None = None
    # For a late label, the probability that it was given at the time. Otherwise NaN.
    served: Array | None = None
    # For a sample that was held, the probability that `predicted` was given at the time. Otherwise NaN.
    certainty: Array | None = None
    # Each lesson's place among the row's changes, once there are gaps.
    places: Array | None = None
    # How many places were cut off the front of the row since it was first written.
    cut_off: Annotated[int, Meta(ge=0, le=2**32)] = 0
    # The names of a vector's numbers, in the first row that brought any.
    columns: ColumnNames | None = None
    # The default label of each sample that was held with one, which a rollback gives back.
    defaults: list[Target | None] | None = None
    # The targets that each id had before the one that is `replaced`, oldest first.
    former: list[list[Target]] | None = None
    # The digest of the request's `source`, in a row that gives some id another target.
    source: Digest | None = None
    # How many passes its sender makes over these samples.
    epochs: Epochs = 1
    origins: list[Origin] | None = None

    def __len__(self) -> int:
        return len(self.targets)

    def all_places(self) -> Array:
        return np.arange(len(self)) if self.places is None else self.places

    def corrects(self) -> Array:
        return np.zeros(len(self), bool) if self.replaced is None else self.replaced.present()

    def were_held(self) -> Array:
        return np.zeros(len(self), bool) if self.certainty is None else ~np.isnan(self.certainty)

    def lost_targets(self, index: int) -> list[Target]:
        """All that a lesson's id had before it."""
        replaced = None if self.replaced is None else self.replaced[index]
        return [*(self.former[index] if self.former else ()), *([] if replaced is None else [replaced])]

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
            return (
                values.take(kept) if isinstance(values, Targets) else None if values is None else values[kept]
            )

        taken = {name: column(getattr(self, name)) for name in _PER_LESSON}
        return replace(self, **taken, places=self.all_places()[kept])

    def verify(self, span: int) -> None:
        """Checks lessons that came from outside the data folder."""
        count, weights = (
            len(self.xs) if isinstance(self.xs, list | np.ndarray) else 0,
            (self.weights, self.replaced_weights),
        )
        lists = self.ids, self.defaults, self.former, self.origins
        if not (
            count > 0
            and all(each is None or len(each) == count for each in lists)
            and all(each is None or each.is_sound(count) for each in (self.targets, self.replaced))
            and all(is_column(each, count, np.float64) for each in (*weights, self.served, self.certainty))
            and self.predicted is not None
            and self.predicted.shape == (count,)
            and is_column(self.places, count, np.int64)
            and (self.replaced is None) == (self.replaced_weights is None)
        ):
            raise Damaged("a row's columns do not fit each other")
        places = self.all_places()
        if not (
            (self.targets.present() | self.corrects()).all()
            and ((places >= 0) & (places < span)).all()
            and (np.diff(places) > 0).all()
            and all(w is None or ((w > 0) & (w <= MAX_WEIGHT)).all() for w in weights)
            and all(p is None or not (np.abs(p) > 1.001).any() for p in (self.served, self.certainty))
        ):
            raise Damaged("a row holds values that no lesson can have")


_PER_LESSON = set(Lessons.__struct_fields__) - {
    "user",
    "key",
    "places",
    "cut_off",
    "columns",
    "source",
    "epochs",
}


class _WithoutSamples(Lessons, array_like=True):
    xs: msgspec.Raw


def _pack(value: Array | np.generic) -> Any:
    return value.item() if isinstance(value, np.generic) else pack_array(value)


def unpack_hook(_: type, value: Any) -> Array:
    if not is_packed(value):
        raise TypeError("expected a packed array")
    return unpack_array(value)


encode = msgspec.msgpack.Encoder(enc_hook=_pack).encode
_decode = msgspec.msgpack.Decoder(Lessons, dec_hook=unpack_hook).decode
_decode_without_samples = msgspec.msgpack.Decoder(_WithoutSamples, dec_hook=unpack_hook).decode


def decode_lessons(body: bytes, samples: bool = True) -> Lessons:
    """Without `samples`, `xs` is skipped, which makes a search through the history cheap."""
    try:
        lessons = _decode(body) if samples else _decode_without_samples(body)
        if is_packed(lessons.xs):
            lessons.xs = unpack_array(lessons.xs)
    except (ValueError, TypeError, Invalid):
        raise Damaged("a row does not hold lessons") from None
    return lessons
