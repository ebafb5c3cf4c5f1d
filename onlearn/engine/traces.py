"""A Bloom filter of the ids, users and keys that a model has met.

Trimmed lessons are gone, so this is how `forget` can still tell that none of them matches. As it
fills up it errs towards "may have met", which is the safe answer.
"""

from typing import Any

import numpy as np

from onlearn.engine.saved import require, saved_array
from onlearn.sdk import State

_BYTES = 1 << 13


class Traces:
    def __init__(self) -> None:
        self._bits = bytearray()

    @property
    def memory(self) -> int:
        return len(self._bits)

    def add(self, digest: int) -> None:
        self._bits = self._bits or bytearray(_BYTES)
        for bit in _bits_of(digest):
            self._bits[bit >> 3] |= 1 << (bit & 7)

    def may_hold(self, digest: int) -> bool:
        return bool(self._bits) and all(self._bits[bit >> 3] >> (bit & 7) & 1 for bit in _bits_of(digest))

    def state(self) -> State:
        return {"traces": np.frombuffer(bytes(self._bits), np.uint8)}

    def restore(self, state: Any) -> None:
        self._bits = bytearray(saved_array(state, "traces", np.uint8, None).tobytes())
        require(len(self._bits) in (0, _BYTES), "traces")


def _bits_of(digest: int) -> tuple[int, int, int]:
    return digest & 0xFFFF, digest >> 16 & 0xFFFF, digest >> 32 & 0xFFFF
