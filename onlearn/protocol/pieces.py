"""The pieces out of which `append` builds a held sample."""

from typing import Any

from onlearn.protocol.boxes import is_boxed, unboxed


def can_join(pieces: list[Any]) -> bool:
    kinds = {type(unboxed(piece)[0]) for piece in pieces}
    return len(kinds) == 1 and kinds <= ({list} if any(map(is_boxed, pieces)) else {list, bytes, str})


def are_empty(pieces: list[Any]) -> bool:
    return all(unboxed(piece)[0] in ([], "", b"") for piece in pieces)
