"""The features of several extractors, joined."""

from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from onlearn import sdk
from onlearn.sdk import (
    Extractor,
    ExtractorChoice,
    Features,
    ModelTooLarge,
    Plugins,
    Records,
    Rejected,
    Samples,
    Sequences,
    Size,
    Tokens,
    Unsuitable,
    Vectors,
    build_extractor,
)

_MOST_PARTS = 16
# Odd, so that parts which hash a token alike still give different tokens.
_SALT = 0x9E3779B97F4A7C15


class Concat(Extractor):
    """The features of several extractors of one sample, joined.

    Every part gets the whole sample, so all must take it: `hog` and `histogram`, say, or `ink` and
    `ink_grid`. They must also make the same kind of features. In a record, each field's name gains the
    number of its part.
    """

    name = "concat"
    kind: type[Features] = Vectors
    recommends = ("auto", "backprop", "widrow_hoff")
    examples = ([1, 0, 1, 1], [0, 0.5, None, 1], [7, -2, 0, 0])

    class Settings(sdk.Settings, frozen=True):
        parts: Annotated[
            tuple[ExtractorChoice, ...],
            Meta(min_length=1, max_length=_MOST_PARTS, description="The extractors, in order."),
        ] = ("vector", "block_counts")

    def __init__(self, settings: Settings, model_version: int | None = None, plugins: Plugins | None = None):
        super().__init__(settings, model_version, plugins)
        self._parts: list[Extractor] = []
        for choice in settings.parts:
            part = build_extractor(choice, plugins)
            self._parts += part._parts if isinstance(part, Concat) else [part]
            if len(self._parts) > _MOST_PARTS:
                raise ModelTooLarge(f"it may have {_MOST_PARTS} parts in all; use fewer")
        first = self._parts[0]
        self.kind, self.sample_type = first.kind, first.sample_type
        self.takes_box = all(part.takes_box for part in self._parts)
        if self.kind is Sequences:
            raise Unsuitable(f"{first.name} makes sequences, which cannot be joined; use it by itself")
        for part in self._parts:
            if part.kind is not first.kind:
                raise Unsuitable(
                    f"{first.name} makes {first.kind.__name__.lower()} and {part.name} makes "
                    f"{part.kind.__name__.lower()}; choose parts that make the same kind of features"
                )

    def extract(self, x: Any) -> Features:
        return self._join([part.extract(x) for part in self._parts])

    def extract_many(self, xs: Samples) -> Features:
        made, rejections = [], []
        for part in self._parts:
            try:
                made.append(part.extract_many(xs))
            except Rejected as rejection:
                rejections.append(rejection)
        if rejections:
            raise min(rejections, key=lambda rejection: rejection.index)
        return self._join(made)

    def reduce(self, x: Any) -> Any:
        """What one part can do without, another may need; so only if they all leave out the same."""
        first = self._parts[0].reduce(x)
        plain = first is not x and isinstance(first, bytes | str | dict)
        return first if plain and all(_is_same(first, part.reduce(x)) for part in self._parts[1:]) else x

    def same(self, x: Any, other: Any) -> bool:
        return any(part.same(x, other) for part in self._parts)

    def size(self, x: Any) -> Size:
        return Size(*map(max, zip(*(part.size(x) for part in self._parts), strict=True)))

    def words(self, x: Any) -> dict[int, str]:
        return {
            (hashed + place * _SALT) % 2**64: word
            for place, part in enumerate(self._parts)
            for hashed, word in part.words(x).items()
        }

    def _join(self, made: list[Any]) -> Features:
        if self.kind is Vectors:
            return _join_vectors(made)
        return _join_tokens(made) if self.kind is Tokens else _join_records(made)


def _is_same(first: Any, other: Any) -> bool:
    """A map's values are not compared, as they may be arrays; `reduce` only leaves some of them out."""
    if isinstance(first, dict):
        return (
            isinstance(other, dict)
            and first.keys() == other.keys()
            and all(first[key] is other[key] for key in first)
        )
    return type(first) is type(other) and first == other


def _join_vectors(made: list[Vectors]) -> Vectors:
    values = np.hstack([part.values for part in made])
    if all(part.second_view is None for part in made):
        return Vectors(values)
    return Vectors(
        values, np.hstack([part.values if part.second_view is None else part.second_view for part in made])
    )


def _join_tokens(made: list[Tokens]) -> Tokens:
    owners = np.concatenate([np.repeat(np.arange(len(part)), np.diff(part.offsets)) for part in made])
    order = np.argsort(owners, kind="stable")
    return Tokens(
        np.sum([part.offsets for part in made], axis=0),
        np.concatenate([part.hashes + np.uint64(place * _SALT % 2**64) for place, part in enumerate(made)])[
            order
        ],
        np.concatenate([part.counts for part in made])[order],
        np.concatenate([part.groups for part in made])[order],
    )


def _join_records(made: list[Records]) -> Records:
    return Records(
        [
            {f"{place}:{name}": value for place, row in enumerate(rows, 1) for name, value in row.items()}
            for rows in zip(*(part.rows for part in made), strict=True)
        ]
    )
