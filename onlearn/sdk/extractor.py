"""The base class of extractors."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

from numpy.typing import NDArray

from onlearn.protocol.requests import SampleType
from onlearn.sdk.errors import Rejected
from onlearn.sdk.features import Features
from onlearn.sdk.plugin import Plugin, Plugins

# A batch of raw samples: a list, or a packed array with a sample in each row.
Samples = list[Any] | NDArray[Any]


class Size(NamedTuple):
    """How large a sample is, in the units of the daemon's limits."""

    numbers: int = 0
    points: int = 0
    pixels: int = 0


class Extractor(Plugin, ABC):
    """A pure function from a raw sample to features.

    Saved weights depend on its output, so other features need another name.
    """

    kind: type[Features]
    # What a row of a table, or a file, becomes for it. `__init__` may set it.
    sample_type: SampleType | None = None
    # Whether a request may bring a `box`, with which a sample arrives as `{"strokes": x, "box": box}`.
    takes_box: bool = False
    # The task of a model for which `create` names none.
    usual_task: ClassVar[str] = "classify"
    # Learners by name, best first. `create` takes the first that is installed and can do the task.
    recommends: ClassVar[tuple[str, ...]] = ()
    # By task, learners that come before those.
    recommends_for: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    # Whether its default settings fetch something, so that tools which try every extractor leave it out.
    downloads: ClassVar[bool] = False
    # A few different samples that the default settings take. The conformance checks run on them.
    examples: ClassVar[tuple[Any, ...]] = ()

    def __init__(
        self, settings: Any, model_version: int | None = None, plugins: Plugins | None = None
    ) -> None:
        """`plugins` is for `build_extractor`."""
        self.settings = settings
        self.model_version = model_version or self.version

    @abstractmethod
    def extract(self, x: Any) -> Features:
        """The features of one sample, or `Rejected`. A packed `x` arrives as a read-only numpy array."""

    def extract_many(self, xs: Samples) -> Features:
        """The features of one or more samples. Override it where a whole batch can be done faster."""
        parts: list[Any] = []
        for index, x in enumerate(xs):
            try:
                parts.append(self.extract(x))
            except Rejected as rejection:
                rejection.index = index
                raise
        features: Features = parts[0] if len(parts) == 1 else self.kind.join(parts)
        return features

    def reduce(self, x: Any) -> Any:
        """A smaller sample with the same features, to be stored instead. Leaves a bad one as it is."""
        return x

    def prepare(self, piece: Any) -> Any:
        """A piece of an `append`, in a form that is quicker to extract each time that the sample grows.

        It is kept only in memory, and must still be a list, bytes or text. Leaves a bad piece as it is.
        """
        return piece

    def same(self, x: Any, other: Any) -> bool:
        """Whether two good samples are copies of one, although their features differ."""
        return False

    def size(self, x: Any) -> Size:
        """Measures a raw sample cheaply, so that one past a limit is refused unread. 0 for a bad one."""
        return Size()

    def words(self, x: Any) -> dict[int, str]:
        """The text behind the hashes of a good sample's `Tokens`, for `explain` and `inspect`."""
        return {}
