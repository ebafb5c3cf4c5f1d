"""The shared network, and the steps by which it learns."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from onlearn.sdk import BadState, State, read_array
from onlearn_plugins.lines.chance import Seed, seeded, uniform
from onlearn_plugins.lines.ctc import loss_and_gradient
from onlearn_plugins.lines.frames import Singles, distorted, frames_of, path_of, with_other_strokes
from onlearn_plugins.lines.kept import KeptLines, Line, read_text
from onlearn_plugins.lines.network import (
    CHANNELS,
    DROPOUT,
    LARGEST,
    Pass,
    Weights,
    padded,
    random_weights,
    size_of,
)
from onlearn_plugins.lines.optimiser import approach, descend

MOST_CHARACTERS = 4096
# A step takes lines until it has about this many frames: those of eight usual ones.
FRAMES, _MOST_LINES = 3100, 24
_WARM_UP = 20
# The running mean is of about the last tenth of the steps, or of this many.
_MOST_AVERAGED = 2000


def numbers_of(text: str, alphabet: str) -> Any:
    return np.array([alphabet.index(character) + 1 for character in text], np.int64)


def frames_for(line: Line, seed: Seed, strength: float = 1.0, hard: bool = False) -> Singles:
    ink = with_other_strokes(line.ink, seed) if hard else line.ink
    return padded(frames_of(path_of(distorted(ink, seed, strength))))


def logits_gradient(passed: Pass, lines: Sequence[Line], alphabet: str) -> Singles:
    """Of the loss per character. It notes each line's `need`.

    A line that is far worse than the others may be mislabelled: it counts for less, and is not sought out.
    """
    gradient = np.empty_like(passed.log_probabilities)
    rows = list(map(slice, [0, *passed.ends[:-1]], passed.ends))
    losses = [
        loss_and_gradient(passed.log_probabilities[own], numbers_of(line.text, alphabet), gradient[own])
        / (len(line.text) + 1)
        for line, own in zip(lines, rows, strict=True)
    ]
    usual = min(sorted(losses)[(len(losses) - 1) // 2], 100.0)
    believed, characters = 1.5 + 3 * usual, sum(len(line.text) for line in lines)
    for line, own, loss in zip(lines, rows, losses, strict=True):
        gradient[own] *= line.weight * min(believed / max(loss, 1e-9), 1) / characters
        line.need = max(loss if loss <= believed else usual, 0.0)
    return gradient


class Trainer:
    """Answers come from `mean`, a running mean of the weights, which only `grow` and `average` change."""

    def __init__(self, seed: int, capacity: int) -> None:
        self._seed = seed
        self.kept = KeptLines(capacity)
        # A starter's own lines, which keep what it knew from fading.
        self.given = KeptLines(capacity)
        self.start(random_weights(seeded(seed)), "")

    def start(self, weights: Weights, alphabet: str) -> None:
        self.alphabet, self.steps = alphabet, 0
        self.weights, self.mean = weights, Weights(weights.vector.copy())
        self._momenta = Weights(np.zeros_like(weights.vector))
        self._squares = np.zeros(len(weights.vector) - weights.matrices_end, np.float32)

    def grow(self, text: str) -> None:
        if new := "".join(character for character in dict.fromkeys(text) if character not in self.alphabet):
            self.alphabet += new
            rows = np.zeros((len(new), CHANNELS + 1), np.float32)
            self._momenta = Weights(np.append(self._momenta.vector, rows))
            self._squares = np.append(self._squares, rows)
            rows[:, -1] = -3
            self.weights, self.mean = (
                Weights(np.append(each.vector, rows)) for each in (self.weights, self.mean)
            )

    def step(self, line: Line | None = None, rate: float = 1.0, hard: bool = False) -> None:
        """On this line, if any, and kept ones, each distorted afresh. `hard` is for lines that it knows."""
        seed = seeded(self._seed, self.steps)
        lines = [line] if line else []
        frames = [frames_for(each, seed) for each in lines]
        # With few lines of its own it would learn them by heart, so then most are the starter's.
        share_given = (0.1 + 0.9 * 15 / (15 + len(self.kept)) if self.kept else 1) if self.given else 0
        while len(lines) < 2 or (sum(map(len, frames)) < FRAMES and len(lines) < _MOST_LINES):
            lines.append((self.given if uniform(seed) < share_given else self.kept).draw(seed))
            frames.append(frames_for(lines[-1], seed, hard=hard))
        self.descend(lines, frames, seed, rate, 2 * DROPOUT if hard else DROPOUT)

    def descend(
        self, lines: list[Line], frames: list[Singles], seed: Seed, rate: float, dropout: float = DROPOUT
    ) -> None:
        passed = Pass(self.weights, frames, seed, dropout)
        gradient = passed.gradient(logits_gradient(passed, lines, self.alphabet))
        self.steps += 1
        descend(self.weights, gradient, self._momenta, self._squares, rate * min(self.steps / _WARM_UP, 1))

    def average(self) -> None:
        # A starter is worth some steps, and is not to be replaced by the first few.
        steps = self.steps + (100 if self.given else 0)
        approach(self.mean.vector, self.weights.vector, max(min(10 / steps, 1), 1 / _MOST_AVERAGED))

    @property
    def memory(self) -> int:
        return 3 * self.weights.vector.nbytes + self._squares.nbytes + self.kept.memory + self.given.memory

    def state(self) -> State:
        vectors = {"weights": self.weights.vector, "mean": self.mean.vector, "momenta": self._momenta.vector}
        lines = {"kept": self.kept.state(), "given": self.given.state()}
        return {"alphabet": self.alphabet, "steps": self.steps, "squares": self._squares, **vectors, **lines}

    def restore(self, state: Any) -> None:
        self.alphabet, self.steps = read_alphabet(state), state.get("steps")
        if type(self.steps) is not int or not 0 <= self.steps < 2**53:
            raise BadState("steps must be a count")
        size = size_of(len(self.alphabet))
        self.weights, self.mean, self._momenta = (
            Weights(read_array(state, name, (size,), np.float32, low=-LARGEST, high=LARGEST))
            for name in ("weights", "mean", "momenta")
        )
        self._squares = read_array(state, "squares", (size - self.mean.matrices_end,), np.float32, low=0)
        self.kept.restore(state.get("kept"), self.alphabet)
        self.given.restore(state.get("given"), self.alphabet)


def read_alphabet(state: Any) -> str:
    alphabet = read_text(state, "alphabet")
    if len(alphabet) > MOST_CHARACTERS or len(set(alphabet)) != len(alphabet):
        raise BadState(f"an alphabet has up to {MOST_CHARACTERS} different characters")
    return alphabet
