"""The form of a label or a transcription, and how far one text is from another."""

import unicodedata
from collections.abc import Hashable, Sequence
from typing import NamedTuple, Self, TypeVar, cast

T = TypeVar("T")


def composed(label: T) -> T:
    """The one spelling of a text label: é is the same, whether it came as one character or as two."""
    return cast("T", unicodedata.normalize("NFC", label)) if isinstance(label, str) else label


def plain(text: str) -> str:
    """With composed accents, and one space for each run of spaces and line ends."""
    return " ".join(unicodedata.normalize("NFC", text).split())


class TextErrors(NamedTuple):
    """Insertions, deletions and substitutions, beside the length of the true text."""

    wrong_characters: int
    characters: int
    wrong_words: int
    words: int

    @classmethod
    def of(cls, reading: str | None, truth: str) -> Self:
        reading, truth = plain(reading or ""), plain(truth)
        words = truth.split()
        return cls(_distance(reading, truth), len(truth), _distance(reading.split(), words), len(words))

    def rates(self) -> dict[str, float | None]:
        return {
            "cer": self.wrong_characters / self.characters if self.characters else None,
            "wer": self.wrong_words / self.words if self.words else None,
        }


def _distance(one: Sequence[Hashable], other: Sequence[Hashable]) -> int:
    """Levenshtein's, a column at a time as the bits of its differences (Myers, 1999)."""
    places: dict[Hashable, int] = {}
    for at, item in enumerate(other):
        places[item] = places.get(item, 0) | 1 << at
    column = (1 << len(other)) - 1
    rises, falls = column, 0
    for item in one:
        same = places.get(item, 0) | falls
        level = (((same & rises) + rises) ^ rises) | same
        more, fewer = (falls | ~(level | rises)) << 1 | 1, (rises & level) << 1
        rises, falls = (fewer | ~(level | more)) & column, more & level & column
    return len(one) + rises.bit_count() - falls.bit_count()
