"""The base class of learners."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

from onlearn.sdk.features import Features, Floats, Integers, Sparse, Vectors
from onlearn.sdk.plugin import Plugin

# A tree of maps with text keys, lists, numeric numpy arrays, text, numbers, booleans and None.
State = dict[str, Any]
Ability = Literal["regress", "take_back", "personalise"]


@dataclass(frozen=True, slots=True)
class Context:
    """What a learner is told about its model."""

    kind: type[Features]
    task: Literal["classify", "regress"] = "classify"
    seed: int = 0


@dataclass(frozen=True, slots=True)
class Chunk:
    """A run of lessons, in order."""

    features: Any
    # Label numbers, all below the last `grow`, or the values to regress on.
    targets: Floats
    weights: Floats
    # A number that stands for each sample's user, or 0 for none.
    users: Integers

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, run: slice) -> Self:
        return type(self)(self.features[run], self.targets[run], self.weights[run], self.users[run])


class Learner(Plugin, ABC):
    """Learns from features alone.

    Scores have a row per sample: a probability per label, or one value for regression. The state
    must depend only on the seed and the lessons, never on how they were cut into chunks.
    """

    abilities: ClassVar[frozenset[Ability]] = frozenset()
    # The kinds that it works on, best first. The SDK converts the extractor's kind to one of them.
    takes: ClassVar[tuple[type[Features | Sparse], ...]] = (Vectors,)
    # A ceiling on the columns that records or tokens may become, if the SDK's own is too high.
    max_columns: ClassVar[int | None] = None

    # `__init__` may set these three from the settings.
    # Whether numbers, and regression targets, arrive standardised, with 0 for a missing value.
    scaled: bool = False
    # What a classifier's scores are. The SDK turns the other two into probabilities.
    gives: Literal["probabilities", "log_probabilities", "margins"] = "probabilities"
    # Whether it does so by the shared calibration, or by a plain softmax.
    calibrated: bool = True

    # The columns in its `Vectors` or `Sparse`. The SDK sets it before `learn` and `restore`; 0 until then.
    width: int = 0

    def __init__(self, settings: Any, context: Context) -> None:
        self.settings = settings
        self.context = context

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
        """Changes nothing, and may run while another thread reads `state`. Never precedes a lesson."""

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

    def take_back(self, chunk: Chunk) -> None:
        """Undoes earlier lessons. Needs the ability `take_back`."""
        raise NotImplementedError

    def forget_user(self, user: int) -> None:
        """Removes a user's personal layer. Needs the ability `personalise`."""
        raise NotImplementedError

    @classmethod
    def upgrade_state(cls, version: int, state: State) -> State:
        """Today's form of state that was saved by an older `version`."""
        return state
