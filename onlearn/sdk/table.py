"""An array that grows as columns and labels appear."""

from functools import lru_cache
from typing import Any

import numpy as np

from onlearn.sdk.features import Floats
from onlearn.sdk.state import read_array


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
