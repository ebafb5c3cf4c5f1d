"""Words for the numbers that a learner works with, so that `explain` and `inspect` can speak to a person."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any


def _place(column: int) -> str:
    return f"x[{column}]"


def _bare_example(seq: int) -> dict[str, Any]:
    return {"seq": seq}


@dataclass(frozen=True, slots=True)
class Names:
    """A model stores hashes only. Their text comes from the sample asked about, or from recent history."""

    words: Mapping[int, str] = field(default_factory=dict)
    # The name of a column of the learner's `Vectors` or `Sparse`.
    column: Callable[[int], str] = _place
    # A map that shows the lesson with this `Chunk.seqs`, as far as the asker may see it.
    example: Callable[[int], dict[str, Any]] = _bare_example

    def token(self, hashed: int) -> str:
        """The word behind a hash or, if that is not known, the hash in hexadecimal."""
        return self.words.get(int(hashed)) or f"#{int(hashed):016x}"
