"""The `text` extractor."""

from collections import Counter
from hashlib import blake2b
from typing import Any

import numpy as np

from onlearn.sdk import Extractor, Rejected, Tokens
from onlearn_plugins.text.words import split_words

READ_CHARACTERS = 1_000_000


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
        if type(x) is not str:
            raise Rejected("x must be text; decode bytes before sending them")
        counts = Counter(split_words(x[:READ_CHARACTERS]))
        digests = b"".join([blake2b(word.encode(), digest_size=8).digest() for word in counts])
        return Tokens(
            offsets=np.array([0, len(counts)], np.int64),
            hashes=np.frombuffer(digests, "<u8").astype(np.uint64),
            counts=np.fromiter(counts.values(), np.float64, len(counts)),
            groups=np.zeros(len(counts), np.uint8),
        )

    def words(self, x: Any) -> dict[int, str]:
        words = dict.fromkeys(split_words(x[:READ_CHARACTERS]))
        return dict(zip(self.extract(x).hashes.tolist(), words, strict=True))

    def reduce(self, x: Any) -> Any:
        return x[:READ_CHARACTERS] if type(x) is str else x
