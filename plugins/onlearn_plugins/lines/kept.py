"""The lines that are kept to be rehearsed."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk import BadState, Floats, State, kernel, read_array
from onlearn_plugins.lines.chance import Seed, uniform
from onlearn_plugins.lines.frames import STROKE, X, Y, is_short_enough

_FINENESS = 64
_LINE_BYTES = 400
MOST_WEIGHT = 4.0


@dataclass(slots=True)
class Line:
    # For each point, its distance from the last in sixty-fourths, and whether it starts a stroke.
    moves: NDArray[np.int16]
    text: str
    # The number of its lesson's target, by which a correction finds it.
    target: float = 0.0
    weight: float = 1.0
    # How much there was still to learn from it, when it was last seen.
    need: float = 0.0

    @classmethod
    def of(cls, ink: Floats, text: str, target: float = 0.0, weight: float = 1.0) -> Self:
        moves = np.diff(np.rint(ink[:, : STROKE + 1] * _FINENESS), axis=0, prepend=0)
        moves[:, STROKE] = moves[:, STROKE] != 0
        return cls(moves.clip(-32767, 32767).astype(np.int16), text, target, min(weight, MOST_WEIGHT))

    @property
    def ink(self) -> Floats:
        return _ink_of(self.moves)

    def is_same(self, other: "Line") -> bool:
        return self.target == other.target and np.array_equal(self.moves, other.moves)


@kernel
def _ink_of(moves: NDArray[np.int16]) -> Floats:
    ink, x, y, stroke = np.zeros((len(moves), 4)), 0, 0, 0
    for at in range(len(moves)):
        x, y, stroke = x + moves[at, X], y + moves[at, Y], stroke + (moves[at, STROKE] != 0)
        ink[at, X], ink[at, Y], ink[at, STROKE] = x / _FINENESS, y / _FINENESS, stroke
    return ink


class KeptLines:
    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self.lines: list[Line] = []
        self.memory = 0

    def __len__(self) -> int:
        return len(self.lines)

    def add(self, line: Line) -> None:
        """Past its capacity the oldest goes."""
        self.lines.append(line)
        self.memory += size_of(line)
        if len(self.lines) > self._capacity:
            self.memory -= size_of(self.lines.pop(0))

    def remove(self, line: Line) -> None:
        """The one with that target and ink, if it is kept."""
        for at, kept in enumerate(self.lines):
            if kept.is_same(line):
                self.memory -= size_of(self.lines.pop(at))
                return

    def draw(self, seed: Seed) -> Line:
        """The needier of two, so that time goes to what is new or hard."""
        one, other = (self.lines[int(uniform(seed) * len(self.lines))] for _ in range(2))
        return one if one.need >= other.need else other

    def state(self) -> State:
        return {
            "moves": np.concatenate([np.zeros((0, 3), np.int16), *(line.moves for line in self.lines)]),
            "points": np.array([len(line.moves) for line in self.lines], np.int64),
            "facts": np.array([(line.target, line.weight, line.need) for line in self.lines]).reshape(-1, 3),
            "texts": "\n".join(line.text for line in self.lines),
        }

    def restore(self, state: Any, alphabet: str) -> None:
        points = read_array(state, "points", (None,), np.int64, low=1, high=2**20)
        moves = read_array(state, "moves", (int(points.sum()), 3), np.int16)
        facts = read_array(state, "facts", (len(points), 3), low=0, high=2**53).tolist()
        texts = read_text(state, "texts").split("\n") if len(points) else []
        if len(texts) != len(points) or not all(texts) or not set("".join(texts)) <= set(alphabet):
            raise BadState("the kept lines do not fit their texts")
        for own, text, (target, weight, need) in zip(
            np.split(moves, points.cumsum()), texts, facts, strict=False
        ):
            self.add(line := Line(own, text, target, min(weight, MOST_WEIGHT), need))
            if not is_short_enough(line.ink):
                raise BadState("a kept line is too long")


def size_of(line: Line) -> int:
    return _LINE_BYTES + line.moves.nbytes + 2 * len(line.text)


def read_text(state: Any, name: str) -> str:
    text = state.get(name) if isinstance(state, dict) else None
    if type(text) is not str or text.encode(errors="replace").decode() != text:
        raise BadState(f"{name} must be text")
    return text
