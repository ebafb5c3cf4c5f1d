"""Orders the samples that wait for a label, so that each tells something that those before it did not."""

import numpy as np

from onlearn.sdk import Features, Floats, Kept, NearestPoints, Space

_NEIGHBOURS = 20


def varied_order(features: Features, urgency: Floats, count: int) -> list[int]:
    """The places of the first `count`. A sample's `urgency` is from 0 to 1.

    A label also informs about the samples near it, so one among urgent neighbours goes before a lone one,
    and once it is chosen they lose their urgency.
    """
    kept = Kept.of(features)
    kind = next(kind for kind in Features.__args__ if isinstance(features, kind))
    points = Space(kept, kind).points(kept)
    places, distances = NearestPoints(points).find(points, 1 + min(_NEIGHBOURS, len(kept) // 8))
    near = np.exp(-distances / max(float(np.median(distances[:, -1])), 1e-6))
    # Copies are told by one number for each sample, since there may be more of them than of neighbours.
    probe = (points @ np.random.default_rng(0).normal(size=points.shape[1])).round(9)
    near[(probe[places] == probe[:, None]) | (len(kept) <= _NEIGHBOURS)] = 0
    left, order = urgency + 1e-6, list[int]()
    for _ in range(min(count, len(kept))):
        gains = left * (1 + (near * left[places]).sum(axis=1))
        gains[order] = -1
        order.append(chosen := int(gains.argmax()))
        left[places[chosen]] *= 1 - near[chosen]
        left[probe == probe[chosen]] *= 1e-9
    return order
