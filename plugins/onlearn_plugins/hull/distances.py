"""A sample's squared distance from each label, among the shared examples and perhaps one user's own."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from onlearn.sdk import Floats, Integers, Label, Names, Reasons, Vectors
from onlearn_plugins.hull.examples import Examples
from onlearn_plugins.hull.search import Asker, Known, Rule, label_distances, measure, pulls_of, shortlist
from onlearn_plugins.hull.space import Singles, Space

_REASONS = 10


class _Picks(NamedTuple):
    """Each is an example × 2 + a view."""

    picks: Integers
    pulls: Floats
    distances: Floats


class Distances:
    """Of one sample, measured in `space`. The examples that `user` owns count as nearer."""

    def __init__(self, settings: Any, space: Space, features: Vectors, index: int, user: int) -> None:
        self._settings, self._space, self._asker = settings, space, Asker(user, float(settings.own_pull))
        # Distances below this count as none.
        self._floor = 1e-4 * space.variance + 1e-30
        views = np.empty((1 if features.second_view is None else 2, features.width), np.float32)
        space.tidy(features.values[index], views[0])
        if features.second_view is not None:
            space.tidy(features.second_view[index], views[1])
        self._views: Singles = views

    def fill(self, sources: Sequence[Examples], result: Floats) -> float:
        """Fills in the distance from each label, and returns the least. No source may be empty."""
        settings, found = self._settings, [self._nearest(sources[0], result)]
        for examples in sources[1:]:
            found.append(self._nearest(examples, rough := np.empty(len(result))))
            np.minimum(result, rough, out=result)
        if len(sources) == 1 and len(found[0].picks) <= settings.neighbours:
            (examples,), (chosen,) = sources, found
            known = Known(examples.rows, self._space.scale, examples.labels, examples.births)
        else:
            known, chosen = self._gathered(sources, found)
        if not len(chosen.picks):
            return math.inf
        rule = Rule(settings.corners, settings.ridge * self._space.variance, self._floor)
        return label_distances(known, self._views, *chosen, rule, result)

    def reasons(
        self, sources: Sequence[Examples], label: int, names: Names, name_of: Callable[[int], Label]
    ) -> Reasons:
        """An example's contribution is its share of the listed examples' closeness."""
        parts = []
        for examples in sources:
            places = np.flatnonzero(examples.labels[: examples.count] == label)
            each_view = [
                self._measured(examples, 2 * places + view).distances for view in range(len(self._views))
            ]
            parts.append((np.min(each_view, axis=0), examples.seqs[places]))
        distances, seqs = map(np.concatenate, zip(*parts, strict=True))
        nearest = distances.argsort(kind="stable")[:_REASONS]
        closeness = 1 / (distances[nearest] + self._floor)
        pairs = zip(seqs[nearest].tolist(), (closeness / closeness.sum()).tolist(), strict=True)
        return [({**names.example(seq), "y": name_of(label)}, share) for seq, share in pairs]

    def _nearest(self, examples: Examples, rough: Floats) -> _Picks:
        """Also fills in a rough distance from each label. Without sketches, every example is measured."""
        labels = examples.labels[: examples.count]
        if not len(examples.space.axes):
            every = self._measured(examples, np.arange(0, 2 * examples.count, 3 - len(self._views)))
            rough[:] = math.inf
            np.minimum.at(rough, labels[every.picks >> 1], every.distances + self._floor)
            return every
        asked = np.empty((len(self._views), len(examples.space.axes), 1), np.float32)
        examples.space.sketch(self._views, 0, asked)
        picks = np.empty(self._settings.neighbours, np.int64)
        count = shortlist(
            examples.sketches, asked, labels, examples.owners, self._asker, self._floor, picks, rough
        )
        return self._measured(examples, picks[:count])

    def _measured(self, examples: Examples, picks: Integers) -> _Picks:
        pulls, distances = (
            pulls_of(picks, examples.weights, examples.owners, *self._asker),
            np.empty(len(picks)),
        )
        measure(examples.rows, self._views, self._space.scale, picks, pulls, distances)
        return _Picks(picks, pulls, distances)

    def _gathered(self, sources: Sequence[Examples], found: list[_Picks]) -> tuple[Known, _Picks]:
        """The nearest of all the picks, with their examples copied side by side."""
        picks, pulls, distances = map(np.concatenate, zip(*found, strict=True))
        # Between exact copies the stronger pull wins.
        best = np.sort((distances + self._floor * pulls).argsort(kind="stable")[: self._settings.neighbours])
        rows = np.empty((len(best), self._views.shape[1]), np.float32)
        labels, births = np.empty((2, len(best)), np.int64)
        start = end = 0
        for examples, own in zip(sources, found, strict=True):
            end += len(own.picks)
            run = slice(start, start := int(best.searchsorted(end)))
            places = picks[best[run]] >> 1
            examples.rows.take(places, axis=0, out=rows[run], mode="clip")
            labels[run], births[run] = examples.labels[places], examples.births[places]
        renumbered = 2 * np.arange(len(best)) + (picks[best] & 1)
        return Known(rows, self._space.scale, labels, births), _Picks(
            renumbered, pulls[best], distances[best]
        )
