"""Connectionist temporal classification (Graves and others, 2006): a text's chance, over all its alignments.

Character 0 is the blank. A text of n characters has 2n + 1 states: each character, with blanks around it.
"""

import numpy as np

from onlearn.sdk import Floats, Integers, kernel
from onlearn_plugins.lines.frames import Singles

NEVER = -1e30


@kernel
def log_sum(one: float, other: float) -> float:
    high, low = max(one, other), min(one, other)
    total: float = high if low < high - 16 else high + np.log1p(np.exp(np.float32(low - high)))
    return total


@kernel
def rows_needed(text: Integers) -> int:
    """A character that is repeated needs a blank in between."""
    return len(text) + int((text[1:] == text[:-1]).sum())


@kernel
def _states(text: Integers) -> Integers:
    states = np.zeros(2 * len(text) + 1, np.int64)
    for at, character in enumerate(text):
        states[2 * at + 1] = character
    return states


@kernel
def _forward(log_probabilities: Singles, states: Integers) -> Floats:
    """For each row and state, the log of the chance of all ways to get there."""
    rows = len(log_probabilities)
    table = np.full((rows, len(states)), NEVER)
    for row in range(rows):
        for state in range(max(len(states) - 2 * (rows - row), 0), min(2 * row + 2, len(states))):
            total = table[row - 1, state] if row else 0.0
            for back in range(1, 3 if state > 1 and states[state] != states[state - 2] else 2):
                if row and state >= back:
                    total = log_sum(total, table[row - 1, state - back])
            table[row, state] = total + log_probabilities[row, states[state]]
    return table


@kernel
def loss_and_gradient(log_probabilities: Singles, text: Integers, of_logits: Singles) -> float:
    """Minus the log of the text's chance. If the text cannot fit, that is infinite and the gradient is 0."""
    of_logits[:] = 0
    if rows_needed(text) > len(log_probabilities):
        return np.inf
    states = _states(text)
    forward = _forward(log_probabilities, states)
    backward = _forward(log_probabilities[::-1].copy(), states[::-1].copy())[::-1, ::-1]
    chance = log_sum(forward[-1, -1], forward[-1, -2])
    for row in range(len(forward)):
        for character in range(log_probabilities.shape[1]):
            if log_probabilities[row, character] > -16:
                of_logits[row, character] = np.exp(log_probabilities[row, character])
        for state, character in enumerate(states):
            share = forward[row, state] + backward[row, state] - log_probabilities[row, character] - chance
            if share > -16:
                of_logits[row, character] -= np.exp(share)
    return -chance
