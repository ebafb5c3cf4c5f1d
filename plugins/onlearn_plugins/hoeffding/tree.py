"""The Hoeffding tree (Domingos and Hulten, 2000), with naive Bayes in its leaves (Holmes et al., 2005).

After `n` lessons, a gain whose range is `R` lies within `ε = √(R² · ln(1/δ) / 2n)` of its true value, with
probability `1 − δ`. A leaf splits once its best column leads the next by `ε`, or `ε` is too small to matter.
"""

import math
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from onlearn import sdk
from onlearn.sdk import (
    BadState,
    Chunk,
    Context,
    Floats,
    Integers,
    Learner,
    Names,
    Reasons,
    Shapes,
    Sparse,
    Standardised,
    State,
    Tables,
)
from onlearn_plugins.hoeffding import leaves
from onlearn_plugins.hoeffding.leaves import (
    CATEGORY,
    CHILD,
    COLUMN,
    LEAF,
    LESSONS,
    STATS,
    THRESHOLD,
    TRIED,
    WILD,
)

_NO_LESSONS, _NO_USERS = np.zeros(0), np.zeros(0, np.int64)


class HoeffdingTree(Learner):
    """A decision tree that grows from a stream, splitting a leaf once its best split is known.

    The tree has only counts and a Gaussian per leaf, column and label. It suits long, steady streams, and
    never takes a split back. A branch compares a number with a threshold, or asks for one category. A missing
    number takes the branch that most samples took, as does one over 1,000 standard deviations from the mean.
    After Domingos and Hulten (2000).

    `inspect` shows the tree. `explain` gives the tests on a sample's path, each with how much it changed the
    label's share.

    The usual settings in the literature are `{"grace": 200, "delta": 1e-7, "tie": 0.05}`.
    """

    name = "hoeffding_tree"
    abilities = frozenset({"explain", "inspect"})
    takes = (Sparse,)
    max_columns = 1024
    gives = "log_probabilities"
    sees_raw = True

    class Settings(sdk.Settings, frozen=True):
        grace: Annotated[
            int, Meta(ge=1, le=10**9, description="The lessons that a leaf takes between tries at a split.")
        ] = 100
        delta: Annotated[
            float, Meta(ge=1e-100, lt=1, description="The accepted chance that a split is not the best one.")
        ] = 0.01
        tie: Annotated[
            float,
            Meta(
                ge=0,
                le=100,
                description="Splits whose information gains are this close, in bits, count as equally good.",
            ),
        ] = 0.1
        max_leaves: Annotated[int, Meta(ge=1, le=65_536, description="It stops growing at this size.")] = 256
        leaves: Annotated[
            Literal["adaptive", "majority"],
            Meta(description="An adaptive leaf answers by naive Bayes while that has done no worse there."),
        ] = "adaptive"
        rehearse: Annotated[
            bool,
            Meta(
                description="While lessons come sorted or grouped by label, counts earlier ones again "
                "between them."
            ),
        ] = True

    settings: Settings

    def __init__(self, settings: Settings, context: Context) -> None:
        super().__init__(settings, context)
        self._tables = Tables(_shapes(1, 0, 0))
        self._leaves = 1
        self.rehearses = settings.rehearse
        self.grow(0)

    def grow(self, labels: int) -> None:
        self._labels = labels
        self._tables.grow_to(_shapes(self._leaves, self.width, labels))

    def learn(self, chunk: Chunk) -> Floats:
        self.grow(self._labels)
        return self._run(chunk.features, chunk.targets, chunk.weights)

    def score(self, features: Standardised, users: Integers) -> Floats:
        return self._run(features, _NO_LESSONS, _NO_LESSONS)

    def _run(self, x: Standardised, targets: Floats, weights: Floats) -> Floats:
        logs, start = np.empty((len(x), self._labels)), 0
        rule = self.settings.grace, self.settings.leaves == "adaptive"
        while start < len(logs):
            start, due = leaves.run(
                leaves.Arrays(*self._tables.arrays()), x.raw_entries, targets, weights, *rule, start, logs
            )
            if due >= 0:
                self._try_split(due)
        return logs

    def _try_split(self, node: int) -> None:
        nodes, _, kinds, tallies, all_seen, stats = self._tables.arrays()
        leaf = int(nodes[node, LEAF])
        seen, tallies[leaf, TRIED] = all_seen[leaf, : self._labels], tallies[leaf, LESSONS]
        if (
            self._leaves >= self.settings.max_leaves
            or (present := np.count_nonzero(seen)) < 2
            or not self.width
        ):
            return
        gains, thresholds = np.zeros(self.width), np.zeros(self.width)
        leaves.best_splits(stats[leaf], seen, kinds, gains, thresholds)
        column = int(gains.argmax())
        # Of a field with two categories either makes the same split, and they are no rivals.
        rivals = gains[(gains < gains[column] * (1 - 1e-9)) | (kinds[: self.width] != CATEGORY)]
        second = np.sort(np.append(rivals, [0.0, 0.0]))[-1 if kinds[column] == CATEGORY else -2]
        # One heavy lesson is no more evidence than a light one.
        evidence = max(min(tallies[leaf, LESSONS], seen.sum()), 1.0)
        bound = math.log2(present) * math.sqrt(-math.log(self.settings.delta) / (2 * evidence))
        if gains[column] > 1e-9 and (gains[column] - second > bound or bound < self.settings.tie):
            sides = np.empty((3, self._labels))
            leaves.divide(stats[leaf, column], seen, kinds[column], thresholds[column], sides)
            self._split(node, column, thresholds[column], sides[:2])

    def _split(self, node: int, column: int, threshold: float, sides: Floats) -> None:
        child = 2 * self._leaves - 1
        self._leaves += 1
        self.grow(self._labels)
        nodes, counts, _, tallies, seen, stats = self._tables.arrays()
        leaf = int(nodes[node, LEAF])
        nodes[child : child + 2, LEAF] = leaf, self._leaves - 1
        nodes[node, [CHILD, COLUMN, THRESHOLD]] = child, column, threshold
        counts[child : child + 2, : self._labels] = sides
        tallies[leaf] = seen[leaf] = stats[leaf] = 0

    def _test(self, node: int, child: int, names: Names) -> str:
        nodes, _, kinds, *_ = self._tables.arrays()
        column, right = int(nodes[node, COLUMN]), child > nodes[node, CHILD]
        if kinds[column] == CATEGORY:
            return names.column(column) if right else f"not {names.column(column)}"
        return f"{names.column(column)} {'>' if right else '≤'} {nodes[node, THRESHOLD]:.6g}"

    def explain(self, features: Standardised, user: int, label: int, names: Names) -> Reasons:
        nodes, counts, kinds, *_ = self._tables.arrays()
        x = features.only(np.arange(features.offsets[0], features.offsets[1]))
        tame = (x.columns != x.fields) | (np.abs(x.raw - x.centres) * x.gains <= WILD)
        values = dict(zip(x.columns[tame].tolist(), x.raw[tame].tolist(), strict=True))
        logs = self.score(x, _NO_USERS)[0]
        # Smoothed as the answers are, so that what is left over is naive Bayes's alone.
        shares = (counts[:, label] + leaves.SMOOTHING / len(logs)) / (counts.sum(axis=1) + leaves.SMOOTHING)
        reasons: Reasons = [("prior", float(shares[0]))]
        node = 0
        while nodes[node, CHILD]:
            child = leaves.child_for(
                nodes, counts, kinds, node, values.get(int(nodes[node, COLUMN]), math.nan)
            )
            reasons.append((self._test(node, child, names), float(shares[child] - shares[node])))
            node = child
        odds = np.exp(logs - logs.max())
        if abs(rest := float(odds[label] / odds.sum() - shares[node])) > 1e-9:
            reasons.append(("naive Bayes in the leaf", rest))
        return sorted(reasons, key=lambda reason: -abs(reason[1]))

    def inspect(self, names: Names) -> tuple[str, Any]:
        nodes, counts, *_ = self._tables.arrays()
        lines, shown, pending = [], [], [(0, 0, "all")]
        while pending:
            node, depth, test = pending.pop()
            weight, best, child = (
                float(counts[node].sum()),
                int(counts[node].argmax()),
                int(nodes[node, CHILD]),
            )
            label, share = self.label_name(best), float(counts[node, best]) / max(weight, 1e-300)
            shown.append(
                {
                    "depth": depth,
                    "test": test,
                    "leaf": not child,
                    "label": label,
                    "share": share,
                    "weight": weight,
                }
            )
            verdict = "" if child else f": {label} ({share:.0%} of {weight:.0f})"
            lines.append(f"{'|  ' * min(depth, 40)}{test}{verdict}")
            pending += [(at, depth + 1, self._test(node, at, names)) for at in (child + 1, child) if child]
        return "\n".join(lines), {"leaves": self._leaves, "nodes": shown}

    def state(self) -> State:
        return {"leaves": self._leaves, **self._tables.state()}

    def restore(self, state: State, labels: int) -> None:
        if type(count := state.get("leaves")) is not int or not 1 <= count <= self.settings.max_leaves:
            raise BadState("leaves must be a count, within the settings")
        self._labels, self._leaves = labels, count
        self._tables.restore(
            state, _shapes(count, self.width, labels), self._tables.keys() - {"nodes", "stats"}
        )
        children, columns, places = state["nodes"][:, [CHILD, COLUMN, LEAF]].T
        own = np.flatnonzero(children)
        # Every node but the root is the child of one earlier node, so no path can loop or fan out for ever.
        is_tree = (
            np.array_equal(np.sort(children[own]), np.arange(1, 2 * count - 1, 2))
            and (children[own] > own).all()
        )
        tests = ((columns[own] >= 0) & (columns[own] < self.width)).all()
        if not (is_tree and tests and ((places >= 0) & (places < count)).all()):
            raise BadState("nodes do not make a tree")

    def memory(self, labels: int, features: Any = None) -> int:
        width, coming = (self.width, 0) if features is None else (features.width, len(features))
        # Each leaf may be about to split.
        count = self._leaves + min(coming, self._leaves + coming // self.settings.grace)
        return Tables.memory(_shapes(min(count, self.settings.max_leaves), width, labels))


def _shapes(count: int, width: int, labels: int) -> Shapes:
    tree: Shapes = {"nodes": (2 * count - 1, 4), "counts": (2 * count - 1, labels), "kinds": (width,)}
    return tree | {"tallies": (count, 4), "seen": (count, labels), "stats": (count, width, labels, STATS)}
