"""An array that grows as columns and labels appear."""

from collections.abc import Container
from functools import lru_cache
from typing import Any

import numpy as np

from onlearn.sdk.features import Floats
from onlearn.sdk.state import read_array

# The shape of each of some arrays, by its name.
Shapes = dict[str, tuple[int, ...]]


def _room(side: int) -> int:
    """Rounds up by at most a quarter, so that growing by ones does not copy every time."""
    spare = max(side.bit_length() - 3, 0)
    return -(-side >> spare) << spare


class Table:
    """Floats that start at zero. Kernels get `array`, whose sides may be longer than `shape` says."""

    __slots__ = ("array", "shape")

    def __init__(self, dimensions: int = 2) -> None:
        self.shape = (0,) * dimensions
        self.array: Floats = np.zeros(self.shape)

    def grow_to(self, *shape: int) -> Floats:
        """Grows to `shape`, keeping what it holds, and returns `array`."""
        if shape != self.shape:
            room = tuple(map(_room, shape))
            if room != self.array.shape:
                larger = np.zeros(room)
                larger[self._used] = self.array[self._used]
                self.array = larger
            self.shape = shape
        return self.array

    def state(self) -> Floats:
        """The part of `array` that is in use, to be saved."""
        return np.ascontiguousarray(self.array[self._used])

    def restore(self, state: Any, name: str, *shape: int, low: float | None = None) -> None:
        """Takes `state[name]`, checked as by `read_array`."""
        saved = read_array(state, name, shape, low=low)
        self.grow_to(*shape)[self._used] = saved

    @staticmethod
    @lru_cache(maxsize=256)
    def memory(*shape: int) -> int:
        """The bytes of a table of this shape."""
        size = 8
        for side in shape:
            size *= _room(side)
        return size

    @property
    def _used(self) -> tuple[slice, ...]:
        return tuple(map(slice, self.shape))


class Tables(dict[str, Table]):
    """Named tables that grow, are saved and are sized together."""

    def __init__(self, shapes: Shapes) -> None:
        super().__init__({name: Table(len(shape)) for name, shape in shapes.items()})

    def arrays(self) -> list[Floats]:
        """Each table's `array`, in the order of the shapes."""
        return [table.array for table in self.values()]

    def grow_to(self, shapes: Shapes) -> list[Floats]:
        """Grows each table to its shape, and returns their arrays."""
        return [self[name].grow_to(*shape) for name, shape in shapes.items()]

    def state(self) -> dict[str, Any]:
        """Each table's state, by its name."""
        return {name: table.state() for name, table in self.items()}

    def restore(self, state: Any, shapes: Shapes, never_negative: Container[str] = ()) -> None:
        """Takes a saved `state`, or raises `BadState`."""
        for name, shape in shapes.items():
            self[name].restore(state, name, *shape, low=0 if name in never_negative else None)

    @staticmethod
    def memory(shapes: Shapes) -> int:
        """The bytes of tables of these shapes."""
        return sum([Table.memory(*shape) for shape in shapes.values()])
