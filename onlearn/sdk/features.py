"""The kinds of features. Each object holds the features of a run of samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk.errors import Rejected

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


@dataclass(frozen=True, slots=True)
class Vectors:
    """A row of numbers per sample: writable, in row order, finite or NaN for a missing value."""

    values: Floats
    # The same samples seen another way, such as ink drawn backwards.
    second_view: Floats | None = None

    @property
    def width(self) -> int:
        """How many numbers a sample has."""
        return int(self.values.shape[1])

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, run: slice) -> Self:
        return type(self)(self.values[run], None if self.second_view is None else self.second_view[run])

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """The samples of all the parts, in order. Raises `Rejected` if their widths differ."""
        width = parts[0].values.shape[1]
        for index, part in enumerate(parts):
            if part.values.shape[1] != width:
                raise Rejected(f"expected {width} numbers like the others, got {part.values.shape[1]}", index)
        views = [part.second_view for part in parts if part.second_view is not None]
        return cls(np.concatenate([part.values for part in parts]), np.concatenate(views) if views else None)


@dataclass(frozen=True, slots=True)
class Tokens:
    """Sample `i` owns the entries from `offsets[i]` to `offsets[i + 1]`, each a distinct token."""

    offsets: Integers
    hashes: NDArray[np.uint64]
    counts: Floats
    # Which part of the sample a token came from, such as a mail's header or its text.
    groups: NDArray[np.uint8]
    # Finer tokens, such as runs of letters, by which samples without labels are compared. For each sample,
    # its hashes as eight bytes each, with repeats.
    second_view: Sequence[bytes] | None = None

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, run: slice) -> Self:
        start, stop, _ = run.indices(len(self))
        entries = slice(self.offsets[start], self.offsets[stop])
        offsets = self.offsets[start : stop + 1] - self.offsets[start]
        view = None if self.second_view is None else self.second_view[run]
        return type(self)(offsets, self.hashes[entries], self.counts[entries], self.groups[entries], view)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """The samples of all the parts, in order."""
        lengths = np.concatenate([[0], *(np.diff(part.offsets) for part in parts)])
        return cls(
            np.cumsum(lengths, dtype=np.int64),
            np.concatenate([part.hashes for part in parts]),
            np.concatenate([part.counts for part in parts]),
            np.concatenate([part.groups for part in parts]),
            [each for part in parts for each in part.second_view or ()] or None,
        )


@dataclass(frozen=True, slots=True)
class Records:
    """Named values per sample: a finite number, a category or some words. A missing value is left out."""

    rows: list[dict[str, float | str | tuple[str, ...]]]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, run: slice) -> Self:
        return type(self)(self.rows[run])

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """The samples of all the parts, in order."""
        return cls([row for part in parts for row in part.rows])


@dataclass(frozen=True, slots=True)
class Sequences:
    """A row of finite numbers for each step of each sample, such as the points of a line of writing.

    A sample with no steps is a lesson of text alone, or else brings a starter for the learner.
    """

    steps: list[Floats]
    starters: list[bytes | None]

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, run: slice) -> Self:
        return type(self)(self.steps[run], self.starters[run])

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """The samples of all the parts, in order."""
        starters = [starter for part in parts for starter in part.starters]
        return cls([steps for part in parts for steps in part.steps], starters)


# What an extractor can give.
Features = Vectors | Tokens | Records | Sequences


class Entries(NamedTuple):
    """The arrays of a `Sparse`, in a form that a kernel takes."""

    offsets: Integers
    columns: NDArray[np.int32]
    values: Floats
    fields: NDArray[np.int32]


@dataclass(frozen=True, slots=True)
class Sparse:
    """Vectors, tokens or records as numbered columns. The SDK makes it for learners; no extractor does.

    Sample `i` owns the entries from `offsets[i]` to `offsets[i + 1]`. Columns are numbered from 0
    in the order of their first lesson. Missing values, and columns never learned, have no entry.
    """

    offsets: Integers
    columns: NDArray[np.int32]
    values: Floats
    # For a number, its own column. For a category or token, a column that stands for its field or group.
    fields: NDArray[np.int32]

    @property
    def entries(self) -> Entries:
        """Its arrays, to pass to a kernel."""
        return Entries(self.offsets, self.columns, self.values, self.fields)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, run: slice) -> Self:
        start, stop, _ = run.indices(len(self))
        return type(self)(self.offsets[start : stop + 1], self.columns, self.values, self.fields)


@dataclass(frozen=True, slots=True)
class Outline:
    """The size that features will have once they are converted: all that `Learner.memory` needs."""

    samples: int
    width: int

    def __len__(self) -> int:
        return self.samples
