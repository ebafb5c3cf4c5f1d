"""The `text` extractor."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from hashlib import blake2b
from typing import Any

import numpy as np

from onlearn.sdk import Extractor, Rejected, Samples, Tokens
from onlearn_plugins.text.words import split_words

READ_CHARACTERS = 1_000_000
# The runs of letters are those of a text's first words.
_RUN_LENGTHS, _WORDS_IN_RUNS = (3, 4), 64
_WITH_MEANING = {"text", "meaning", "weights"}


def text_of(x: Any) -> str | None:
    """Also of a sample as `sentence` stores it, so that a history can pass between the two."""
    if type(x) is dict and x.keys() == _WITH_MEANING and set(map(type, x.values())) == {str}:
        x = x["text"]
    return x if type(x) is str else None


class Text(Extractor):
    """Counts the words of a text, in any script.

    `x` is text. Case is ignored, and where a script has no spaces, each letter and each two neighbouring
    letters stand in for words. It reads the first million characters, and only those are stored.

    It recommends `naive_bayes`, which takes any number of labels. For spam and ham, `spam` errs less.
    """

    name = "text"
    sample_type = "text"
    kind = Tokens
    recommends = ("naive_bayes",)
    examples = (
        "The parcel arrived a day early.",
        "Le colis est arrivé cassé, remboursez-moi !",
        "荷物はまだ届いていません",
        "",
    )

    def extract(self, x: Any) -> Tokens:
        return self.extract_many([x])

    def extract_many(self, xs: Samples) -> Tokens:
        distinct, numbers, offsets, firsts = list[str](), list[int](), [0], []
        for index, x in enumerate(xs):
            if (text := text_of(x)) is None:
                raise Rejected("x must be text; decode bytes before sending them", index)
            counts = Counter(words := split_words(text[:READ_CHARACTERS]))
            distinct += counts
            numbers += counts.values()
            offsets.append(len(distinct))
            firsts.append(words[:_WORDS_IN_RUNS])
        return Tokens(
            offsets=np.array(offsets, np.int64),
            hashes=np.frombuffer(b"".join(map(_hash, distinct)), "<u8").astype(np.uint64),
            counts=np.array(numbers, np.float64),
            groups=np.zeros(len(distinct), np.uint8),
            second_view=_LetterRuns(firsts),
        )

    def words(self, x: Any) -> dict[int, str]:
        words = dict.fromkeys(split_words(self.reduce(x)))
        return dict(zip(self.extract(x).hashes.tolist(), words, strict=True))

    def reduce(self, x: Any) -> Any:
        return x if (text := text_of(x)) is None else text[:READ_CHARACTERS]


class _LetterRuns(Sequence[bytes]):
    """Those of each sample's words, made only when they are read, as for most samples they never are."""

    def __init__(self, words: list[list[str]]) -> None:
        self._words = words

    def __len__(self) -> int:
        return len(self._words)

    def __getitem__(self, at: Any) -> Any:
        words = self._words[at]
        return _LetterRuns(words) if isinstance(at, slice) else b"".join(map(_runs, words))


@lru_cache(maxsize=1 << 14)
def _hash(word: str) -> bytes:
    return blake2b(word.encode(), digest_size=8).digest()


@lru_cache(maxsize=1 << 14)
def _runs(word: str) -> bytes:
    """The hashes of its runs of letters, by which "refunds" is like "refunded"."""
    padded = f" {word} "
    runs = (padded[at : at + size] for size in _RUN_LENGTHS for at in range(len(padded) - size + 1))
    return b"".join([blake2b(run.encode(), digest_size=8, person=b"run").digest() for run in runs])
