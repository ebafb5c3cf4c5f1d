"""The nearest-mean rule, and with several means per label MacQueen's running k-means (1967)."""

from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from onlearn import sdk
from onlearn.sdk import (
    Chunk,
    Context,
    Floats,
    Integers,
    Learner,
    Names,
    Reasons,
    Sparse,
    State,
    Table,
    Tokens,
    kernel,
    read_array,
)
from onlearn_plugins.neighbours.examples import Examples
from onlearn_plugins.neighbours.search import measure, ruler
from onlearn_plugins.neighbours.space import LARGEST, MARK, MISSING, NUMBER, UNSEEN, Metric, Scaling, Space

# The recent examples that it keeps, for the scale alone.
_RECENT = 512
# A number enters a mean from at most this many spreads away, once there are enough lessons to tell.
_REACH, _SETTLED = 50.0, 16
# A mean this many spreads away took in an absurd number before that.
_WILD = 1000.0
_RULED_OUT = -1e300
_SHOWN = 10


@kernel
def _move(means: Floats, masses: Floats, prototype: int, point: Floats, roles: Floats, weight: float) -> None:
    """Each column has its own mass, since a lesson may lack it. A negative weight takes a lesson back."""
    for column, value in enumerate(point):
        if value != MISSING and roles[column] != UNSEEN:
            mean, before = means[column, prototype], masses[column, prototype]
            mass = before + weight
            if mass <= 1e-12 * before:
                mean, mass = MISSING if roles[column] == NUMBER else 0.0, 0.0
            else:
                mean = (
                    min(max(mean + (value - mean) * (weight / mass), -LARGEST), LARGEST) if before else value
                )
            means[column, prototype], masses[column, prototype] = mean, mass


class Centroid(Learner):
    """The label whose running mean, or nearest of several, lies nearest.

    It is small and quick, learns a label from one example, and suits labels whose samples each lie in one
    group. With more `prototypes`, a label's first different examples become its prototypes, and each later
    one moves the nearest; that suits labels whose samples lie in several groups. With one, it takes a lesson
    back exactly. A number is measured by its spread within a label, and a missing one is left out.

    The textbook rule is `{"scale": false}`.
    """

    name = "centroid"
    abilities = frozenset({"take_back", "explain", "inspect"})
    takes = (Sparse,)
    max_columns = 4096
    gives = "log_probabilities"

    class Settings(sdk.Settings, frozen=True):
        prototypes: Annotated[int, Meta(ge=1, le=1000, description="The running means per label.")] = 1
        metric: Metric = "euclidean"
        scale: Scaling = True

    settings: Settings

    def __init__(self, settings: Settings, context: Context) -> None:
        super().__init__(settings, context)
        if settings.prototypes > 1:
            # Which of them a lesson moved is not known later.
            self.abilities = self.abilities - {"take_back"}
        self._space = Space(settings.metric, settings.scale, context.kind is Tokens)
        self._recent = Examples(self._space, _RECENT, regresses=False)
        self._means, self._masses, self._totals = Table(), Table(), Table(1)
        self.grow(0)

    def grow(self, labels: int) -> None:
        self._labels, self._count = labels, labels * self.settings.prototypes
        self._recent.grow(labels)
        self._recent.grow_to(self.width)
        self._means.grow_to(self.width, self._count)
        self._masses.grow_to(self.width, self._count)
        self._taught = self._totals.grow_to(self._count)[: self._count]

    def learn(self, chunk: Chunk) -> Floats:
        if self.width != len(self._space.roles):
            self.grow(self._labels)
        recent, x = self._recent, chunk.features
        scores = np.empty((len(chunk), self._labels))
        for sample, (target, weight) in enumerate(zip(chunk.targets, chunk.weights, strict=True)):
            point, has_new_columns = self._space.point(x, sample)
            margins = self._margins(point)
            scores[sample] = margins.max(axis=1)
            if has_new_columns:
                self._start_columns(recent.admit(x, sample))
                point, _ = self._space.point(x, sample)
            self._teach(self._choose(int(target), margins[int(target)]), point, weight)
            recent.lessons += 1
            if len(recent) == recent.capacity:
                recent.remove(recent.next_to_go())
            recent.add(point, target, weight, 0)
            if recent.survey_is_due:
                recent.survey(within_labels=True)
                self._drop_wild_means()
        return scores

    def score(self, features: Sparse, users: Integers) -> Floats:
        scores = np.empty((len(features), self._labels))
        for sample in range(len(features)):
            scores[sample] = self._margins(self._space.point(features, sample)[0]).max(axis=1)
        return scores

    def take_back(self, chunk: Chunk) -> None:
        for sample, (target, weight) in enumerate(zip(chunk.targets, chunk.weights, strict=True)):
            point, _ = self._space.point(chunk.features, sample)
            self._teach(int(target), point, -weight)
            if (slot := self._recent.find(point, target, weight)) is not None:
                self._recent.remove(slot)

    def _margins(self, point: Floats) -> Floats:
        """Per label and prototype, minus the distance; a Euclidean one is squared, as in a Gaussian."""
        distances = measure(self._means.array, self._count, point, ruler(self._space))
        return np.where(self._taught > 0, -distances, _RULED_OUT).reshape(self._labels, -1)

    def _choose(self, label: int, margins: Floats) -> int:
        """An unused prototype, unless another lies on this very spot; else the nearest."""
        starts_another = margins[-1] == _RULED_OUT and margins.max() < 0
        return label * len(margins) + int(margins.argmin() if starts_another else margins.argmax())

    def _teach(self, prototype: int, point: Floats, weight: float) -> None:
        space, before = self._space, self._taught[prototype]
        if not before:
            self._means.array[: len(point), prototype] = np.where(space.roles == NUMBER, MISSING, 0.0)
        _move(self._means.array, self._masses.array, prototype, self._tamed(point), space.roles, weight)
        self._taught[prototype] = before + weight if before + weight > 1e-12 * before else 0.0

    def _start_columns(self, columns: Integers) -> None:
        """The earlier lessons lacked a new number, and had 0 of a new mark."""
        marks = self._space.roles[columns] == MARK
        self._masses.array[columns[marks], : self._count] = self._taught
        self._means.array[columns[~marks], : self._count] = MISSING

    def _drop_wild_means(self) -> None:
        """Starts afresh where a wild number got into a mean."""
        space, used = self._space, np.flatnonzero(self._taught)
        if not self.settings.scale or self._recent.lessons < _SETTLED:
            return
        means = self._means.array[: self.width, used]
        wild = np.abs(means - space.centres[:, None]) * space.factors[:, None] > _WILD
        columns, places = np.nonzero(wild & (means != MISSING) & (space.roles == NUMBER)[:, None])
        self._means.array[columns, used[places]], self._masses.array[columns, used[places]] = MISSING, 0.0

    def _tamed(self, point: Floats) -> Floats:
        space = self._space
        if not self.settings.scale or self._recent.lessons < _SETTLED:
            return point
        reach = _REACH / np.where(space.roles == NUMBER, space.factors, 0.0).clip(1 / LARGEST**2)
        return np.where(point == MISSING, point, point.clip(space.centres - reach, space.centres + reach))

    def explain(self, features: Sparse, user: int, label: int, names: Names) -> Reasons:
        """How much nearer each column puts the sample to this label than to its nearest rival."""
        point, _ = self._space.point(features, 0)
        margins = self._margins(point)
        own = label * margins.shape[1] + int(margins[label].argmax())
        margins[label] = _RULED_OUT
        rival = self._terms(point, int(margins.argmax())) if margins.max() > _RULED_OUT else 0.0
        leads = rival - self._terms(point, own)
        columns = np.argsort(-np.abs(leads), kind="stable")[:_SHOWN].tolist()
        return [(names.column(column), float(leads[column])) for column in columns if leads[column]]

    def _terms(self, point: Floats, prototype: int) -> Floats:
        space, mean = self._space, self._means.array[: len(point), prototype]
        gaps = np.abs(np.where(mean == MISSING, space.centres, mean) - point) * space.factors
        return np.where(point == MISSING, 0.0, np.minimum(gaps, space.widest_gap) ** (1 + space.squared))

    def inspect(self, names: Names) -> tuple[str, Any]:
        """Each prototype, by the columns in which it lies furthest from the others."""
        space, lines, shown = self._space, [], []
        used = np.flatnonzero(self._taught)
        means, masses = (table.array[: self.width, used] for table in (self._means, self._masses))
        overall = (means * masses).sum(axis=1) / masses.sum(axis=1).clip(1e-300)
        for prototype, mean, mass in zip(used.tolist(), means.T, masses.T, strict=True):
            known = np.flatnonzero(mass)
            oddity = np.abs(mean - overall)[known] * space.factors[known]
            columns = known[np.argsort(-oddity, kind="stable")[:_SHOWN]].tolist()
            values = [[names.column(column), float(mean[column])] for column in columns]
            label, weight = (
                self.label_name(prototype // self.settings.prototypes),
                float(self._taught[prototype]),
            )
            shown.append({"label": label, "weight": weight, "mean": values})
            lines.append(
                f"{label} (weight {weight:g}): " + ", ".join(f"{name}: {x:.4g}" for name, x in values)
            )
        return "\n".join(lines), {"prototypes": shown}

    def state(self) -> State:
        tables = {"means": self._means, "masses": self._masses, "totals": self._totals}
        return {**self._recent.state(), **{name: table.state() for name, table in tables.items()}}

    def restore(self, state: State, labels: int) -> None:
        count = labels * self.settings.prototypes
        read_array(state, "means", (self.width, count), low=MISSING, high=LARGEST)
        read_array(state, "masses", (self.width, count), high=LARGEST)
        self._recent.restore(state, self.width, labels)
        self._means.restore(state, "means", self.width, count)
        self._masses.restore(state, "masses", self.width, count, low=0)
        self._totals.restore(state, "totals", count, low=0)
        self.grow(labels)

    def memory(self, labels: int, features: Any = None) -> int:
        width, more = (self.width, 0) if features is None else (features.width, len(features))
        count = labels * self.settings.prototypes
        return 2 * Table.memory(width, count) + Table.memory(count) + self._recent.memory(width, labels, more)
