"""Turns a model's raw samples into features, through its extractor."""

from collections.abc import Callable
from typing import Any

import numpy as np

from onlearn.engine.model.faults import plugin_code
from onlearn.engine.model.fields import LearnedFields
from onlearn.engine.model.same_features import have_same_features
from onlearn.engine.model.without_times import records_without_dates, texts_without_times
from onlearn.protocol.arrays import is_packed, pack_array, unpack_array
from onlearn.protocol.boxes import boxed
from onlearn.protocol.errors import Invalid, TooLarge, Unsupported
from onlearn.protocol.limits import Limits
from onlearn.sdk import Extractor, Features, Records, Samples, Size, Tokens, Vectors
from onlearn.sdk._pipeline.hashing import record_words
from onlearn.store.lessons import encode


class FeatureReader:
    def __init__(
        self, extractor: Extractor, check: Callable[[Features], None], finds_anomalies: bool = False
    ) -> None:
        """`check` refuses features that the learner cannot take.

        If the model `finds_anomalies`, a field may change its type, and dates are passed over.
        """
        self._extractor, self._class, self._check = extractor, type(extractor), check
        self._finds_anomalies = finds_anomalies
        self._measures = self._class.size is not Extractor.size
        self.prepares = self._class.prepare is not Extractor.prepare
        self.sample_type = extractor.sample_type
        self.has_mailboxes = self._class.sample_type == "message"
        self.fields = LearnedFields() if extractor.kind is Records else None

    def in_box(self, xs: Samples, box: list[float] | None) -> Samples:
        """A request's samples, as they are held and stored."""
        if box is None:
            return xs
        if not self._extractor.takes_box:
            raise Unsupported("`box` is for drawings, and this model takes none; leave it out")
        return [boxed(pack_array(x) if isinstance(xs, np.ndarray) else x, box) for x in xs]

    def check_sizes(self, xs: Samples, limits: Limits) -> None:
        """For new samples only, so that a lower limit leaves the stored ones alone."""
        if self._measures:
            self._check_each_size(xs, limits)
        if len(xs) > 1 and self._extractor.kind is Vectors:
            first = self.features(xs[:1])
            assert isinstance(first, Vectors)
            if len(xs) * first.width > limits.batch_numbers:
                most = max(limits.batch_numbers // first.width, 1)
                raise TooLarge(f"each sample gives {first.width:,} features; send at most {most:,} at a time")

    def _check_each_size(self, xs: Samples, limits: Limits) -> None:
        with plugin_code(self._class):
            sizes = list(map(self._extractor.size, xs[:1] if isinstance(xs, np.ndarray) else _unpacked(xs)))
        most = limits.vector_numbers, limits.drawing_points, limits.image_pixels
        for index, size in enumerate(sizes):
            if size[0] > most[0] or size[1] > most[1] or size[2] > most[2]:
                count, limit, unit = next(
                    each for each in zip(size, most, Size._fields, strict=True) if each[0] > each[1]
                )
                raise TooLarge(f"the sample has {count:,} {unit}; send at most {limit:,}", index=index)

    def prepared(self, piece: Any) -> Any:
        with plugin_code(self._class):
            return self._extractor.prepare(piece)

    def reduced(self, xs: Samples) -> Samples:
        if isinstance(xs, np.ndarray) or self._class.reduce is Extractor.reduce:
            return xs
        with plugin_code(self._class):
            return [self._extractor.reduce(x) for x in xs]

    def features(self, xs: Samples, teaching: bool = False, stored: bool = False) -> Features:
        """Extracts and checks a whole batch. An error has the `index` of the first bad sample.

        Samples that were `stored` before are not refused for what their fields have come to hold since.
        """
        if self._finds_anomalies and self.sample_type == "text":
            xs = texts_without_times(xs)
        try:
            with plugin_code(self._class):
                features = self._extractor.extract_many(xs if isinstance(xs, np.ndarray) else _unpacked(xs))
                if not isinstance(features, self._extractor.kind) or len(features) != len(xs):
                    raise TypeError("an extractor must give one row of its declared kind per sample")
        except Invalid as error:
            # The extractor may blame a sample for differing from an earlier one that is the bad one.
            if index := error.details.get("index"):
                self.features(xs[:index], teaching, stored)
            raise
        if self.fields and isinstance(features, Records):
            features = records_without_dates(features) if self._finds_anomalies else features
            features = self.fields.read(features, teaching, stored or self._finds_anomalies)
        self._check(features)
        return features

    def is_same(self, x: Any, stored: Any) -> bool:
        """Whether a new sample is one that the model has already, whatever form it comes in."""
        if encode(x) == encode(stored):
            return True
        ours, theirs = self.features([x]), self.features([stored], stored=True)
        with plugin_code(self._class):
            return have_same_features(ours, theirs) or self._extractor.same(*_unpacked([x, stored]))

    def words(self, xs: Samples) -> dict[int, str]:
        """The text behind the hashes of these samples' features."""
        if self._extractor.kind is Records:
            records = self.features(xs, stored=True)
            assert isinstance(records, Records)
            return record_words(records)
        words: dict[int, str] = {}
        with plugin_code(self._class):
            for x in xs if self._extractor.kind is Tokens else ():
                words |= self._extractor.words(x)
        return words


def _unpacked(xs: list[Any]) -> list[Any]:
    samples = list(xs)
    for index, x in enumerate(xs) if dict in map(type, xs) else ():
        if is_packed(x):
            try:
                samples[index] = unpack_array(x)
            except Invalid as error:
                raise Invalid(error.message, index=index) from None
    return samples
