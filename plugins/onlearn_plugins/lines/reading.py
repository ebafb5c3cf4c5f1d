"""One drawing on its way through the network and the search, kept so that more ink costs only what is new."""

import numpy as np

from onlearn.sdk import Floats, Integers, kernel
from onlearn_plugins.lines.automata import Automaton
from onlearn_plugins.lines.frames import LINE, WIDTH, Singles
from onlearn_plugins.lines.layers import activate
from onlearn_plugins.lines.network import LAYERS, STRIDE, Weights, log_probabilities, windows_of
from onlearn_plugins.lines.search import Scoring, new_beams, new_tree, search


class Reading:
    def __init__(
        self, weights: Weights, alphabet: str, scoring: Scoring, allowed: Automaton, before: Integers
    ) -> None:
        self._weights, self._allowed, self._before = weights, allowed, before
        self.alphabet, self.scoring = alphabet, scoring
        self.frames = np.zeros((0, WIDTH), np.float32)
        # The rows at which a line ends.
        self.breaks: list[int] = []
        # Each layer's sums and values, with room for more rows.
        self._layers = [np.zeros((2, 0, layer.outputs), np.float32) for layer in LAYERS]
        self.rows = np.zeros((0, len(alphabet) + 1), np.float32)
        self.beams, self.tree = new_beams(0), new_tree(before)
        self._is_whole = True

    @property
    def memory(self) -> int:
        layers = sum(layer.nbytes for layer in self._layers)
        return layers + self.rows.nbytes + self.beams.nbytes + self.tree.prefixes.nbytes

    @property
    def is_guided(self) -> bool:
        return len(self._allowed.accepts) > 0

    def shortfall(self, entry: int) -> float:
        """By how much the network's likeliest way through the rows beats an entry of the last beam."""
        chance = np.logaddexp(*self.beams[len(self.rows), entry, 1:3])
        return float(self.rows.max(axis=1).sum() - chance)

    def is_whole_of(self, frames: Singles, path: Floats) -> bool:
        """Whether it is of just this ink, and was worked out in one go, as a replay would."""
        return self._is_whole and np.array_equal(frames, self.frames) and _breaks(path) == self.breaks

    def update(self, frames: Singles, path: Floats) -> bool:
        """False if nothing has changed."""
        breaks = _breaks(path)
        first = _first_difference(self.frames, frames) if breaks == self.breaks else 0
        if first == len(frames) == len(self.frames):
            return False
        self.frames, self.breaks, self._is_whole = frames, breaks, first == 0
        top, first = self._forward(first)
        self.rows = np.concatenate([self.rows[:first], log_probabilities(self._weights, top[first:])])
        # Between two lines there is a space, whatever the ink looks like.
        for row in breaks if (space := self.alphabet.find(" ") + 1) else ():
            if row >= first:
                self.rows[row], self.rows[row, space] = -40, 0
        # What a pattern allows here depends on all the ink after it.
        if self.is_guided or first == 0:
            first, self.tree = 0, new_tree(self._before)
        if len(self.beams) <= len(self.rows):
            earlier, self.beams = self.beams, new_beams(len(self.rows) + 16)
            self.beams[: first + 1] = earlier[: first + 1]
        self.tree = search(self.rows, first, self.beams, self.tree, self.scoring, self._allowed)
        return True

    def _forward(self, first: int) -> tuple[Singles, int]:
        """The top layer's values, and the first of its rows that the frames from `first` on can change."""
        weights, sums, values = self._weights, self.frames, self.frames
        for at, layer in enumerate(LAYERS):
            taps, stride, gap = layer.window
            rows = len(values) // stride
            first = min(max((first - (taps - 1) // 2 * gap - stride // 2 + stride - 1) // stride, 0), rows)
            if (kept := self._layers[at]).shape[1] < rows:
                self._layers[at] = np.empty((2, rows + 16, layer.outputs), np.float32)
                self._layers[at][:, :first] = kept[:, :first]
                kept = self._layers[at]
            new = kept[0, first:rows]
            np.matmul(
                windows_of(values, np.array([len(values)]), layer, first), weights.matrices[at], out=new
            )
            new += weights.biases[at]
            if layer.is_residual:
                new += sums[first:]
            activate(new, weights.norms[at], kept[1, first:rows])
            sums, values = kept[0, :rows], kept[1, :rows]
        return values, first


def _breaks(path: Floats) -> list[int]:
    return list((np.flatnonzero(np.diff(path[:, LINE])) // STRIDE).tolist()) if path[-1, LINE] else []


@kernel
def _first_difference(old: Singles, new: Singles) -> int:
    for row in range(min(len(old), len(new))):
        for column in range(old.shape[1]):
            if old[row, column] != new[row, column]:
                return row
    return min(len(old), len(new))
