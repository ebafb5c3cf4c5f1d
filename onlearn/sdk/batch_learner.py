"""Lets an algorithm that trains on a whole set learn from a stream.

A fit comes whenever the set has grown by a fixed factor since the last one. So each lesson pays for a
bounded number of fits, and the same lessons give the same fits, however they are cut into chunks.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated, Any, TypeAlias

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from onlearn.sdk._pipeline.hashing import Keyed
from onlearn.sdk._pipeline.scaling import LARGEST
from onlearn.sdk.errors import BadState
from onlearn.sdk.features import Features, Floats, Integers, Records, Sparse, Tokens, Vectors
from onlearn.sdk.layout import FullLayout, Layout, standardise
from onlearn.sdk.learner import Chunk, Context, Label, Learner, Reasons, State
from onlearn.sdk.names import Names
from onlearn.sdk.plugin import Settings
from onlearn.sdk.state import read_array
from onlearn.sdk.training_set import TrainingSet, entries_between, entries_of

Capacity = Annotated[int, Meta(ge=2, le=1_000_000, description="The most samples that a fit trains on.")]

_COLUMNS = 1 << 16
_LIGHTEST = 1e-12
_REASONS = 20
# Per entry of the training set, while a fit lasts.
_BYTES_TO_LAY_OUT, _BYTES_IN_BATCH = 80, 16


@dataclass(frozen=True, slots=True)
class Batch:
    """What one fit trains on: at least one sample, oldest first."""

    rows: Sparse
    # Numbers below `outputs`, each of which occurs, or the values to regress on.
    targets: Floats
    # Above 0, and at least 1 on average.
    weights: Floats
    # For `Names.example` only.
    seqs: Integers


class BatchSettings(Settings, frozen=True):
    capacity: Capacity = 10_000
    growth: Annotated[
        float, Meta(ge=1.05, le=4, description="It refits when its samples have grown by this factor.")
    ] = 1.5


class BatchLearner(Learner):
    """Write `train`, `load`, `answer` and `model_memory`. Keeping samples and refitting follow from them.

    They see only the last fit's columns, in `self.layout`, and its labels, numbered below `self.outputs`.
    With `scaled`, each fit standardises by its own samples.
    """

    abilities = frozenset({"fit", "take_back"})
    takes = (Vectors, Records, Tokens)
    Settings: TypeAlias = BatchSettings
    # Each fit numbers and scales the columns afresh.
    _converts_itself = True
    _layout: FullLayout

    def __init__(self, settings: Any, context: Context) -> None:
        super().__init__(settings, context)
        self._set = TrainingSet(context.kind, settings.capacity, not self.regresses)
        self._labels = 0
        # Of the last fit: its number of samples, its labels, and what `train` gave.
        self._fitted = 0
        self._trained_labels = np.zeros(0, np.int64)
        self._model: dict[str, NDArray[Any]] = {}
        # A regression's value is `centre + unit * answer`.
        self.centre, self.unit = 0.0, 1.0

    @abstractmethod
    def train(self, batch: Batch) -> dict[str, NDArray[Any]]:
        """A new model, which follows from the batch, the settings and `context.seed` alone."""

    @abstractmethod
    def load(self, model: Any) -> None:
        """Checks and takes up a model, from `train` or from a stranger's file. It may raise `BadState`."""

    @abstractmethod
    def answer(self, rows: Sparse) -> Floats:
        """`outputs` scores per row. No bit of a row's scores may depend on the other rows."""

    @abstractmethod
    def model_memory(self, samples: int, entries: int, width: int, outputs: int) -> int:
        """A ceiling on the bytes of the model of such a batch."""

    def training_memory(self, samples: int, entries: int, width: int, outputs: int) -> int:
        """A ceiling on the bytes of the large arrays that `train` needs while it runs."""
        return 0

    def reasons(self, row: Sparse, output: int, names: Names) -> Reasons:
        """Serves `explain`, in any order."""
        raise NotImplementedError

    def summary(self, names: Names) -> tuple[str, dict[str, Any]]:
        """Serves `inspect`."""
        raise NotImplementedError

    @property
    def layout(self) -> Layout:
        """The columns of the last fit."""
        return self._layout

    @property
    def outputs(self) -> int:
        """How many labels the last fit had."""
        return len(self._trained_labels)

    def output_name(self, output: int) -> Label:
        """The label, as clients know it, of one of the last fit's outputs."""
        return self.label_name(int(self._trained_labels[output]))

    def share_fit(self, member: "BatchLearner") -> None:
        """Gives `member` this fit's columns and labels, so that it can train on this learner's batch."""
        member._layout, member._trained_labels = self._layout, self._trained_labels
        member.width, member.label_names = self.width, self.label_names

    def grow(self, labels: int) -> None:
        self._labels = labels

    def learn(self, chunk: Chunk) -> Floats:
        entries, scores = entries_of(chunk.features), np.empty((len(chunk), self._labels))
        start = 0
        while start < len(chunk):
            due = start + self._until_fit(entries.offsets[start:])
            stop = min(due, len(chunk))
            part = entries_between(entries, start, stop)
            scores[start:stop] = self._score(part)
            self._set.add(part, chunk[start:stop])
            if stop == due:
                self.fit()
            start = stop
        return scores

    def _until_fit(self, offsets: Integers) -> int:
        """How many of the samples with these offsets it takes to bring about the next fit."""
        by_samples = self._grown(self._fitted) - len(self._set)
        room = self._grown(self._set.most_entries) - self._set.size
        return max(min(by_samples, int(offsets.searchsorted(offsets[0] + room))), 1)

    def _grown(self, count: int) -> int:
        return max(math.floor(count * self.settings.growth), count + 1)

    def fit(self) -> None:
        self._set.thin()
        self._fitted = len(self._set)
        if not self._fitted:
            self._trained_labels, self._model = np.zeros(0, np.int64), {}
            return
        self._layout, rows = FullLayout.of(
            self._set.entries(), self._positions, self.scaled, self.max_columns or _COLUMNS
        )
        weights = np.maximum(self._set.weights / min(self._set.weights.mean(), 1), _LIGHTEST)
        self._model = self.train(Batch(rows, self._fit_targets(), weights, self._set.seqs.copy()))
        self.load(self._model)

    def _fit_targets(self) -> Floats:
        targets = self._set.targets.copy()
        if not self.regresses:
            self._trained_labels, outputs = np.unique(targets.astype(np.int64), return_inverse=True)
            return outputs.astype(np.float64)
        self._trained_labels = np.zeros(1, np.int64)
        if self.scaled:
            targets, means, deviations = standardise(np.zeros(len(targets), np.int64), targets, 1)
            self.centre, self.unit = float(means[0]), float(deviations[0])
        return (targets - self.centre) / (self.unit or 1)

    @property
    def _positions(self) -> int | None:
        return self.width if self.context.kind is Vectors else None

    def score(self, features: Features, users: Integers) -> Floats:
        return self._score(entries_of(features))

    def _score(self, entries: Keyed) -> Floats:
        shape = len(entries.offsets) - 1, self._labels
        if not self._fitted:
            return np.full(shape, 0.0 if self.regresses else 1 / self._labels)
        answers = self.answer(self._layout.rows(entries))
        if self.regresses:
            return self.centre + self.unit * answers
        scores = np.full(shape, 0.0 if self.gives == "probabilities" else -np.inf)
        scores[:, self._trained_labels] = answers
        return scores

    def take_back(self, chunk: Chunk) -> None:
        """The lessons are left out from the next fit on."""
        entries = entries_of(chunk.features)
        for at in range(len(chunk)):
            self._set.withdraw(entries_between(entries, at, at + 1), chunk.targets[at], chunk.weights[at])

    def explain(self, features: Features, user: int, label: int, names: Names) -> Reasons:
        if label not in self._trained_labels:
            return []
        output = int(self._trained_labels.searchsorted(label))
        reasons = self.reasons(self._layout.rows(entries_of(features)), output, names)
        return sorted(reasons, key=lambda reason: -abs(reason[1]))[:_REASONS]

    def inspect(self, names: Names) -> tuple[str, Any]:
        text, data = self.summary(names) if self._fitted else ("It has no model.", {})
        waiting = len(self._set) - self._fitted
        text += f"\n\nSamples in the last fit: {self._fitted:,}."
        if waiting:
            text += f" Lessons since: {waiting:,}; `fit` takes them in."
        return text, {**data, "fitted": self._fitted, "waiting": waiting}

    def state(self) -> State:
        state = {**self._set.state(), "fitted": self._fitted}
        if self._fitted:
            state |= {"layout": self._layout.state(), "labels": self._trained_labels, "model": self._model}
            state["scale"] = np.array([self.centre, self.unit])
        return state

    def restore(self, state: State, labels: int) -> None:
        self._labels = labels
        self._set.restore(state, labels, self.width)
        fitted = state.get("fitted")
        if type(fitted) is not int or not 0 <= fitted <= min(len(self._set), self.settings.capacity):
            raise BadState("fitted must be a count of the samples")
        self._fitted = fitted
        if not fitted:
            return
        self._layout = FullLayout(state.get("layout"), self._positions, self.scaled)
        self._trained_labels = read_array(state, "labels", (None,), np.int64, low=0, high=labels - 1)
        if not self.outputs or (np.diff(self._trained_labels) <= 0).any():
            raise BadState("labels must list one or more labels, in order")
        self.centre, self.unit = read_array(state, "scale", (2,), low=-2 * LARGEST, high=2 * LARGEST).tolist()
        model = state.get("model")
        if not isinstance(model, dict) or not all(isinstance(part, np.ndarray) for part in model.values()):
            raise BadState("model must be a map of arrays")
        self.load(model)
        self._model = model

    def memory(self, labels: int, features: Any = None) -> int:
        samples, entries = len(self._set), self._set.size
        model = sum(array.nbytes for array in self._model.values())
        if self._fitted:
            model += FullLayout.memory(self._layout.width)
        if features is not None and len(features):
            new, longest = self._count_entries(features)
            samples = min(samples + len(features), self._grown(self.settings.capacity))
            entries += min(new, samples * longest)
            entries = min(entries, self._grown(self._set.most_entries) + longest)
            model = max(model, self._memory_of_fit(samples, entries, longest, labels))
        return model + 8 * labels + self._set.memory(samples, entries)

    def _memory_of_fit(self, samples: int, entries: int, longest: int, labels: int) -> int:
        samples = min(samples, self.settings.capacity)
        entries = min(entries, max(self._set.most_entries, longest))
        width = longest if self.context.kind is Vectors else min(entries, self.max_columns or _COLUMNS)
        size = samples, entries, width, labels
        passing = max(_BYTES_TO_LAY_OUT * entries, _BYTES_IN_BATCH * entries + self.training_memory(*size))
        # The members of an ensemble fit one at a time.
        return FullLayout.memory(width) + self.model_memory(*size) + passing // self.context.copies

    def _count_entries(self, features: Any) -> tuple[int, int]:
        """In all, and in the longest sample."""
        if self.context.kind is Vectors:
            return len(features) * features.width, features.width
        if self.context.kind is Tokens:
            lengths = np.diff(features.offsets).tolist()
        else:
            lengths = [sum(len(x) if type(x) is tuple else 1 for x in row.values()) for row in features.rows]
        return sum(lengths), max(lengths)
