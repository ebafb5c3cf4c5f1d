"""One user's own hand and words: a small change to the shared network, which nobody else sees."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk import BadState, State, read_array
from onlearn_plugins.lines.chance import seeded
from onlearn_plugins.lines.ctc import loss_and_gradient
from onlearn_plugins.lines.frames import Singles, X, path_of
from onlearn_plugins.lines.kept import KeptLines, Line
from onlearn_plugins.lines.language import Language
from onlearn_plugins.lines.marks import plain_letter, without_marks
from onlearn_plugins.lines.network import CHANNELS, LARGEST, LAYERS, STRIDE, Pass, Weights
from onlearn_plugins.lines.optimiser import approach, length_of
from onlearn_plugins.lines.training import Trainer, frames_for, logits_gradient, numbers_of, read_alphabet

Halves = NDArray[np.float16]

_LINES_KEPT, _CHARACTERS_KEPT = 200, 100_000
# The change to each matrix is kept as the product of two thin ones.
_RANK = 24
_FRAMES, _MOST_LINES = 1000, 8
# For new characters or a short text it goes on past the usual steps, until the loss per character is low.
# For a whole line that would be at the cost of the user's other lines.
_STEPS, _MOST_STEPS, _LEARNED, _SHORT = 5, 20, 0.4, 12
# A text of known characters that its ink supports so little is probably wrong, and counts for less.
_IMPLAUSIBLE, _DOUBTED = 4.0, 0.1
_RATE, _DAMPING = 0.2, 1.0
_USUAL_LINES = 12
# A change that is made anew has a lesson on so many lines, and rehearses the others in those.
_RELEARNED = 8
# A few lines say less about a hand than they seem to, so answers use only this share of the change.
_BELIEVED = 0.65
# For a character that only this user has taught. It starts from nothing, or so far behind its plain letter.
_NEW_RATE, _BEHIND = 6.0, 2.0
# The most by which its probability may be off, at any place in the line.
_MISSED = 0.1


class _Change(NamedTuple):
    alphabet: str
    rows: Singles
    factors: list[tuple[Halves, Halves]]


class Personal:
    def __init__(self) -> None:
        self.kept, self.language = KeptLines(_LINES_KEPT), Language(_CHARACTERS_KEPT)
        self._lessons = 0
        self.start_over()

    def start_over(self) -> None:
        # The characters that the shared network lacked when this user taught them, and their rows.
        self.alphabet, self._rows = "", np.zeros((0, CHANNELS + 1), np.float32)
        self._factors: list[tuple[Halves, Halves]] = []
        # The change as it was before the latest kept line, where going back to that undoes the line.
        self._before: _Change | None = None

    def applied_to(self, shared: Weights, alphabet: str, share: float = _BELIEVED) -> tuple[Weights, str]:
        """Once the shared network has a character, its row is the one that counts."""
        own = [at for at, character in enumerate(self.alphabet) if character not in alphabet]
        weights = Weights(np.append(shared.vector, self._rows[own]))
        for matrix, (left, right) in zip(weights.matrices, self._factors, strict=False):
            matrix += left.astype(np.float32) @ (right.astype(np.float32) * share)
        return weights, alphabet + "".join(self.alphabet[at] for at in own)

    def adapted(self, trainer: Trainer, line: Line, seed: int) -> State:
        """What `take` is to be given, after some steps on this line and the user's earlier ones.

        Each step is damped in the directions in which a layer's inputs mostly lie. Plain steps there would
        shift the answers for all letters, and not only for those that this user writes differently.
        """
        shared, shared_alphabet = trainer.mean, trainer.alphabet
        weights, alphabet = self.applied_to(shared, shared_alphabet, 1.0)
        texts = "".join(each.text for each in self.kept.lines)
        new = "".join(character for character in dict.fromkeys(texts) if character not in alphabet)
        weights = Weights(np.append(weights.vector, _first_rows(new, shared, shared_alphabet)))
        alphabet, first_own, chance = alphabet + new, len(shared_alphabet) + 1, seeded(seed, self._lessons)
        usual = (trainer.given.lines + trainer.kept.lines[-_USUAL_LINES:])[-_USUAL_LINES:] or [line]
        dampers = list(map(_damper, Pass(shared, [frames_for(each, chance) for each in usual]).inputs))
        is_new = not set(line.text) <= set(shared_alphabet)
        accented = {
            each for each in set(line.text) - set(shared_alphabet) if plain_letter(each) in shared_alphabet
        }
        # Without the same ink unaccented, and other hands, é would take over from e.
        taught = [line, *_unaccented(weights, line, alphabet, accented)]
        others = trainer.given if accented else None
        is_plausible = is_new or len(line.text) < 4 or _fit(weights, line, alphabet).loss < _IMPLAUSIBLE
        insists = is_new or (is_plausible and len(line.text) <= _SHORT)
        line.weight *= 1 if is_plausible else _DOUBTED
        for done in range(_MOST_STEPS if insists else _STEPS):
            if done >= _STEPS and _are_learned(_believed(weights, shared), taught, alphabet, first_own):
                break
            # Twice, or one new character would be lost among the many of the user's earlier lines.
            lines = taught * (1 + is_new) + ([others.draw(chance)] if others else [])
            frames, fewest = [frames_for(each, chance) for each in lines], len(lines) + is_new
            while len(lines) < fewest or (sum(map(len, frames)) < _FRAMES and len(lines) < _MOST_LINES):
                lines.append(self.kept.draw(chance))
                frames.append(frames_for(lines[-1], chance))
            passed = Pass(weights, frames, chance)
            gradient = passed.gradient(logits_gradient(passed, lines, alphabet))
            rate = np.float32(_RATE * min(line.weight, 1) / max(length_of(gradient.vector), 1))
            for matrix, step, damper in zip(weights.matrices, gradient.matrices, dampers, strict=True):
                matrix -= ((rate * damper) @ step.reshape(-1, len(damper), step.shape[1])).reshape(step.shape)
            weights.characters[first_own:] -= _NEW_RATE * rate * gradient.characters[first_own:]
        factors = [_factors(own - base) for own, base in zip(weights.matrices, shared.matrices, strict=True)]
        return _state_of(alphabet[first_own - 1 :], weights.characters[first_own:].copy(), factors)

    def take(self, change: Any) -> None:
        self._before = _Change(self.alphabet, self._rows, self._factors)
        self.alphabet, self._rows, self._factors = _read_change(change)
        self._lessons += 1

    def step_back(self, line: Line) -> bool:
        """Undoes the line exactly, if it was the latest."""
        if self._before is None or not (self.kept and self.kept.lines[-1].is_same(line)):
            return False
        (self.alphabet, self._rows, self._factors), self._before = self._before, None
        self._lessons -= 1
        return True

    def drop_step_back(self) -> None:
        self._before = None

    def lines_to_relearn(self, shared_alphabet: str) -> list[Line]:
        """The latest, and before them some for the characters that only this user has taught."""
        latest, earlier = self.kept.lines[-_RELEARNED:], list[Line]()
        known = set(shared_alphabet).union(*(line.text for line in latest))
        for line in reversed(self.kept.lines):
            if len(earlier) < _RELEARNED and not known.issuperset(line.text):
                known.update(line.text)
                earlier.insert(0, line)
        return earlier + latest

    @property
    def memory(self) -> int:
        pairs = self._factors + (self._before.factors if self._before else [])
        factors = sum(left.nbytes + right.nbytes for left, right in pairs)
        return 4000 + factors + 2 * self._rows.nbytes + self.kept.memory + self.language.memory

    def state(self) -> State:
        parts = {"kept": self.kept.state(), "language": self.language.state(), "lessons": self._lessons}
        before = {"before": _state_of(*self._before)} if self._before else {}
        return _state_of(self.alphabet, self._rows, self._factors) | parts | before

    def restore(self, state: Any, shared_alphabet: str) -> None:
        self.alphabet, self._rows, self._factors = _read_change(state)
        self._before = _read_change(state["before"]) if "before" in state else None
        self._lessons = state.get("lessons")
        if type(self._lessons) is not int:
            raise BadState("lessons must be a count")
        self.kept.restore(state.get("kept"), shared_alphabet + self.alphabet)
        self.language.restore(state.get("language"))


CHANGE_BYTES = sum(2 * _RANK * (layer.window.taps * layer.inputs + layer.outputs) for layer in LAYERS)


def _state_of(alphabet: str, rows: Singles, factors: list[tuple[Halves, Halves]]) -> State:
    state: State = {"alphabet": alphabet, "rows": rows}
    for at, (left, right) in enumerate(factors):
        state |= {f"left {at}": left, f"right {at}": right}
    return state


def _read_change(state: Any) -> _Change:
    alphabet, bounds = read_alphabet(state), {"low": -LARGEST, "high": LARGEST}
    rows = read_array(state, "rows", (len(alphabet), CHANNELS + 1), np.float32, **bounds)
    factors = [
        (
            read_array(state, f"left {at}", (layer.window.taps * layer.inputs, _RANK), np.float16, **bounds),
            read_array(state, f"right {at}", (_RANK, layer.outputs), np.float16, **bounds),
        )
        for at, layer in enumerate(LAYERS if "left 0" in state else ())
    ]
    return _Change(alphabet, rows, factors)


def _believed(own: Weights, shared: Weights) -> Weights:
    weights, end = Weights(own.vector.copy()), own.matrices_end
    approach(weights.vector[:end], shared.vector[:end], 1 - _BELIEVED)
    return weights


def _first_rows(new: str, shared: Weights, alphabet: str) -> Singles:
    rows = np.zeros((len(new), CHANNELS + 1), np.float32)
    for row, character in zip(rows, new, strict=True):
        if number := alphabet.find(plain_letter(character)) + 1:
            row[:] = shared.characters[number]
            row[-1] -= _BEHIND
    return rows


class _Fit(NamedTuple):
    # Per character.
    loss: float
    # For each row and character, its probability, and what that should be.
    given: Singles
    wanted: Singles


def _fit(weights: Weights, line: Line, alphabet: str) -> _Fit:
    rows = Pass(weights, [frames_for(line, seeded(), 0.0)]).log_probabilities
    loss = loss_and_gradient(rows, numbers_of(line.text, alphabet), excess := np.empty_like(rows))
    given = np.exp(rows)
    return _Fit(loss / len(line.text), given, given - excess)


def _unaccented(weights: Weights, line: Line, alphabet: str, accented: set[str]) -> list[Line]:
    if not accented:
        return []
    wanted = _fit(weights, line, alphabet).wanted[:, numbers_of("".join(sorted(accented)), alphabet)]
    path = path_of(line.ink)
    places = path[(np.flatnonzero(wanted.sum(axis=1) > 0.1) * STRIDE).clip(max=len(path) - 1), X]
    plain = without_marks(line, accented, places)
    return [plain] if plain else []


def _are_learned(weights: Weights, lines: list[Line], alphabet: str, first_own: int) -> bool:
    """The mean loss alone can be low while the one new character is missed."""
    return all(
        loss < _LEARNED and abs(wanted - given)[:, first_own:].max(initial=0) < _MISSED
        for loss, given, wanted in (_fit(weights, line, alphabet) for line in lines)
    )


def _damper(inputs: Singles) -> Singles:
    moments = (inputs.T @ inputs).astype(np.float64)
    moments *= len(moments) / (moments.trace() + 1e-9)
    return (2 * np.linalg.inv(moments + _DAMPING * np.eye(len(moments)))).astype(np.float32)


def _factors(change: Singles) -> tuple[Halves, Halves]:
    """Of the nearest matrix of the kept rank."""
    directions = np.linalg.eigh(change.T @ change).eigenvectors[:, -_RANK:]
    return (change @ directions).astype(np.float16), np.ascontiguousarray(directions.T, np.float16)
