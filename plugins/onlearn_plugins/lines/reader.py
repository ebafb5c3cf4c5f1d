"""Answers questions, and keeps what it worked out for the latest ones."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

from onlearn.sdk import Floats, Guide, SampleTooLarge, Transcript
from onlearn_plugins.lines.automata import automaton_of, spellings
from onlearn_plugins.lines.frames import frames_of, path_of
from onlearn_plugins.lines.language import Language, Tables, symbols_of
from onlearn_plugins.lines.network import STRIDE, Weights, padded
from onlearn_plugins.lines.personal import Personal
from onlearn_plugins.lines.reading import Reading
from onlearn_plugins.lines.search import Scoring
from onlearn_plugins.lines.training import Trainer
from onlearn_plugins.lines.transcript import respelled, transcript_of, unread

# How much the language counts beside the network, and what a character is worth to make up for its cost.
_LANGUAGE_WEIGHT, _BONUS = 0.85, 1.05
_MOST_MOVES = 20_000_000
_NO_WORDS = Language(0)

T = TypeVar("T")


class _Latest(Generic[T]):
    """Each key begins with a user's `Personal`, or with None."""

    def __init__(self, most_bytes: int) -> None:
        self._room = most_bytes
        self._entries: OrderedDict[tuple[Hashable, ...], tuple[T, int]] = OrderedDict()

    def take(self, key: tuple[Hashable, ...]) -> T | None:
        value, size = self._entries.pop(key, (None, 0))
        self._room += size
        return value

    def put(self, key: tuple[Hashable, ...], value: T, size: int) -> None:
        self._entries[key] = value, size
        self._room -= size
        while self._room < 0:
            self.take(next(iter(self._entries)))

    def clear(self, personal: Personal | None) -> None:
        for key in [key for key in self._entries if personal in (None, key[0])]:
            self.take(key)


class Reader:
    MOST_BYTES = 96 << 20

    def __init__(self) -> None:
        self._readings = _Latest[tuple[Reading, int, Transcript]](self.MOST_BYTES // 2)
        self._networks = _Latest[tuple[Weights, str]](self.MOST_BYTES // 2)

    def clear(self, personal: Personal | None = None) -> None:
        """For a change to that user's answers, or else to everybody's."""
        self._readings.clear(personal)
        self._networks.clear(personal)

    def read(
        self, ink: Floats, shared: Trainer, language: Language, personal: Personal | None, guide: Guide
    ) -> Transcript:
        weights, alphabet = shared.mean, shared.alphabet
        if personal:
            weights, alphabet = self._networks.take((personal,)) or personal.applied_to(weights, alphabet)
            self._networks.put((personal,), (weights, alphabet), weights.vector.nbytes)
        listed = None if guide.among is None else spellings(guide.among, guide.pattern, alphabet)
        allowed = automaton_of(guide.pattern, None if listed is None else tuple(listed), alphabet)
        if not alphabet:
            return unread()
        path = path_of(ink)
        frames = padded(frames_of(path))
        if len(frames) // STRIDE * len(allowed.targets) > _MOST_MOVES:
            raise SampleTooLarge(
                "it is too long for so large a `pattern` or `among`; send less ink, or narrow them"
            )
        # A drawing is known by its first point, which stays where it is while its level does.
        key = personal, ink[0].tobytes(), guide.pattern, guide.among, guide.before
        reading, top, transcript = self._readings.take(key) or (None, 0, unread())
        if reading is None or not (guide.may_reuse or reading.is_whole_of(frames, path)):
            # A list is its own language.
            weight, bonus = (_LANGUAGE_WEIGHT, _BONUS) if guide.among is None else (0.0, 0.0)
            tables = Tables(language.counts, (personal.language if personal else _NO_WORDS).counts)
            scoring = Scoring(tables, symbols_of(f"\0{alphabet}"), weight, bonus)
            before = symbols_of(f" {guide.before} " if guide.before else " ")
            reading = Reading(weights, alphabet, scoring, allowed, before)
        if reading.update(frames, path) or guide.top != top:
            transcript = transcript_of(reading, path, guide.top)
            transcript = respelled(transcript, listed) if listed else transcript
        self._readings.put(
            key, (reading, guide.top, transcript), reading.memory + (weights.vector.nbytes if personal else 0)
        )
        return transcript
