"""A starter: what a model needs to read before it has had a lesson, in one string of bytes."""

from typing import Any, NamedTuple, Self

import msgspec
import numpy as np

from onlearn.sdk import BadState, read_array
from onlearn_plugins.lines.kept import KeptLines, read_text
from onlearn_plugins.lines.network import LARGEST, Weights, size_of
from onlearn_plugins.lines.training import read_alphabet

_MOST_LINES = 2000
_ARRAYS = {
    "points": ("<i8", -1),
    "moves": ("<i2", (-1, 3)),
    "facts": ("<f8", (-1, 3)),
    "weights": ("<f2", -1),
}


class Starter(NamedTuple):
    alphabet: str
    weights: Weights
    lines: KeptLines
    language: str

    def to_bytes(self) -> bytes:
        fields = {"alphabet": self.alphabet, "language": self.language, "weights": self.weights.vector}
        every: dict[str, Any] = fields | self.lines.state()
        return msgspec.msgpack.encode(
            every | {name: every[name].astype(dtype).tobytes() for name, (dtype, _) in _ARRAYS.items()}
        )

    @classmethod
    def of(cls, data: bytes) -> Self:
        """Raises `BadState`."""
        try:
            state: dict[str, Any] = msgspec.msgpack.decode(data, type=dict[str, Any])
            state |= {
                name: np.frombuffer(state[name], dtype).reshape(shape)
                for name, (dtype, shape) in _ARRAYS.items()
            }
        except (ValueError, TypeError, KeyError):
            raise BadState("it is malformed") from None
        alphabet, lines = read_alphabet(state), KeptLines(_MOST_LINES)
        weights = read_array(
            state, "weights", (size_of(len(alphabet)),), np.float16, low=-LARGEST, high=LARGEST
        )
        if len(state["points"]) > _MOST_LINES:
            raise BadState(f"it has over {_MOST_LINES} lines")
        lines.restore(state, alphabet)
        return cls(alphabet, Weights(weights.astype(np.float32)), lines, read_text(state, "language"))
