"""The base class of tasks.

A target has three forms. Clients and rows have the target itself. The learner, the metrics and the index of
ids have its *number*, which no other target may share, or a correction would pass for a repeat. A *guess* is
the number of a prediction, which a row keeps in a form of the task's own.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from onlearn.engine.model.drift.watch import Watch
from onlearn.engine.model.labels import Labels
from onlearn.engine.model.metrics import Metrics
from onlearn.engine.model.predictions import PredictionBuilder, Question, Scores
from onlearn.engine.model.saved import require
from onlearn.protocol.errors import Unsupported
from onlearn.protocol.operations.models import ConfigureRequest
from onlearn.protocol.operations.samples import AskingRequest, Prediction
from onlearn.protocol.operations.unlabelled import NameClusterRequest
from onlearn.protocol.requests import Loss
from onlearn.sdk import Chunk, Floats, Samples, State
from onlearn.store.held import Served
from onlearn.store.lessons import Lessons
from onlearn.store.targets import Array, Targets

# What `stats` and the log have for every model. Those that a task lacks are None.
_FIGURES = (
    "recent_accuracy",
    "recent_mae",
    "recent_cer",
    "recent_wer",
    "majority_accuracy",
    "no_change_accuracy",
    "recent_auc",
    "recent_rare_rate",
    "recent_flagged_rate",
)
# The fields of a request that only some tasks take, and what an error says that those do.
_TASKS_OF_FIELD = {
    "among": ({"classify", "transcribe"}, "classifies or transcribes"),
    "interval": ({"regress"}, "regresses"),
    "pattern": ({"transcribe"}, "transcribes"),
    "before": ({"transcribe"}, "transcribes"),
    "false_alarms": ({"anomaly"}, "finds anomalies"),
}


class Numbered(NamedTuple):
    """The numbers of some lessons' targets, NaN where there is none."""

    targets: Floats
    replaced: Floats | None
    # The indices of the lessons before which the scores need one more column.
    growing: list[int]
    # For a transcriber.
    texts: list[str] | None = None
    # Per lesson, whether the learner is to `observe` it. None if none.
    observed: Array | None = None


class Task(ABC):
    """One model's targets, scores, metrics and reply fields."""

    # Learners are told this task, and get its numbers as those of labels or as values.
    taught_as: ClassVar[str]
    # What a learner needs for it, what its scores lie between, and the guess of a model with no lesson.
    abilities: ClassVar[frozenset[str]] = frozenset()
    score_range: ClassVar[tuple[float, float]]
    no_guess: ClassVar[float]
    # Learners by name, for an extractor that recommends none that can do it.
    recommends: ClassVar[tuple[str, ...]] = ()
    # Whether a lesson takes so long that predictions must be let past it.
    is_slow: ClassVar[bool] = False
    # Whether a prediction shows how much a sample's label is wanted.
    ranks_queue: ClassVar[bool] = False
    # What a new model has as its option of this name.
    false_alarms: ClassVar[float | None] = None
    # A subclass's `__init__` makes these.
    metrics: Metrics
    watch: Watch

    def __init__(self) -> None:
        # It stays empty in a task that has none.
        self.labels = Labels()
        # The columns of the scores.
        self.outputs = 0
        # The lessons that had no label.
        self.observed = 0

    @abstractmethod
    def read_targets(self, ys: Samples, nil: bool) -> Targets:
        """Of a request. With `nil`, that is allowed, and takes a lesson back."""

    @abstractmethod
    def new_outputs(self, targets: Targets) -> int:
        """How many more columns the scores would need."""

    @abstractmethod
    def numbered(self, lessons: Lessons) -> Numbered:
        """Raises `Damaged` for the targets of another task."""

    @abstractmethod
    def number_of(self, target: Any) -> int | None:
        """The column of the scores that stands for it, or None if that needs `add_output` first."""

    @abstractmethod
    def target_of(self, number: float) -> Any:
        """None for NaN and `no_guess`."""

    @abstractmethod
    def count(self, numbers: Floats) -> None:
        """Hears of the targets that are being learned."""

    @abstractmethod
    def prior(self) -> Floats | None:
        """The scores for a sample of which nothing is known."""

    @abstractmethod
    def guess(self, scores: Floats) -> float:
        """From one sample's scores."""

    @abstractmethod
    def stored_guesses(self, guesses: Floats) -> Array:
        """For `Lessons.predicted`."""

    @abstractmethod
    def guess_of(self, stored: Any) -> float:
        """The way back, for one of them."""

    @abstractmethod
    def predictions(self, question: Question, visible: Callable[[], Array | None]) -> PredictionBuilder:
        """`visible` gives the columns that the asker may see just now, or None for all."""

    @abstractmethod
    def served_for(self, served: Served, target: Any) -> tuple[Any, float]:
        """A held sample's prediction as a stored guess, and the probability that it gave its late target."""

    @abstractmethod
    def served_before(self, lessons: Lessons, index: int) -> Served:
        """The way back, for a sample that a rollback holds again."""

    @abstractmethod
    def held_prediction(self, served: Served) -> Prediction:
        """What `held` shows."""

    @classmethod
    def check_losses(cls, losses: list[Loss] | None) -> None:
        if losses:
            raise Unsupported("`losses` need labels, and this model's task has none; leave them out")

    def observe(  # noqa: B027
        self, scores: Floats, targets: Floats, outcomes: Floats, remarks: Mapping[str, Sequence[Any]]
    ) -> None:
        """Hears of first lessons once they are scored, with the learner's remarks on them."""

    @classmethod
    def check_question(cls, request: AskingRequest | ConfigureRequest) -> None:
        """Refuses the fields that are for other tasks."""
        if request.losses:
            cls.check_losses(request.losses)
        for name, (tasks, doing) in _TASKS_OF_FIELD.items():
            if getattr(request, name, None) is not None and cls.taught_as not in tasks:
                raise Unsupported(f"`{name}` is for a model that {doing}; leave it out")

    def cluster_in(self, request: NameClusterRequest) -> int:
        raise Unsupported("this model has no clusters; create one with the task 'cluster'")

    def guesses(self, scores: Floats) -> Floats:
        """From the scores of some observed samples."""
        return np.array([self.guess(row) for row in scores])

    def urgency(self, served: Served) -> float:
        """With `ranks_queue`: how much the label of a sample with this prediction is wanted, from 0 to 1."""
        raise NotImplementedError

    def is_same(self, target: Any, other: Any) -> bool:
        """`other` may be one that `target_of` gave."""
        return bool(target == other)

    def errors_of(self, stored: Any) -> dict[str, int] | None:
        """For `history`, where a guess is kept only as its errors."""
        return None

    def judge(self, lesson: Chunk, scores: Scores) -> float | None:
        """The guess for one first lesson, if it takes more than `Metrics` is told."""
        return None

    def add_output(self, target: Any) -> None:
        self.outputs += 1

    def take_back(self, number: float) -> bool:
        """False if no lesson can have had this target."""
        return self.outputs > 0

    def has_learned(self, target: Any) -> bool | None:
        """None if it only may have."""
        return None

    def report(self, shown: list[int]) -> dict[str, Any]:
        """The metrics for `describe`. Only the labels numbered in `shown` are named."""
        return self.metrics.report(self.labels.names, shown) | self.watch.figures() | self._observed()

    def _observed(self) -> dict[str, int]:
        return {"observed": self.observed} if self.observed else {}

    def figures(self) -> dict[str, float | None]:
        """Safe to call while the model learns."""
        own = self.metrics.brief() | self.watch.figures() | {"changed_fields": len(self.watch.changed_fields)}
        return dict.fromkeys(_FIGURES) | own

    @property
    def memory(self) -> int:
        return self.labels.memory + self.metrics.memory + self.watch.memory

    def state(self) -> State:
        parts = {"labels": self.labels.state(), "metrics": self.metrics.state(), "watch": self.watch.state()}
        return {"outputs": self.outputs, **parts, **self._observed()}

    def restore(self, state: State, known: Floats) -> None:
        """Into a new task. `known` are the rows of the restored index of ids, for it to check."""
        self.outputs, self.observed = state["outputs"], state.get("observed", 0)
        require(type(self.observed) is int and 0 <= self.observed < 2**53, "counters")
        self.labels.restore(state.get("labels"))
        self.metrics.restore(state.get("metrics"), len(self.labels))
        self.watch.restore(state.get("watch"), len(self.labels))
        require(self._is_sound(known), "labels")

    def _is_sound(self, known: Floats) -> bool:
        return self.outputs <= 1 and not len(self.labels)
