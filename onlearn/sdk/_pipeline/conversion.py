"""Turns the kind of features that an extractor makes into a kind that a learner takes."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk._pipeline.columns import FEW_ENTRIES, Columns
from onlearn.sdk._pipeline.fade_in import FadeIn
from onlearn.sdk._pipeline.hashing import distinct, keyed, records_as_tokens
from onlearn.sdk._pipeline.scaling import LARGEST, Scale
from onlearn.sdk.compiling import kernel
from onlearn.sdk.errors import BadState, Rejected, Unsuitable
from onlearn.sdk.features import Features, Floats, Integers, Outline, Records, Sparse, Tokens, Vectors
from onlearn.sdk.learner import Learner, State
from onlearn.sdk.names import Names

_SPARSE_COLUMNS = {Records: 1 << 16, Tokens: 1 << 19}
_DENSE_COLUMNS = {Records: 256, Tokens: 1024}
_MAX_WIDTH = (1 << 31) - 1


class Conversion:
    """Changes nothing: the learner takes the extractor's own kind."""

    # The columns that the learner sees.
    width = 0
    # Whether a lesson changes, beyond their width, how later samples are converted.
    learns = False

    def check(self, features: Any) -> None:
        """Raises `Rejected` for features that do not fit the earlier ones."""

    def convert(self, features: Any, *, learn: bool) -> Any:
        """Remembers something of the features only if `learn`."""
        return features

    def unscaled(self, features: Any, *, learn: bool) -> Any:
        """The first half of `convert`, whose result does not go out of date."""
        return self.convert(features, learn=learn)

    def scaled(self, features: Any, *, learn: bool) -> Any:
        """The second half."""
        return features

    def foresee(self, features: Any) -> tuple[int, Any]:
        """Its own bytes after learning `features`, which may be None, and what to tell `Learner.memory`."""
        return 0, features

    def column_names(self, names: Names) -> Callable[[int], str]:
        return names.column

    def state(self) -> State:
        return {}

    def restore(self, state: State) -> None:
        """Takes `state` back, or raises `BadState`."""


class _RecordsAsTokens(Conversion):
    def convert(self, features: Records, *, learn: bool) -> Tokens:
        return records_as_tokens(features)

    def foresee(self, features: Records | None) -> tuple[int, Any]:
        return 0, None if features is None else records_as_tokens(features)


class _FixedWidth(Conversion):
    """Vectors as they are. The first lesson fixes their width."""

    def check(self, features: Vectors) -> None:
        if self.width and features.width != self.width:
            raise Rejected(f"this model takes {self.width} numbers per sample, not {features.width}")

    def convert(self, features: Vectors, *, learn: bool) -> Any:
        # Kernels would write out of bounds, so this does not rely on the caller having checked.
        self.check(features)
        if learn:
            self.width = features.width
        return features

    def foresee(self, features: Vectors | None) -> tuple[int, Any]:
        return 0, features

    def state(self) -> State:
        return {"width": self.width}

    def restore(self, state: State) -> None:
        width = state.get("width")
        if type(width) is not int or not 0 <= width <= _MAX_WIDTH:
            raise BadState("width must be a count of numbers")
        self.width = width


class _VectorsAsRecords(_FixedWidth):
    def convert(self, features: Vectors, *, learn: bool) -> Records:
        rows = super().convert(features, learn=learn).values.tolist()
        return Records([{str(at): x for at, x in enumerate(row) if not math.isnan(x)} for row in rows])


@kernel
def _drop_missing(
    rows: Floats, width: int, offsets: Integers, columns: NDArray[np.int32], values: Floats
) -> None:
    placed = offsets[0] = 0
    for sample in range(len(rows)):
        # Most rows can be taken as they are, which this loop does with vector instructions.
        usual = 0
        for column in range(width):
            entry = np.uint64(placed + column)
            columns[entry], values[entry] = column, rows[sample, column]
            usual += abs(rows[sample, column]) <= LARGEST
        if usual == width:
            placed += width
        else:
            for column in range(width):
                value = rows[sample, column]
                if not math.isnan(value):
                    columns[placed], values[placed] = column, min(max(value, -LARGEST), LARGEST)
                    placed += 1
        offsets[sample + 1] = placed


class _VectorsAsSparse(_FixedWidth):
    def convert(self, features: Vectors, *, learn: bool) -> Sparse:
        rows = super().convert(features, learn=learn).values
        offsets = np.empty(len(rows) + 1, np.int64)
        columns, values = np.empty(rows.size, np.int32), np.empty(rows.size)
        _drop_missing(rows, self.width, offsets, columns, values)
        return Sparse(offsets, columns, values, columns)


class _HashesAsSparse(Conversion):
    learns = True

    def __init__(self, capacity: int, level: bool, dense: bool) -> None:
        self._columns = Columns(capacity)
        self._level = level
        self._dense = dense

    def convert(self, features: Records | Tokens, *, learn: bool) -> Sparse:
        if self._dense and not learn:
            # A dense row has room for what is new, so a question can look just as its lesson would.
            return self._columns.copy().place(keyed(features), add=True, level=self._level, keep=False)
        sparse = self._columns.place(keyed(features), add=learn, level=self._level)
        self.width = self._columns.count
        return sparse

    def foresee(self, features: Records | Tokens | None) -> tuple[int, Any]:
        if features is None:
            return self._columns.memory(self.width), None
        # One sample cannot overstate by much. A batch can, and would be refused for memory it never uses.
        if len(features) == 1 or (len(features) <= FEW_ENTRIES and _count_entries(features) <= FEW_ENTRIES):
            width = self._columns.at_most(_count_entries(features))
        else:
            entries = keyed(distinct(features) if isinstance(features, Records) else features)
            width = self._columns.foresee(entries)
        return self._columns.memory(width), Outline(len(features), width)

    def column_names(self, names: Names) -> Callable[[int], str]:
        return self._columns.names(names.words)

    def state(self) -> State:
        return self._columns.state()

    def restore(self, state: State) -> None:
        self._columns.restore(state)
        self.width = self._columns.count


def _count_entries(features: Records | Tokens) -> int:
    if isinstance(features, Tokens):
        return len(features.hashes)
    return sum(len(value) if type(value) is tuple else 1 for row in features.rows for value in row.values())


class _Scaled(Conversion):
    learns = True

    def __init__(self, source: Conversion, scale: Scale) -> None:
        self._source = source
        self._scale = scale
        self._fade_in = FadeIn()

    def check(self, features: Any) -> None:
        self._source.check(features)

    def column_names(self, names: Names) -> Callable[[int], str]:
        return self._source.column_names(names)

    def convert(self, features: Any, *, learn: bool) -> Sparse:
        return self.scaled(self.unscaled(features, learn=learn), learn=learn)

    def unscaled(self, features: Any, *, learn: bool) -> Any:
        sparse = self._source.convert(features, learn=learn)
        self.width = self._source.width
        return sparse

    def scaled(self, features: Sparse, *, learn: bool) -> Sparse:
        scaled = self._scale.apply(features, self.width, learn=learn)
        self._fade_in.apply(scaled, self.width, learn=learn)
        return scaled

    def foresee(self, features: Any) -> tuple[int, Any]:
        size, outline = self._source.foresee(features)
        width = self.width if outline is None else outline.width
        return size + Scale.memory(width) + FadeIn.memory(width), outline

    def state(self) -> State:
        return {**self._source.state(), "scale": self._scale.state(self.width), **self._fade_in.state()}

    def restore(self, state: State) -> None:
        self._source.restore(state)
        self.width = self._source.width
        self._scale.restore(state, "scale", self.width)
        self._fade_in.restore(state, self.width)


@kernel
def _spread(offsets: Integers, columns: NDArray[np.int32], values: Floats, rows: Floats) -> None:
    for sample in range(len(rows)):
        for entry in range(offsets[sample], offsets[sample + 1]):
            rows[sample, columns[entry]] += values[entry]


class _SparseAsVectors(Conversion):
    """Records and tokens fill a fixed width from the left, so that the learner never sees it change."""

    def __init__(self, source: Conversion, width: int = 0) -> None:
        self._source = source
        self._fixed = width
        self.learns = source.learns

    def check(self, features: Any) -> None:
        self._source.check(features)

    def column_names(self, names: Names) -> Callable[[int], str]:
        return self._source.column_names(names)

    def convert(self, features: Any, *, learn: bool) -> Vectors:
        sparse = self._source.convert(features, learn=learn)
        rows = np.zeros((len(sparse), self._fixed or features.width))
        _spread(sparse.offsets, sparse.columns, sparse.values, rows)
        if learn:
            self.width = rows.shape[1]
        return Vectors(rows)

    def foresee(self, features: Any) -> tuple[int, Any]:
        size, outline = self._source.foresee(features)
        return size, None if outline is None else Outline(len(outline), self._fixed or outline.width)

    def state(self) -> State:
        return {**self._source.state(), "started": self.width > 0}

    def restore(self, state: State) -> None:
        self._source.restore(state)
        if type(state.get("started")) is not bool:
            raise BadState("started must be true or false")
        self.width = (self._fixed or self._source.width) if state["started"] else 0


def choose_conversion(kind: type[Features], learner: Learner) -> Conversion:
    """The way from `kind` to the first kind that the learner takes and that can be reached."""
    if learner._converts_itself:
        return _FixedWidth() if kind is Vectors else Conversion()
    for wanted in (kind,) if kind in learner.takes else learner.takes:
        if wanted is Sparse:
            return _to_sparse(kind, learner, _capacity(_SPARSE_COLUMNS, kind, learner))
        if wanted is Vectors and kind is Vectors and not learner.scaled:
            return _FixedWidth()
        if wanted is Vectors:
            capacity = _capacity(_DENSE_COLUMNS, kind, learner)
            return _SparseAsVectors(_to_sparse(kind, learner, capacity, dense=True), capacity)
        if wanted is kind:
            return Conversion()
        if (kind, wanted) == (Records, Tokens):
            return _RecordsAsTokens()
        if (kind, wanted) == (Vectors, Records):
            return _VectorsAsRecords()
    taken = " or ".join(wanted.__name__.lower() for wanted in learner.takes)
    raise Unsuitable(
        f"{learner.name} takes {taken}, and {kind.__name__.lower()} cannot be turned into those; "
        "choose another learner or extractor"
    )


def _capacity(defaults: dict[Any, int], kind: type[Features], learner: Learner) -> int:
    capacity = defaults.get(kind, 0)
    return min(capacity, learner.max_columns or capacity)


def _to_sparse(kind: type[Features], learner: Learner, capacity: int, dense: bool = False) -> Conversion:
    sees_raw = learner.sees_raw
    source = (
        _VectorsAsSparse()
        if kind is Vectors
        else _HashesAsSparse(capacity, learner.scaled or sees_raw, dense)
    )
    scales = sees_raw or (learner.scaled and kind is not Tokens)
    return _Scaled(source, Scale(learner.keeps_bits, sees_raw)) if scales else source
