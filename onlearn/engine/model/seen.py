"""The users and keys that a model has met, and a Bloom filter of its ids, all as hashes.

Trimmed lessons are gone, so this is how `forget` can still tell whether any of them matches. As the filter
fills up it errs towards "may have met", which is the safe answer.
"""

from typing import Any

import numpy as np

from onlearn.engine.model.saved import require, saved_array
from onlearn.sdk import State

_BYTES = 1 << 13
# Further users and keys go into the filter.
_MOST_SENDERS = 1 << 17


class SeenFilter:
    def __init__(self) -> None:
        self._bits = bytearray()
        self._senders: set[int] = set()
        self._lists_all_senders = True
        # False in a snapshot from when the users of a model of mail were kept as they were spelled.
        self.knows_mailboxes = True

    @property
    def memory(self) -> int:
        return len(self._bits) + 80 * len(self._senders)

    def add(self, digest: int) -> None:
        self._bits = self._bits or bytearray(_BYTES)
        for bit in _bits_of(digest):
            self._bits[bit >> 3] |= 1 << (bit & 7)

    def may_hold(self, digest: int) -> bool:
        return bool(self._bits) and all(self._bits[bit >> 3] >> (bit & 7) & 1 for bit in _bits_of(digest))

    def add_sender(self, digest: int) -> None:
        if len(self._senders) < _MOST_SENDERS:
            self._senders.add(digest)
        elif digest not in self._senders:
            self._lists_all_senders = False
            self.add(digest)

    def remove_sender(self, digest: int) -> None:
        self._senders.discard(digest)

    def has_sender(self, digest: int) -> bool | None:
        """None if it only may have."""
        if digest in self._senders:
            return True
        return None if not self._lists_all_senders and self.may_hold(digest) else False

    def state(self) -> State:
        return {
            "traces": np.frombuffer(bytes(self._bits), np.uint8),
            "senders": np.array(sorted(self._senders), np.int64),
            "lists_all_senders": self._lists_all_senders,
            "knows_mailboxes": True,
        }

    def restore(self, state: Any) -> None:
        self._bits = bytearray(saved_array(state, "traces", np.uint8, None).tobytes())
        self._senders = set(saved_array(state, "senders", np.int64, None).tolist())
        self._lists_all_senders = state.get("lists_all_senders")
        self.knows_mailboxes = "knows_mailboxes" in state
        require(len(self._bits) in (0, _BYTES) and type(self._lists_all_senders) is bool, "traces")


def _bits_of(digest: int) -> tuple[int, int, int]:
    return digest & 0xFFFF, digest >> 16 & 0xFFFF, digest >> 32 & 0xFFFF
