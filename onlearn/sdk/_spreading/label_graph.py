"""Spreads a few labels over the graph of many samples' nearest neighbours (Zhou and others, 2004).

A sample's answer multiplies two opinions: the labels that have reached its neighbours, and its distance from
each label's centre. How far each counts is chosen by cross-validation, which also makes the probabilities
honest, and shows when the graph is no better than guessing.
"""

from itertools import product
from typing import Any

import numpy as np

from onlearn.sdk.features import Features, Floats, Integers
from onlearn.sdk.kept import Kept
from onlearn.sdk.space import NearestPoints, Points, Space, closeness, neighbour_graph

_NEIGHBOURS, _ROUNDS, _FOLDS = 12, 20, 5
# Up to this many columns, the labels can say which directions matter.
_NARROW = 64
# A sample's links, and the share kept each round. Among many columns a link says less, so it takes more.
_NARROW_LINKS, _WIDE_LINKS = (12, 0.9), (16, 0.95)
_FLOOR, _MOST_UNSEEN = 0.01, 0.75
_GRAPH_SAYS, _CENTRE_SAYS = (0.0, 0.5, 0.75, 1.0, 1.5, 2.0), (0.0, 0.125, 0.25, 0.5, 0.75, 1.0, 1.5, 2.0)
_USUAL_SAYS = np.array([0.75, 0.5])


class ObservedGraph:
    """What can be worked out before there is any label."""

    def __init__(self, observed: Kept, kind: type[Features]) -> None:
        self.space = Space(observed, kind)
        self.points = self.space.points(observed)
        self.is_narrow = self.points.shape[1] <= _NARROW
        self._links: tuple[NearestPoints, Points] | None = None

    def links(self, stretch: Points | None) -> tuple[NearestPoints, Points]:
        if stretch is not None:
            return _links(self.points @ stretch)
        self._links = self._links or _links(self.points)
        return self._links


def _links(points: Points) -> tuple[NearestPoints, Points]:
    count, kept = _NARROW_LINKS if points.shape[1] <= _NARROW else _WIDE_LINKS
    graph = neighbour_graph(points, nearest := NearestPoints(points), count)
    scales = 1 / np.sqrt(graph.sum(axis=1) + np.float32(1e-12))
    return nearest, (graph * scales[:, None] * (scales * np.float32(kept))).tocsr()


class SpreadLabels:
    def __init__(self, graph: ObservedGraph, labelled: Kept, targets: Integers, weights: Floats) -> None:
        self._space, self.is_narrow = graph.space, graph.is_narrow
        # The labels that it knows. Its answers have a column for each.
        self.labels, targets = np.unique(targets, return_inverse=True)
        points, members = graph.space.points(labelled), np.eye(len(self.labels), dtype=np.float32)[targets]
        self._stretch = _whitening(points, members) if graph.is_narrow else None
        points = points if self._stretch is None else points @ self._stretch
        self._nearest, links = graph.links(self._stretch)
        places, distances = self._nearest.find(points, _NEIGHBOURS)
        near, counts = closeness(distances), members.sum(axis=0)
        # Each label's lessons take turns among the folds.
        folds = (members.cumsum(axis=0)[np.arange(len(targets)), targets].astype(np.int64) + targets) % _FOLDS
        seeds = near**2 / (near**2).sum(axis=1, keepdims=True) * weights[:, None].clip(0.01, 100)
        reached = np.zeros((_FOLDS, links.shape[0], len(self.labels)), np.float32)
        np.add.at(reached, (folds[:, None], places, targets[:, None]), seeds.astype(np.float32))
        for own in reached:
            start = own.copy()
            for _ in range(_ROUNDS):
                own[:] = links @ own + start
        self._shares, self._centres = _shares(reached.sum(axis=0), counts), _Centres(points, members)
        opinions = np.zeros((2, len(targets), len(self.labels)))
        for fold in np.unique(folds).tolist():
            own, others = np.flatnonzero(folds == fold), members * (folds != fold)[:, None]
            shares = _shares(np.delete(reached, fold, axis=0).sum(axis=0), others.sum(axis=0))
            opinions[:, own] = (
                _votes(shares, places[own], near[own]),
                _Centres(points, others).of(points[own]),
            )
        testable = counts[targets] > 1
        self._says, self.trust = _validate(opinions[:, testable], targets[testable])
        # How likely a sample is to have none of these labels, as Good and Turing would have it.
        self.unseen = min(float(np.mean(counts[targets] == 1)), _MOST_UNSEEN)
        # Observed samples add little until they outnumber the lessons.
        self.trust *= min(links.shape[0] / len(targets), 1.0)

    def probabilities(self, samples: Kept) -> Floats:
        points = self._space.points(samples)
        points = points if self._stretch is None else points @ self._stretch
        places, distances = self._nearest.find(points, _NEIGHBOURS)
        opinions = np.array([_votes(self._shares, places, closeness(distances)), self._centres.of(points)])
        return np.exp(_log_probabilities(self._says, opinions))


def _whitening(points: Points, members: Points) -> Points | None:
    """Shrinks the directions in which samples of one label differ. With few of them, it does little."""
    residuals = points - members @ (members.T @ points / members.sum(axis=0)[:, None])
    scatter, width = (residuals.T @ residuals).astype(np.float64), points.shape[1]
    if (spare := len(points) - members.shape[1]) < 2 or np.trace(scatter) < 1e-6:
        return None
    scatter += np.eye(width) * np.trace(scatter) / width * (0.05 + width / spare / 4)
    sizes, directions = np.linalg.eigh(scatter / spare)
    return (directions / np.sqrt(sizes)).astype(np.float32)


def _shares(reached: Points, counts: Points) -> Points:
    """A label's total goes by its lessons, and not by how dense a place they lie in."""
    reached = reached * (counts / np.maximum(reached.sum(axis=0), 1e-20)) + np.float32(1e-20)
    return reached / reached.sum(axis=1, keepdims=True)


def _votes(shares: Points, places: Integers, near: Points) -> Any:
    votes = np.einsum("sn,snl->sl", near / near.sum(axis=1, keepdims=True), shares[places])
    return np.log(votes + _FLOOR / shares.shape[1] ** 0.5)


class _Centres:
    """Margins, in units of how far the labels' centres lie apart."""

    def __init__(self, points: Points, members: Points) -> None:
        counts = members.sum(axis=0)
        self._centres = np.asarray(points.T @ members) / np.maximum(counts, 1)
        if not isinstance(points, np.ndarray) or points.shape[1] > _NARROW:
            # Among many columns, a centre's length shows little but how few lessons made it.
            self._centres /= np.maximum(np.linalg.norm(self._centres, axis=0), 1e-20)
        self._biases = np.where(counts > 0, -(self._centres**2).sum(axis=0) / 2, -np.inf)
        margins = (points @ self._centres + self._biases)[:, counts > 0]
        self._unit = max(float(margins.std(axis=1).mean()), 1e-6) if margins.size else 1.0

    def of(self, points: Points) -> Any:
        margins = np.nan_to_num((points @ self._centres + self._biases) * (4 / self._unit), neginf=-1e30)
        return np.maximum(margins - margins.max(axis=1, keepdims=True), -30)


def _log_probabilities(says: Floats, opinions: Floats) -> Floats:
    logits: Floats = np.tensordot(says, opinions, 1)
    logits -= logits.max(axis=1, keepdims=True)
    logits -= np.log(np.exp(logits).sum(axis=1, keepdims=True))
    return logits


def _validate(opinions: Floats, targets: Integers) -> tuple[Floats, float]:
    """Each opinion's say, and how surely the graph's beats the commonest label, from 0 to 1."""
    if len(set(targets.tolist())) < 2:
        return _USUAL_SAYS, 0.5

    def loss(says: Floats) -> float:
        fit = _log_probabilities(says, opinions)[np.arange(len(targets)), targets]
        return float(4 * ((says - _USUAL_SAYS) ** 2).sum() - np.logaddexp(fit, -7).sum())

    says = min(map(np.array, product(_GRAPH_SAYS, _CENTRE_SAYS)), key=loss)
    right = (opinions[0].argmax(axis=1) == targets).mean()
    chance = np.bincount(targets).max() / len(targets)
    deviations = (right - chance) / np.sqrt(chance * (1 - chance) / len(targets))
    return says, float(np.clip((deviations - 1) / 1.5, 0, 1))
