"""The pieces of the held samples that grew last, kept so that an `append` pays only for its own."""

from collections import OrderedDict
from typing import Any, NamedTuple

from msgspec import Raw

_MOST_BYTES = 2 << 20
# What a stored byte takes in memory, about.
_SPREAD = 8


class Piece(NamedTuple):
    stored: Raw
    # By the model's extractor.
    prepared: Any


class Growing:
    def __init__(self) -> None:
        # By the digest of the id, with their bytes. The latest is last.
        self._samples: OrderedDict[bytes, tuple[list[Piece], int]] = OrderedDict()
        self._bytes = 0

    @property
    def memory(self) -> int:
        return _SPREAD * self._bytes

    def get(self, hashed: bytes) -> list[Piece] | None:
        return self._samples[hashed][0] if hashed in self._samples else None

    def add(self, hashed: bytes, pieces: list[Piece], size: int) -> None:
        self._samples[hashed] = pieces, size
        self._bytes += size
        while self._bytes > _MOST_BYTES:
            self.remove(next(iter(self._samples)))

    def remove(self, hashed: bytes) -> None:
        if hashed in self._samples:
            self._bytes -= self._samples.pop(hashed)[1]
