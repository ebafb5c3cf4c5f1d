"""What the lessons of a row teach. One layout serves every task, so that no new task needs a new format."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from onlearn.protocol.requests import Label
from onlearn.protocol.texts import composed

Array = NDArray[Any]

# A lesson has a target, or brings its sample alone, or brings nothing, as when it only takes another back.
GIVEN, UNLABELLED, ABSENT = range(3)
# In a list of targets, it stands for `UNLABELLED`, as None does for `ABSENT`.
NO_TARGET: Any = object()


class Targets(Struct, array_like=True, omit_defaults=True, forbid_unknown_fields=True):
    # The distinct labels or texts, and each lesson's place among them: −1 unless its target is `GIVEN`.
    names: list[Label] = []
    codes: Array | None = None
    # Each lesson's number: NaN unless its target is `GIVEN`.
    values: Array | None = None
    # None if all are `GIVEN`.
    states: Array | None = None
    # Reserved, and refused unless nil. For several labels: where each lesson's run of `codes` begins.
    offsets: None = None
    # For an action, which is in `codes` and has its reward in `values`: how likely it was to be taken.
    probabilities: None = None

    @classmethod
    def of(cls, targets: Sequence[Any]) -> Self:
        """Of labels, texts or floats, among which there may be None and `NO_TARGET`."""
        states = [ABSENT if each is None else UNLABELLED if each is NO_TARGET else GIVEN for each in targets]
        made = cls(states=np.array(states, np.uint8) if any(states) or not states else None)
        given = [each for each, state in zip(targets, states, strict=True) if state == GIVEN]
        if given and isinstance(given[0], float):
            made.values = np.array([each if isinstance(each, float) else np.nan for each in targets])
        elif given:
            codes = {name: code for code, name in enumerate(dict.fromkeys(given))}
            made.names, made.codes = (
                list(codes),
                np.array([codes.get(each, -1) for each in targets], np.int32),
            )
        return made

    def __len__(self) -> int:
        column = self.codes if self.codes is not None else self.states if self.values is None else self.values
        return 0 if column is None else len(column)

    def __getitem__(self, index: int) -> Any:
        if self.states is not None and self.states[index] != GIVEN:
            return NO_TARGET if self.states[index] == UNLABELLED else None
        if self.codes is not None:
            return self.names[self.codes[index]]
        assert self.values is not None
        return float(self.values[index])

    def tolist(self) -> list[Any]:
        return list(map(self.__getitem__, range(len(self))))

    def composed(self) -> "Targets":
        """With one spelling of each label. Unsound ones are left for `is_sound` to find."""
        if list(map(composed, self.names)) == self.names or not self.is_sound(len(self)):
            return self
        return Targets.of(list(map(composed, self.tolist())))

    def present(self) -> Array:
        """Per lesson, whether it brings anything."""
        return np.ones(len(self), bool) if self.states is None else self.states != ABSENT

    def unlabelled(self) -> Array | None:
        """Per lesson, whether it brings its sample alone. None if none does."""
        return self.states == UNLABELLED if self.states is not None and UNLABELLED in self.states else None

    def equal_to(self, wanted: Label | float) -> Array:
        if self.values is not None and type(wanted) in (int, float):
            return np.equal(self.values, float(wanted))
        wanted = composed(wanted)
        same = [code for code, name in enumerate(self.names) if type(name) is type(wanted) and name == wanted]
        return np.zeros(len(self), bool) if self.codes is None else np.isin(self.codes, same)

    def take(self, kept: Array) -> "Targets":
        """Those at the indices `kept`, with no trace of the others."""
        columns = (None if each is None else each[kept] for each in (self.codes, self.values, self.states))
        taken = Targets([], *columns)  # type: ignore[arg-type]
        if taken.codes is not None:
            given = taken.codes >= 0
            used, taken.codes[given] = np.unique(taken.codes[given], return_inverse=True)
            taken.names = [self.names[code] for code in used.tolist()]
        return taken

    def is_sound(self, count: int) -> bool:
        """For targets that came from outside the data folder."""
        columns = (self.codes, np.int32), (self.values, np.float64), (self.states, np.uint8)
        if not all(is_column(values, count, dtype) for values, dtype in columns):
            return False
        states = np.zeros(count) if self.states is None else self.states
        if self.codes is not None:
            named = (self.codes >= 0) & (self.codes < len(self.names))
            fits = self.values is None and np.where(states == GIVEN, named, self.codes == -1).all()
        elif self.values is not None:
            fits = np.where(states == GIVEN, np.isfinite(self.values), np.isnan(self.values)).all()
        else:
            fits = (states != GIVEN).all()
        distinct = len(set(self.names)) == len(self.names) and len(set(map(type, self.names))) <= 1
        return bool(
            fits and distinct and (states <= ABSENT).all() and (self.codes is not None or not self.names)
        )


def is_column(values: Array | None, count: int, dtype: type) -> bool:
    return values is None or (values.shape == (count,) and values.dtype == dtype)
