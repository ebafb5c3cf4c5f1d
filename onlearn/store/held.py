"""The stored form of a sample that waits for its label."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from onlearn.protocol.requests import Count, Finite, Name, Target
from onlearn.store.errors import Damaged
from onlearn.store.shelves import Location

Digest = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
# With room for rounding.
Probability = Annotated[float, Meta(ge=0, le=1.001)]


class Served(Struct, frozen=True, array_like=True):
    """The prediction that was given for a held sample."""

    # The digests of the best labels, best first, with their probabilities.
    digests: list[Digest] = []
    probabilities: list[Probability] = []
    # The probability of each label that did not fit in, if there were any.
    rest: Probability | None = None
    value: float | None = None
    # The reading of a model that transcribes.
    text: str | None = None


class HeldSample(Struct, frozen=True, array_like=True):
    id: Name
    user: Name | None
    pieces: list[Any]
    served: Served
    default: Target | None = None


class HeldEntry(Struct, frozen=True, array_like=True, gc=False):
    """What stays in memory for each held sample. Numbers rise, so the lowest is the oldest."""

    number: Count
    id_digest: bytes
    user_digest: Digest
    key: Name | None
    time: Finite
    certainty: Finite
    size: Count
    # With a default label, what its pool's stopwatch showed when it was held.
    waits_from: Finite | None = None


class HeldHead(Struct, frozen=True, array_like=True):
    pool: int
    entry: HeldEntry
    body: Location


def decode_held(body: bytes) -> HeldSample:
    try:
        return msgspec.msgpack.decode(body, type=HeldSample)
    except (ValueError, TypeError):
        raise Damaged("a held sample is malformed") from None
