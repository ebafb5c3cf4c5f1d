"""The checks on extractors. Each is named after its promise."""

import copy
import math
from typing import Any

import numpy as np

from onlearn.sdk.conformance.comparing import Nonconforming, identical, require
from onlearn.sdk.errors import Rejected
from onlearn.sdk.extractor import Extractor
from onlearn.sdk.features import Features, Records, Sequences, Tokens, Vectors

_ODD_SAMPLES: tuple[Any, ...] = (
    *(None, True, 7, math.nan, "", "\0é", b"", b"\xff\xfe", [], {}, [[]], [[[]]], [None], ["a"], [{}]),
    *([math.inf], [1e308, -1e308], [[1.0], [2.0, 3.0]], [[[0, 0], [1e308, -1e308]]], [[[0, math.inf]]]),
    *(
        {"a": math.inf},
        {"a": math.nan},
        {"a": [1]},
        {"a": b""},
        {b"a": 1},
        {"dtype": "?", "shape": 1, "data": b""},
    ),
    *(np.zeros(0), np.zeros((2, 0)), np.ones((2, 2), np.uint8), np.full(3, np.inf), np.zeros((1, 1, 1, 1))),
)


def _examples(plugin: type[Extractor]) -> list[Any]:
    require(len(plugin.examples) >= 2, "declare at least two samples in `examples`")
    return copy.deepcopy(list(plugin.examples))


def _is_array(array: Any, dtype: Any, dimensions: int) -> bool:
    return bool(
        isinstance(array, np.ndarray)
        and (array.dtype, array.ndim) == (dtype, dimensions)
        and array.flags.c_contiguous
        and array.flags.writeable
    )


def _require_sound(features: Features, kind: type[Features], samples: int) -> None:
    require(
        type(features) is kind and len(features) == samples, f"expected {kind.__name__} of {samples} samples"
    )
    if isinstance(features, Vectors):
        for view in (
            features.values,
            features.values if features.second_view is None else features.second_view,
        ):
            require(_is_array(view, np.float64, 2), "vectors must be writable rows of float64")
            require(view.shape == features.values.shape and view.size, "vectors must have one width, above 0")
            require(not np.isinf(view).any(), "vectors must not hold infinity")
    elif isinstance(features, Tokens):
        _require_sound_tokens(features)
    elif isinstance(features, Sequences):
        for steps in features.steps:
            require(
                _is_array(steps, np.float64, 2) and np.isfinite(steps).all(),
                "steps must be finite rows of float64",
            )
    else:
        _require_sound_records(features)


def _require_sound_tokens(tokens: Tokens) -> None:
    arrays = tokens.offsets, tokens.hashes, tokens.counts, tokens.groups
    dtypes = np.int64, np.uint64, np.float64, np.uint8
    require(
        all(map(_is_array, arrays, dtypes, [1] * 4)), "tokens must be writable arrays of the declared dtypes"
    )
    require(
        {len(array) for array in arrays[1:]} == {tokens.offsets[-1]}, "offsets must end at the last entry"
    )
    require(tokens.offsets[0] == 0 and (np.diff(tokens.offsets) >= 0).all(), "offsets must rise from 0")
    require((np.isfinite(tokens.counts) & (tokens.counts > 0)).all(), "counts must be finite and above 0")
    for sample in range(len(tokens)):
        hashes = tokens[sample : sample + 1].hashes
        require(len(np.unique(hashes)) == len(hashes), "a sample's tokens must be distinct")


def _require_sound_records(records: Records) -> None:
    for row in records.rows:
        for name, value in row.items():
            words = value if isinstance(value, tuple) else (value,)
            sound = math.isfinite(value) if type(value) is float else all(type(word) is str for word in words)
            require(
                type(name) is str and sound, "a record maps text to a finite float, text or a tuple of words"
            )


def makes_the_kind_it_declares(plugin: type[Extractor], settings: Any) -> None:
    for x in _examples(plugin):
        _require_sound(plugin(settings).extract(x), plugin.kind, 1)


def tells_its_examples_apart(plugin: type[Extractor], settings: Any) -> None:
    first, *others = map(plugin(settings).extract, _examples(plugin))
    require(not all(identical(first, other) for other in others), "all the examples have the same features")


def is_a_pure_function(plugin: type[Extractor], settings: Any) -> None:
    xs, used = _examples(plugin), plugin(settings)
    alone = [plugin(settings).extract(x) for x in xs]
    after_others = [used.extract(x) for x in xs * 2]
    require(identical(alone * 2, after_others), "a sample's features depend on what came before")
    require(repr(xs) == repr(_examples(plugin)), "extract changed the sample")


def a_batch_equals_its_samples(plugin: type[Extractor], settings: Any) -> None:
    xs, extractor = _examples(plugin), plugin(settings)
    batch = extractor.extract_many(xs)
    _require_sound(batch, plugin.kind, len(xs))
    for index, x in enumerate(xs):
        require(
            identical(batch[index : index + 1], extractor.extract(x)), "extract_many and extract disagree"
        )


def a_reduced_sample_has_the_same_features(plugin: type[Extractor], settings: Any) -> None:
    extractor = plugin(settings)
    for x in _examples(plugin):
        features = extractor.extract(x)
        require(identical(extractor.extract(extractor.reduce(x)), features), "reduce changed the features")
        require(identical(extractor.extract(extractor.prepare(x)), features), "prepare changed the features")


def odd_samples_are_taken_or_rejected(plugin: type[Extractor], settings: Any) -> None:
    extractor, good = plugin(settings), _examples(plugin)[0]
    for x in _ODD_SAMPLES:
        try:
            extractor.size(x)
            extractor.reduce(x)
            extractor.prepare(x)
            features = extractor.extract(x)
        except Rejected:
            require(
                _blamed(extractor, [good, good, x]) == 2, f"a batch must be rejected at the index of {x!r}"
            )
        except Exception as error:
            raise Nonconforming(f"{x!r} raised {error!r}, where Rejected was due") from error
        else:
            _require_sound(features, plugin.kind, 1)


def _blamed(extractor: Extractor, xs: list[Any]) -> int | None:
    try:
        extractor.extract_many(xs)
    except Rejected as rejection:
        return rejection.index
    return None


CHECKS = (
    makes_the_kind_it_declares,
    tells_its_examples_apart,
    is_a_pure_function,
    a_batch_equals_its_samples,
    a_reduced_sample_has_the_same_features,
    odd_samples_are_taken_or_rejected,
)
