"""The `once` records: which numbered changes of which clients are on disk."""

import hashlib
from functools import lru_cache
from typing import Literal, NamedTuple

from msgspec import Struct

from onlearn.protocol.limits import ONCE_WINDOW

MAX_CLIENTS = 10_000
_ALL = (1 << ONCE_WINDOW) - 1


OnceVerdict = Literal["new", "applied", "too_old"]


class Once(NamedTuple):
    client: int
    number: int


@lru_cache(maxsize=1024)
def client_digest(key: str | None, client: str) -> int:
    digest = hashlib.blake2b(f"{key or ''}\0{client}".encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)


class Receipt(Struct, frozen=True, array_like=True):
    client: int
    highest: int = 0
    # Bit i is set if `highest - i` was not applied. Most clients leave no gaps, so this is mostly empty.
    gaps: bytes = b""
    # The commit that last used it, which decides whose receipt goes when there are too many.
    used: int = 0

    def verdict(self, number: int) -> OnceVerdict:
        behind = self.highest - number
        if behind >= ONCE_WINDOW:
            return "too_old"
        return "new" if behind < 0 or int.from_bytes(self.gaps, "little") >> behind & 1 else "applied"

    def including(self, number: int, commit: int) -> "Receipt":
        gaps = int.from_bytes(self.gaps, "little")
        if number > self.highest:
            ahead = min(number - self.highest, ONCE_WINDOW)
            gaps = (gaps << ahead | (1 << ahead) - 2) & _ALL
        elif self.highest - number < ONCE_WINDOW:
            gaps &= ~(1 << self.highest - number)
        packed = gaps.to_bytes((gaps.bit_length() + 7) // 8, "little")
        return Receipt(self.client, max(number, self.highest), packed, commit)
