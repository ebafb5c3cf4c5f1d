"""The base class of learners."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk.features import Features, Floats, Integers, Sparse, Vectors
from onlearn.sdk.names import Names
from onlearn.sdk.plugin import Plugin, Plugins

# A tree of maps with text keys, lists, numeric numpy arrays, text, numbers, booleans and None.
State = dict[str, Any]
Ability = Literal[
    "regress",
    "take_back",
    "personalise",
    "explain",
    "inspect",
    "fit",
    "transcribe",
    "observe",
    "detect",
    "cluster",
]
Gives = Literal["probabilities", "log_probabilities", "margins"]
Label = str | int | bool
# What spoke for an answer, strongest first: a feature's name or an example, and its contribution.
Reasons = list[tuple[str | dict[str, Any], float]]


@dataclass(frozen=True, slots=True)
class Context:
    """What a learner is told about its model."""

    kind: type[Features]
    task: str = "classify"
    seed: int = 0
    # These two are for `build_learner`.
    plugins: Plugins | None = None
    copies: int = 1


@dataclass(frozen=True, slots=True)
class Chunk:
    """A run of lessons, in order."""

    features: Any
    # Label numbers, all below the last `grow`, or the values to regress on.
    targets: Floats
    weights: Floats
    # A number that stands for each sample's user, or 0 for none.
    users: Integers
    # For `Names.example` only: what is learned must not depend on them. None outside a daemon.
    seqs: Integers | None = None
    # For a learner that `rehearses`: below 0 for a rehearsal, and 0 for a lesson that comes in a fair order.
    # While lessons are sorted or grouped, it is the share that each adds to what its group has shown.
    novelty: Floats | None = None
    # For a `Transcriber`, whose `targets` are only digests of these.
    texts: Sequence[str] | None = None

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, run: slice) -> Self:
        seqs = None if self.seqs is None else self.seqs[run]
        novelty = None if self.novelty is None else self.novelty[run]
        columns = self.targets[run], self.weights[run], self.users[run], seqs, novelty
        texts = None if self.texts is None else self.texts[run]
        return type(self)(self.features[run], *columns, texts)


class Learner(Plugin, ABC):
    """Learns from features alone.

    Scores have a row per sample: a probability per label, or one value for regression. The state
    must depend only on the seed and the lessons, never on how they were cut into chunks.
    """

    # One that is made of other learners may narrow them in `__init__`.
    abilities: frozenset[Ability] = frozenset()
    # The kinds that it works on, best first. The SDK converts the extractor's kind to one of them.
    takes: ClassVar[tuple[type[Features | Sparse], ...]] = (Vectors,)

    # A model that a lower `version` saved is taught its history again, once.
    rules_since: ClassVar[int] = 1

    # `__init__` may set these from the settings.
    # A ceiling on the columns that records or tokens may become, if the SDK's own is too high.
    max_columns: int | None = None
    # Whether numbers, and regression targets, arrive standardised, with 0 for a missing value.
    scaled: bool = False
    # With `scaled`, a column of 0s and 1s arrives as it is, like the category that it stands for.
    keeps_bits: bool = False
    # Its `Sparse` is a `Standardised`, which also has the raw values and today's scale.
    sees_raw: bool = False
    # While lessons come sorted or grouped, earlier ones are taught again between them. It must take `Sparse`.
    rehearses: bool = False
    # As a classifier it gains the ability `observe`: the SDK spreads its labels over the observed samples.
    spreads: bool = False
    # With `spreads`: over its first lessons, its probabilities are held down to how often it has been right.
    tempers: bool = False
    # What a classifier's scores are. The SDK turns the other two into probabilities.
    gives: Gives = "probabilities"
    # Whether it does so by the shared calibration, or by a plain softmax.
    calibrated: bool = True
    # With `personalise`: `forget_user` leaves nothing of that user's samples, since they teach nobody else.
    keeps_users_apart: bool = False
    # A lesson with one label more is refused.
    max_labels: int | None = None
    # In a `personal` learner: a lesson is refused if its user would then have taught more different labels.
    max_taught_labels: int | None = None
    # The labels that it has from the start, so that it answers before any lesson.
    given_labels: Sequence[Label] = ()

    # It takes the extractor's own features and targets, and lays them out and scales them by itself.
    _converts_itself: ClassVar[bool] = False
    # The SDK sets it for a learner that defines `has_lost`.
    relearns: bool = False
    # The columns in its `Vectors` or `Sparse`. The SDK sets it before `learn` and `restore`; 0 until then.
    width: int = 0
    # The labels by number, set before `grow` and `restore`. Empty outside a daemon, and in a member.
    label_names: Sequence[Label] = ()
    # Gives every user's `personal` learner in turn, for `learn` to change. It may read all from the disk.
    each_personal: Callable[[], Iterable["Learner"]] = tuple
    # `score` and `learn` may set it to fields for the reply, each with a plain value or None per sample.
    remarks: Mapping[str, Sequence[Any]] = {}
    # Inside it, other threads may ask for answers. Slow work belongs there, if it changes nothing they use.
    while_reading: Callable[[], AbstractContextManager[None]] = nullcontext

    def __init__(self, settings: Any, context: Context) -> None:
        self.settings = settings
        self.context = context
        self.regresses = context.task == "regress"

    def check(self, features: Any) -> None:
        """Raises `Rejected` for the first sample that `learn` or `score` could not take."""

    @abstractmethod
    def grow(self, labels: int) -> None:
        """Makes room for this many labels. A regression model gets one, before its first lesson."""

    @abstractmethod
    def learn(self, chunk: Chunk) -> Floats:
        """Learns each sample in turn, and returns the scores that each had just before its turn."""

    @abstractmethod
    def score(self, features: Any, users: Integers) -> Floats:
        """Changes nothing, and may run while another thread reads `state`.

        It precedes the first lesson only if there are `given_labels`.
        """

    @abstractmethod
    def state(self) -> State:
        """All that was learned. The arrays need not be copies."""

    @abstractmethod
    def restore(self, state: State, labels: int) -> None:
        """Takes `state` into a new learner. It may come from a stranger's file: check it, or `BadState`."""

    @abstractmethod
    def memory(self, labels: int, features: Any = None) -> int:
        """The bytes that it would use with this many labels, after learning `features` if given.

        Of `Vectors` and `Sparse` it may ask only `len(features)` and `features.width`.
        """

    def observe(self, chunk: Chunk) -> Floats:
        """As `learn`, for samples without a target. It may precede any `grow`. Needs `observe`."""
        raise NotImplementedError

    def members(self, cluster: int) -> Sequence[int]:
        """The `Chunk.seqs` of a cluster's members, the most typical first. Needs the ability `cluster`."""
        raise NotImplementedError

    def take_back(self, chunk: Chunk) -> None:
        """Undoes earlier lessons. Needs the ability `take_back`."""
        raise NotImplementedError

    def withdraw(self, chunk: Chunk) -> None:
        """Without `take_back`, it is told of lessons that are corrected, and may drop its copies of them."""

    def personal(self) -> "Learner | None":
        """A new learner for one user, who then never reaches this one. Needs the ability `personalise`.

        It answers from its own lessons and this learner, which it must not change. Its state is only its own.
        """
        return None

    def renumber(self, numbers: Integers) -> None:
        """For a `personal` learner, when shared labels come before its own: each label's new number."""

    def _former_users(self) -> tuple[dict[int, "Learner"], dict[int, set[int]]]:
        """Takes the users out of a state from before `personal`: their learners, and who taught what."""
        return {}, {}

    def forget_user(self, user: int) -> Sequence[int] | None:
        """Removes a user's personal layer. Needs the ability `personalise`.

        It may return the labels that nobody else has taught, whose names are then erased too.
        """
        raise NotImplementedError

    def visible_labels(self, user: int) -> NDArray[np.bool_] | None:
        """Per label, whether this user may learn of it, or None for all. Needs the ability `personalise`."""
        return None

    def rename_user(self, old: int, new: int) -> bool:
        """Joins two users' layers, when their names turn out to be one person's. False if `old` had none."""
        return False

    def has_lost(self, features: Any, user: int, label: int) -> bool:
        """Whether it now disagrees with one earlier lesson, so that a repeat of it is learned again."""
        return False

    def lacks(self) -> str | None:
        """What it must still be taught before it is of use. It is the text of the alarm `undertrained`."""
        return None

    def explain(self, features: Any, user: int, label: int, names: Names) -> Reasons:
        """Why one sample scores as it does for `label`, which is 0 in regression. Needs `explain`."""
        raise NotImplementedError

    def inspect(self, names: Names) -> tuple[str, Any]:
        """What it has learned: as text for a person, and as plain values. Needs the ability `inspect`."""
        raise NotImplementedError

    def fit(self) -> None:
        """Trains now on all that it keeps. Needs the ability `fit`."""
        raise NotImplementedError

    def label_name(self, number: int) -> Label:
        """The label as clients know it, or else its number."""
        return self.label_names[number] if number < len(self.label_names) else number

    @classmethod
    def upgrade_state(cls, version: int, state: State) -> State:
        """Today's form of state that was saved by an older `version`."""
        return state
