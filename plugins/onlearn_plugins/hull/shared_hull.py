"""The local hull rule for a model that all its users teach together."""

from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from onlearn import sdk
from onlearn.sdk import Chunk, Context, Floats, Integers, Vectors
from onlearn_plugins.hull.nearest_hull import NearestHull


class SharedHull(NearestHull):
    """`nearest_hull` without private lessons, so that it can `observe`. The default for `sentence`.

    Every lesson counts alike for everyone, and one lesson is enough for a new label. `explain` lists the
    nearest examples of the answer.
    """

    name = "shared_hull"
    version = rules_since = 1
    abilities = frozenset({"take_back", "explain", "inspect"})
    spreads = tempers = True

    class Settings(sdk.Settings, frozen=True):
        capacity: Annotated[
            int,
            Meta(
                ge=1,
                le=1_000_000,
                description="The most examples to keep. Beyond it, the commonest label loses its oldest.",
            ),
        ] = 100_000

    def __init__(self, settings: Any, context: Context) -> None:
        super().__init__(NearestHull.Settings(share=True, capacity=settings.capacity), context)

    def learn(self, chunk: Chunk) -> Floats:
        return super().learn(_from_nobody(chunk))

    def score(self, features: Vectors, users: Integers) -> Floats:
        return super().score(features, np.zeros_like(users))

    def take_back(self, chunk: Chunk) -> None:
        super().take_back(_from_nobody(chunk))


def _from_nobody(chunk: Chunk) -> Chunk:
    return replace(chunk, users=np.zeros_like(chunk.users))
