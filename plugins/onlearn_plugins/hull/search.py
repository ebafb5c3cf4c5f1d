"""A sample's squared distance from each label: a scan of sketches, then local hulls of the best."""

import math
from typing import NamedTuple

import numpy as np

from onlearn.sdk import Floats, Integers, kernel, summing_kernel
from onlearn_plugins.hull.space import LANES, Singles

_FARTHEST, _NOWHERE, _JUST_OVER = 1e35, np.float32(math.inf), 1 + 1e-12
# A label's hull counts as at most this many times farther than its nearest example.
_DRAG = 1.5
# An example this many times farther than that one is no corner. It may hold an absurd value.
_STRAY = 100.0
# In units of the nearest example's distance. It outweighs rounding.
_LEAST_RIDGE = 0.05


class Asker(NamedTuple):
    user: int
    own_pull: float


@kernel
def shortlist(
    sketches: Singles,
    asked: Singles,
    labels: Integers,
    owners: Integers,
    asker: Asker,
    floor: float,
    picks: Integers,
    rough: Floats,
) -> int:
    """Fills `picks` with the nearest of example × 2 + view, and returns how many there are.

    `rough` gets each label's least distance among the sketches, or infinity if it has no example.
    """
    user, own_pull = asker
    blocks = -(-len(labels) // LANES)
    sums, lane_least = np.empty((len(asked), blocks, LANES), np.float32), np.full((2, LANES), _NOWHERE)
    for block in range(blocks):
        for view in range(len(asked)):
            _scan(sketches[block], asked[view], sums[view, block])
            sums[view, block, len(labels) - block * LANES :] = _NOWHERE
            _keep_least(lane_least[view], sums[view, block])
    # A heap with the farthest pick on top. Starting from a bound, it is spared most replacements.
    keys = np.full(len(picks), (_least_with(lane_least.ravel(), len(picks)) + floor) * _JUST_OVER)
    picks[:], rough[:] = -1, math.inf
    first, last = sums[0].ravel(), sums[-1].ravel()
    # Unsigned indices spare the test for a negative one.
    for example in range(np.uint64(len(labels))):
        pull = own_pull if user != 0 and owners[example] == user else 1.0
        nearer, label = (min(first[example], last[example]) + floor) * pull, np.uint64(labels[example])
        if nearer < rough[label]:
            rough[label] = nearer
        if nearer < keys[0]:
            for view in range(len(asked)):
                distance = ((last if view else first)[example] + floor) * pull
                if distance < keys[0]:
                    _replace_top(keys, picks, distance, 2 * int(np.int64(example)) + view)
    count = 0
    for pick in picks:
        if pick >= 0:
            picks[count] = pick
            count += 1
    return count


@kernel
def _keep_least(least: Singles, values: Singles) -> None:
    for lane in range(LANES):
        least[lane] = values[lane] if values[lane] < least[lane] else least[lane]


@kernel
def _least_with(values: Singles, count: int) -> float:
    """The least that has so many at or below it, or infinity."""
    bound = _NOWHERE
    for value in values:
        if value < bound:
            below = np.int32(0)
            for other in range(len(values)):
                below = np.int32(below + (values[other] <= value))
            if below >= count:
                bound = value
    return float(bound)


@summing_kernel
def _scan(block: Singles, asked: Singles, sums: Singles) -> None:
    for lane in range(LANES):
        sums[lane] = 0
    for axis in range(0, len(asked), 4):
        a, b, c, d = asked[axis, 0], asked[axis + 1, 0], asked[axis + 2, 0], asked[axis + 3, 0]
        four = block[axis : axis + 4]
        for lane in range(LANES):
            p, q, r, s = four[0, lane] - a, four[1, lane] - b, four[2, lane] - c, four[3, lane] - d
            sums[lane] += p * p + q * q + r * r + s * s


@kernel
def _replace_top(keys: Floats, picks: Integers, key: float, pick: int) -> None:
    place = 0
    while 2 * place + 1 < len(keys):
        child = 2 * place + 1
        if child + 1 < len(keys) and keys[child + 1] > keys[child]:
            child += 1
        if keys[child] <= key:
            break
        keys[place], picks[place] = keys[child], picks[child]
        place = child
    keys[place], picks[place] = key, pick


@summing_kernel
def measure(
    rows: Singles, views: Singles, scale: Singles, picks: Integers, pulls: Floats, distances: Floats
) -> None:
    """Each pick's exact squared distance, times its pull."""
    for index in range(len(picks)):
        row, view = rows[picks[index] // 2], views[picks[index] % 2]
        total = np.float32(0)
        for column in range(len(scale)):
            gap = (row[column] - view[column]) * scale[column]
            total += gap * gap
        distances[index] = min(total, _FARTHEST) * pulls[index]


@kernel
def pulls_of(picks: Integers, weights: Floats, owners: Integers, user: int, own_pull: float) -> Floats:
    """What each pick's squared distance is multiplied by. A weighty example, or the user's, seems nearer."""
    pulls = np.empty(len(picks))
    for index in range(len(picks)):
        example = picks[index] // 2
        pulls[index] = min(max(1 / math.sqrt(math.sqrt(weights[example])), 0.5), 100.0)
        if user != 0 and owners[example] == user:
            pulls[index] *= own_pull
    return pulls


class Known(NamedTuple):
    rows: Singles
    scale: Singles
    labels: Integers
    births: Integers


class Rule(NamedTuple):
    most: int
    ridge: float
    floor: float


@kernel
def label_distances(
    known: Known,
    views: Singles,
    picks: Integers,
    pulls: Floats,
    distances: Floats,
    rule: Rule,
    result: Floats,
) -> float:
    """Turns the rough distances in `result` into final ones, and returns the least."""
    most, ridge, floor = rule
    rows, scale, labels, births = known
    order = _ranked(distances)
    exact = np.full(len(result), math.inf)
    done = np.zeros(len(picks), np.bool_)
    members = np.empty(most, np.int64)
    gaps = np.empty((most, len(scale)), np.float32)
    gram = np.empty((most, most))
    for rank in range(len(order)):
        if done[rank]:
            continue
        first = order[rank]
        label, view = labels[picks[first] // 2], picks[first] % 2
        count, newest, pull = 0, 0, math.inf
        for later in range(rank, len(order)):
            other = order[later]
            if labels[picks[other] // 2] == label and picks[other] % 2 == view:
                done[later] = True
                if count < most and distances[other] <= _STRAY * distances[first]:
                    members[count] = other
                    newest, pull = max(newest, births[picks[other] // 2]), min(pull, pulls[other])
                    count += 1
        distance = distances[first]
        if count > 1 and distance > 0:
            for member in range(count):
                # In units of the nearest's distance, so that single precision has room.
                factor = math.sqrt(pulls[members[member]] / distance)
                _gap(rows[picks[members[member]] // 2], views[view], scale, factor, gaps[member])
            _products(gaps, count, gram)
            ratio = _hull_distance(gram, count, max(ridge / distance, _LEAST_RIDGE))
            # Far examples drag a hull away, but must not undo a close one, least of all a favoured one.
            limit = 1.0 if pulls[first] < 1 else _DRAG
            distance *= max(ratio, 0.0) if ratio < limit else limit
        # Between exact copies the stronger pull wins, then the larger number, then the later lesson.
        distance += floor * pull * (1 + 0.1 / count + 1e-4 / (1 + math.log1p(newest)))
        exact[label] = min(exact[label], distance)

    # A sketch understates distances, so the labels that missed the shortlist start behind all of it.
    behind = distances[order[-1]] + 2 * floor * pulls.max()
    for label in range(len(result)):
        result[label] = exact[label] if exact[label] < math.inf else behind + result[label]
    return float(exact.min())


@kernel
def _ranked(values: Floats) -> Integers:
    """A stable `argsort` by counting, which has no branch to mispredict and compiles in a moment."""
    order = np.zeros(len(values), np.int64)
    for at in range(len(values)):
        place = 0
        for other in range(len(values)):
            place += (values[other] < values[at]) | ((values[other] == values[at]) & (other < at))
        order[place] = at
    return order


@kernel
def _gap(row: Singles, view: Singles, scale: Singles, factor: float, gap: Singles) -> None:
    single = np.float32(factor)
    for column in range(len(scale)):
        gap[column] = (row[column] - view[column]) * scale[column] * single


@summing_kernel
def _products(gaps: Singles, count: int, gram: Floats) -> None:
    """Takes two rows by four at a time, since fetching the numbers costs more than multiplying them."""
    last = count - 1
    for i in range(0, count, 2):
        rows = i, min(i + 1, last)
        upper, lower = gaps[rows[0]], gaps[rows[1]]
        for j in range(0, i + 1, 4):
            others = j, min(j + 1, last), min(j + 2, last), min(j + 3, last)
            a, b, c, d = gaps[others[0]], gaps[others[1]], gaps[others[2]], gaps[others[3]]
            ua = ub = uc = ud = la = lb = lc = ld = np.float32(0)
            for column in range(gaps.shape[1]):
                up, low, p, q, r, s = upper[column], lower[column], a[column], b[column], c[column], d[column]
                ua, ub, uc, ud = ua + up * p, ub + up * q, uc + up * r, ud + up * s
                la, lb, lc, ld = la + low * p, lb + low * q, lc + low * r, ld + low * s
            totals = ua, ub, uc, ud, la, lb, lc, ld
            for at in range(8):
                gram[rows[at // 4], others[at % 4]] = gram[others[at % 4], rows[at // 4]] = totals[at]


@kernel
def _hull_distance(gram: Floats, count: int, ridge: float) -> float:
    """e·e − (Ve)ᵀ(VVᵀ + ridge·I)⁻¹(Ve), with V the neighbours less their mean, and e the sample less it.

    `gram` holds the products of the gaps from the sample to its neighbours, and is used up.
    """
    means, solved, overall = np.zeros(count), np.empty(count), 0.0
    for i in range(count):
        for j in range(count):
            means[j] += gram[i, j]
    for i in range(count):
        means[i] /= count
        overall += means[i]
    overall = distance = overall / count
    for i in range(count):
        solved[i] = overall - means[i]
        for j in range(count):
            gram[i, j] = gram[i, j] - means[i] - means[j] + overall
        gram[i, i] += ridge
    # Cholesky's factor takes the place of the upper triangle. Whole rows at a time use vector instructions.
    factor = np.empty(count)
    for k in range(count):
        root = math.sqrt(gram[k, k])
        solved[k] /= root
        distance -= solved[k] ** 2
        rest = range(np.uint64(k + 1), np.uint64(count))
        for j in rest:
            factor[j] = gram[k, j] / root
            solved[j] -= factor[j] * solved[k]
        for i in rest:
            share = factor[i]
            for j in range(i, np.uint64(count)):
                gram[i, j] -= share * factor[j]
    return distance
