"""Finds groups among points: the communities of their neighbour graph, less those that no gap divides."""

import numpy as np

from onlearn.sdk import Floats, Integers, Points, kernel

_PASSES = 16
# Two communities stay apart if the density between them falls below this share of the lower peak's.
_VALLEY = 0.62
# Up to this many columns, the line is the one that parts the two best. With more, no line shows much, and a
# community stands if this share of its links stay inside it.
_NARROW, _FIRM = 64, 0.55
# Of the density estimate, as a share of the distance between the two.
_WIDTH, _SMOOTHING = 0.1, 0.55
_GRID = np.linspace(0, 1, 17)


@kernel
def _move(offsets: Integers, others: Integers, weights: Floats, degrees: Floats, groups: Integers) -> None:
    """Moves each node to the neighbouring group that adds most to the modularity, until none gains."""
    totals, pulls, whole = degrees.copy(), np.zeros(len(groups)), degrees.sum()
    for _ in range(_PASSES):
        moved = False
        for node in range(len(groups)):
            start, stop, best = offsets[node], offsets[node + 1], groups[node]
            for link in range(start, stop):
                pulls[groups[others[link]]] += weights[link] * (others[link] != node)
            totals[best] -= degrees[node]
            most = pulls[best] - degrees[node] * totals[best] / whole
            for link in range(start, stop):
                group = groups[others[link]]
                gain = pulls[group] - degrees[node] * totals[group] / whole
                if gain > most + 1e-9:
                    best, most = group, gain
            for link in range(start, stop):
                pulls[groups[others[link]]] = 0
            moved |= best != groups[node]
            groups[node] = best
            totals[best] += degrees[node]
        if not moved:
            return


def _membership(groups: Integers) -> Points:
    """A sparse matrix with a row for each group."""
    from scipy.sparse import csr_array

    return csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))


def louvain(graph: Points) -> Integers:
    """Each node's community, after Blondel and others (2008)."""
    groups = np.arange(graph.shape[0])
    while True:
        graph, own = graph.tocsr().astype(np.float64), np.arange(graph.shape[0])
        links = graph.indptr.astype(np.int64), graph.indices.astype(np.int64), graph.data
        _move(*links, graph.sum(axis=1) + 1e-12, own)
        found, own = np.unique(own, return_inverse=True)
        if len(found) == len(own):
            return groups
        groups, members = own[groups], _membership(own)
        graph = members @ graph @ members.T


def without_false_borders(points: Points, graph: Points, groups: Integers) -> Integers:
    """Modularity cuts even one round cloud into pieces. This joins those whose border is as dense as they."""
    members = _membership(groups)
    ties = (members @ graph @ members.T).toarray()
    is_firm = (ties.diagonal() > _FIRM * ties.sum(axis=1)) & (points.shape[1] > _NARROW)
    np.fill_diagonal(ties, 0)
    parts, dense = [points[groups == group] for group in range(len(ties))], np.zeros(ties.shape)
    for one, other in zip(*np.nonzero(np.triu(ties)), strict=True):
        if not (is_firm[one] or is_firm[other]):
            dense[one, other] = dense[other, one] = ties[one, other] * _border(parts[one], parts[other])
    # A joined group's border is all those of its parts, so that no chain of bridges joins everything.
    while (borders := dense / np.maximum(ties, 1e-12)).max() >= _VALLEY:
        stays, goes = np.unravel_index(np.where(borders >= _VALLEY, ties, 0).argmax(), borders.shape)
        groups = np.where(groups == goes, stays, groups)
        for side in (ties, ties.T, dense, dense.T):
            side[stays] += side[goes]
            side[goes] = side[stays, stays] = 0
    numbered: Integers = np.unique(groups, return_inverse=True)[1]
    return numbered


def _border(one: Points, other: Points) -> float:
    """On a line through their centres: the least density between them, as a share of the lower peak."""
    if (width := one.shape[1]) <= _NARROW:
        residuals = np.vstack([one - one.mean(axis=0), other - other.mean(axis=0)]).astype(np.float64)
        scatter = residuals.T @ residuals
        shrinkage = np.trace(scatter) * (0.5 / len(residuals) + 0.003 / width) + 1e-9
        sizes, axes = np.linalg.eigh(scatter + shrinkage * np.eye(width))
        one, other = one @ axes / np.sqrt(sizes), other @ axes / np.sqrt(sizes)
    axis = other.mean(axis=0) - one.mean(axis=0)
    # Among many columns each point would draw the line towards itself, so its own part is taken out.
    parts = [
        each @ axis
        - sign * ((each * each).sum(axis=1) - 2 * (each @ centre) + centre @ centre) / each.shape[0]
        for each, sign in ((one, -1), (other, 1))
        for centre in [each.mean(axis=0)]
    ]
    start, stop = map(np.median, parts)
    if stop - start < 1e-6:
        return 1.0
    places = (np.concatenate(parts) - start) / (stop - start)
    # Fewer points need more smoothing, or chance would make valleys.
    width = _WIDTH + _SMOOTHING / min(map(len, parts)) ** 0.5
    density = np.exp(-0.5 * ((places - _GRID[:, None]) / width) ** 2).sum(axis=1)
    peaks = np.minimum(np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1])
    return float((density / peaks).min())
