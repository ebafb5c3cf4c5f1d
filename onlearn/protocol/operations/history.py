"""The operations that list and undo lessons."""

from typing import Any, Literal, NotRequired, TypedDict

from onlearn.protocol.requests import Count, Finite, Label, ModelRequest, Name, Ordering, Positive


class Selection(ModelRequest, kw_only=True):
    ids: list[Name] | None = None
    user: Name | None = None
    label: Label | float | None = None
    key: Name | None = None
    after: Count | None = None
    until: Count | None = None
    since: Finite | None = None
    before: Finite | None = None

    ordering, may_be_overtaken = Ordering.LONG, True


class ErrorCounts(TypedDict):
    wrong_characters: int
    characters: int
    wrong_words: int
    words: int


class LessonEntry(TypedDict):
    seq: int
    time: float
    id: str | None
    user: str | None
    key: str | None
    x: Any
    y: Any
    weight: float
    predicted: Any
    errors: NotRequired[ErrorCounts]
    corrected: NotRequired[bool]


class HistoryReply(TypedDict):
    samples: list[LessonEntry]
    more: bool


class HistoryRequest(Selection, kw_only=True):
    limit: Positive = 1000

    reply = HistoryReply


class UndoReply(TypedDict):
    seq: int
    detached: NotRequired[list[str]]


class ErasedCopies(TypedDict):
    """In a model to which `name_cluster` had copied samples."""

    model: str
    forgotten: int
    complete: bool


class ForgetReply(UndoReply):
    forgotten: int
    held: int
    missing: list[str]
    complete: bool
    remains: NotRequired[Literal["yes", "maybe"]]
    rebuild_loses: NotRequired[int]
    in_followers: NotRequired[int]
    held_version: NotRequired[int]
    copies: NotRequired[list[ErasedCopies]]


class ForgetRequest(Selection, kw_only=True):
    dry_run: bool = False
    rebuild: bool = False
    if_seq: Count | None = None
    if_held: Count | None = None

    reply, changes = ForgetReply, True


class RollbackReply(UndoReply):
    undone: int


class RollbackRequest(ModelRequest, kw_only=True):
    to: Count | None = None
    before: Finite | None = None
    dry_run: bool = False
    if_seq: Count | None = None

    reply, changes, ordering, may_be_overtaken = RollbackReply, True, Ordering.LONG, True
