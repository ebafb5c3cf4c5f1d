"""The operations that predict, hold and learn samples."""

from collections.abc import Mapping
from typing import Annotated, Any, NotRequired, TypedDict

from msgspec import Meta

from onlearn.protocol.epochs import Epochs
from onlearn.protocol.operations.models import EmptyReply, SeqReply
from onlearn.protocol.requests import (
    Column,
    ColumnNames,
    Count,
    Label,
    Loss,
    ModelRequest,
    Name,
    Ordering,
    Positive,
    Role,
    Target,
)


class Segment(TypedDict):
    """A word of a transcription."""

    text: str
    strokes: list[int]
    line: int
    confidence: float


class Prediction(TypedDict, total=False):
    """The model's task says which of these it has. A learner may add fields of its own."""

    label: Label | None
    scores: list[tuple[Label, float]]
    action: Label | None
    value: float | None
    interval: tuple[float, float] | None
    anomalous: bool
    segments: list[Segment]
    unknown_fields: list[str]
    why: list[tuple[str | dict[str, Any], float]]


class Predictions(TypedDict, total=False):
    """The same for a batch, with a list for each field."""

    labels: list[Label | None]
    scores: list[list[tuple[Label, float]]]
    actions: list[Label | None]
    values: list[float | None]
    intervals: list[tuple[float, float] | None]
    anomalous: list[bool]
    remarks: dict[str, list[Any]]


class AskingRequest(ModelRequest, kw_only=True):
    """A request whose reply holds predictions."""

    user: Name | None = None
    top: Count | None = None
    losses: list[Loss] | None = None
    among: Column | None = None
    pattern: str | None = None
    before: str | None = None
    # The area that the request's drawings were written in.
    box: Annotated[list[float], Meta(min_length=2, max_length=4)] | None = None
    # The share of normal samples that an anomaly model is to call `anomalous`.
    false_alarms: Annotated[float, Meta(ge=1e-9, le=0.5)] | None = None

    slow = False


class PassingRequest(AskingRequest, kw_only=True):
    overtake: bool = False
    # The share of true values that a regression's interval is to hold.
    interval: Annotated[float, Meta(ge=0.01, le=0.99)] | None = None

    role, ordering = "predict", Ordering.PASSING


class HoldingRequest(PassingRequest, kw_only=True):
    default: Target | None = None

    @property
    def least_role(self) -> Role:
        """A default label is a lesson."""
        return self.role if self.default is None else "learn"


class PredictRequest(HoldingRequest, kw_only=True):
    x: Any
    id: Name | None = None
    explain: bool = False
    if_version: Count | None = None

    reply = Prediction

    @property
    def only_answers(self) -> bool:
        return self.id is None


class PredictManyRequest(HoldingRequest, kw_only=True):
    xs: Column
    ids: list[Name | None] | None = None

    reply = Predictions

    @property
    def only_answers(self) -> bool:
        return self.ids is None


class AppendReply(Prediction):
    pieces: int


class AppendRequest(PassingRequest, kw_only=True):
    id: Name
    x: Any = None
    at: Count | None = None

    reply, changes = AppendReply, True

    @classmethod
    def needs_once(cls, fields: Mapping[str, Any]) -> bool:
        return fields.get("at") is None


class DiscardRequest(ModelRequest, kw_only=True):
    id: Name
    user: Name | None = None
    if_version: Count | None = None

    reply, role, changes, ordering = EmptyReply, "predict", True, Ordering.PASSING


class HeldSampleEntry(Prediction):
    id: str
    user: str | None
    x: Any
    time: float
    version: int
    default: Target | None
    # It is in the history without a label, and not among the held samples.
    observed: bool


class HeldReply(TypedDict):
    samples: list[HeldSampleEntry]
    more: bool


class HeldRequest(ModelRequest, kw_only=True):
    limit: Positive = 100
    id: Name | None = None
    user: Name | None = None

    reply, ordering = HeldReply, Ordering.PASSING


class LearnReply(Prediction, total=False):
    seq: int
    duplicate: bool
    corrected: bool


class TeachingRequest(AskingRequest, kw_only=True):
    role, changes, may_be_overtaken = "learn", True, True


class LearnRequest(TeachingRequest, kw_only=True):
    x: Any
    y: Any
    id: Name | None = None
    weight: float | None = None

    reply = LearnReply


class FeedbackRequest(TeachingRequest, kw_only=True):
    id: Name
    y: Any
    weight: float | None = None
    if_version: Count | None = None

    reply = LearnReply


class LessonCounts(SeqReply):
    duplicates: int
    corrections: int
    outdated: NotRequired[int]


class LearnManyReply(Predictions, LessonCounts):
    pass


class LearnManyRequest(TeachingRequest, kw_only=True):
    xs: Column
    ys: Column
    ids: list[Name | None] | None = None
    weights: Column | None = None
    columns: ColumnNames | None = None
    source: Name | None = None
    epochs: Epochs = 1

    reply = LearnManyReply


class FeedbackManyReply(LessonCounts):
    missing: list[str]


class FeedbackManyRequest(ModelRequest, kw_only=True):
    ids: list[Name]
    ys: Column
    weights: Column | None = None
    user: Name | None = None
    source: Name | None = None

    reply, role, changes, may_be_overtaken = FeedbackManyReply, "learn", True, True
