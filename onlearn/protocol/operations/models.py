"""The operations that make, show, copy and remove a model."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, NotRequired, TypedDict

from msgspec import UNSET, Meta, Struct, UnsetType

from onlearn.protocol.operations.stats import AlarmEntry
from onlearn.protocol.requests import (
    Count,
    Label,
    Loss,
    ModelRequest,
    Name,
    Ordering,
    PluginChoice,
    SampleType,
    TaskName,
    WatchMode,
)


class EmptyReply(TypedDict):
    pass


class SeqReply(TypedDict):
    seq: int


class Retention(Struct, frozen=True, forbid_unknown_fields=True):
    """How much to keep. A bound that is left out stays as it is; nil days is no limit."""

    samples: Count | UnsetType = UNSET
    bytes: Count | UnsetType = UNSET
    days: Annotated[float, Meta(ge=0, le=1e6)] | UnsetType | None = UNSET


class ConfigureReply(SeqReply):
    paused: bool
    losses: list[Loss] | None
    history: dict[str, float | None]
    hold: dict[str, float | None]
    watch: WatchMode
    # Of a model that finds anomalies.
    false_alarms: NotRequired[float]


class ConfigureRequest(ModelRequest, kw_only=True):
    paused: bool | None = None
    losses: list[Loss] | UnsetType | None = UNSET
    history: Retention | None = None
    hold: Retention | None = None
    watch: WatchMode | None = None
    false_alarms: Annotated[float, Meta(ge=1e-9, le=0.5)] | None = None

    reply: ClassVar[Any] = ConfigureReply
    changes, ordering = True, Ordering.LONG


class CreateReply(TypedDict):
    created: bool


class CreateRequest(ConfigureRequest, kw_only=True):
    extractor: PluginChoice
    learner: PluginChoice | None = None
    task: TaskName | None = None
    seed: Count | None = None

    reply, ordering = CreateReply, Ordering.IN_ORDER


class Taught(TypedDict):
    labels: list[tuple[Label, int]]
    learned: int
    # As its task reports them.
    metrics: dict[str, Any]


class Learning(Taught, total=False):
    # Where users' lessons are private: how many have taught, and what the request's user has.
    users: int
    own: Taught


class DescribeReply(ConfigureReply, Learning):
    model: str
    extractor: dict[str, Any]
    learner: dict[str, Any]
    task: str
    seed: int
    sample_type: SampleType | None
    columns: list[str] | None
    abilities: list[str]
    keeps_users_apart: bool
    oldest: int
    held: int
    held_expired: int
    follows: str | None
    alarms: list[AlarmEntry]
    missed: int
    memory: int
    changed_fields: dict[str, str]


class DescribeRequest(ModelRequest, kw_only=True):
    user: Name | None = None

    reply, role, ordering = DescribeReply, "learn", Ordering.PASSING


class StatusReply(SeqReply):
    serial: int
    last_undo: int
    followers: list[str]


class StatusRequest(ModelRequest, kw_only=True):
    reply, ordering = StatusReply, Ordering.PASSING


class InspectReply(TypedDict):
    text: str
    data: Any


class InspectRequest(ModelRequest, kw_only=True):
    reply, ordering = InspectReply, Ordering.LONG


class FitRequest(ModelRequest, kw_only=True):
    reply, changes, may_be_overtaken = SeqReply, True, True


class DropRequest(ModelRequest, kw_only=True):
    reply, changes = EmptyReply, True


class SnapshotRequest(ModelRequest, kw_only=True):
    reply, ordering, only_answers = SeqReply, Ordering.LONG, False


class DamageReport(TypedDict):
    problems: list[str]
    last_good: int | None
    oldest: int | None
    history_lost: int
    lost: int
    held: int


class RescueReply(DamageReport):
    rescued: bool


class RescueRequest(ModelRequest, kw_only=True):
    dry_run: bool = False

    reply, changes = RescueReply, True


class TwoModelRequest(ModelRequest, kw_only=True):
    to: Name

    changes, ordering = True, Ordering.LONG

    @property
    def models(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((self.model, self.to)))


class ForkReply(SeqReply):
    learned: int
    skipped: int


class ForkRequest(TwoModelRequest, kw_only=True):
    extractor: PluginChoice | None = None
    learner: PluginChoice | None = None
    follow: bool = False

    reply, may_be_overtaken = ForkReply, True


class RenameRequest(TwoModelRequest, kw_only=True):
    swap: bool = False
    if_seq: Count | None = None
    if_to_serial: Count | None = None

    reply = EmptyReply


class ExportReply(TypedDict):
    transfer: str
    size: int
    data: bytes
    more: bool


class ExportRequest(ModelRequest, kw_only=True):
    transfer: Name | None = None
    offset: Count = 0

    reply, ordering, may_be_overtaken = ExportReply, Ordering.LONG, True


class ImportReply(TypedDict):
    received: int
    seq: NotRequired[int]
    learned: NotRequired[int]


class ImportRequest(ModelRequest, kw_only=True):
    transfer: Name
    data: bytes
    offset: Count = 0
    last: bool = False

    reply, changes = ImportReply, True

    @classmethod
    def needs_once(cls, fields: Mapping[str, Any]) -> bool:
        return bool(fields.get("last"))
