"""The typed form of every request."""

import re
from typing import Annotated, Any, ClassVar, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from onlearn.protocol.limits import MOST_COLUMNS

Name = Annotated[str, Meta(min_length=1, max_length=256, pattern=r"\A[^\x00-\x1f\x7f-\x9f]*\Z")]
ColumnNames = Annotated[list[Name], Meta(min_length=1, max_length=MOST_COLUMNS)]
Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Positive = Annotated[int, Meta(ge=1, le=2**63 - 1)]
Finite = Annotated[float, Meta(ge=-1e300, le=1e300)]
Label = str | int | bool
PluginChoice = str | dict[str, Any]
TaskName = Literal["classify", "regress"]
WatchMode = Literal["errors", "corrections", "off"]
Loss = tuple[Label, Label, Finite]
# A list, or a packed array in its place.
Column = list[Any] | dict[str, Any]


class Retention(Struct, frozen=True, forbid_unknown_fields=True):
    """How much to keep. A bound that is left out stays as it is; nil days is no limit."""

    samples: Count | UnsetType = UNSET
    bytes: Count | UnsetType = UNSET
    days: Annotated[float, Meta(ge=0, le=1e6)] | UnsetType | None = UNSET


def _operation(class_name: str) -> str:
    return re.sub("(?<=.)(?=[A-Z])", "_", class_name).lower()


class Request(Struct, kw_only=True, forbid_unknown_fields=True, tag_field="op", tag=_operation):
    ref: int | str | None = None
    once: tuple[Name, Positive] | None = None

    op: ClassVar[str]
    # Whether `once` applies.
    changes: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        cls.op = _operation(cls.__name__)

    @property
    def models(self) -> tuple[str, ...]:
        """All the names that it uses."""
        return ()


class Ping(Request, kw_only=True):
    pass


class Plugins(Request, kw_only=True):
    pass


class Stats(Request, kw_only=True):
    pass


class Receipts(Request, kw_only=True):
    pass


class Models(Request, kw_only=True):
    prefix: str | None = None
    after: str | None = None
    limit: Positive = 1000


class ModelRequest(Request, kw_only=True):
    model: Name

    @property
    def models(self) -> tuple[str, ...]:
        return (self.model,)


class TwoModelRequest(ModelRequest, kw_only=True):
    to: Name

    changes = True

    @property
    def models(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((self.model, self.to)))


class Configure(ModelRequest, kw_only=True):
    paused: bool | None = None
    losses: list[Loss] | UnsetType | None = UNSET
    history: Retention | None = None
    hold: Retention | None = None
    watch: WatchMode | None = None

    changes = True


class Create(Configure, kw_only=True):
    extractor: PluginChoice
    learner: PluginChoice | None = None
    task: TaskName | None = None
    seed: Count | None = None


class Describe(ModelRequest, kw_only=True):
    pass


class Inspect(ModelRequest, kw_only=True):
    pass


class Fit(ModelRequest, kw_only=True):
    changes = True


class Drop(ModelRequest, kw_only=True):
    changes = True


class Snapshot(ModelRequest, kw_only=True):
    pass


class Rescue(ModelRequest, kw_only=True):
    dry_run: bool = False

    changes = True


class Fork(TwoModelRequest, kw_only=True):
    extractor: PluginChoice | None = None
    learner: PluginChoice | None = None
    follow: bool = False


class Rename(TwoModelRequest, kw_only=True):
    swap: bool = False


class Export(ModelRequest, kw_only=True):
    transfer: Name | None = None
    offset: Count = 0


class Import(ModelRequest, kw_only=True):
    transfer: Name
    data: bytes
    offset: Count = 0
    last: bool = False

    changes = True


class Asking(ModelRequest, kw_only=True):
    """A request whose reply holds predictions."""

    user: Name | None = None
    top: Count | None = None
    losses: list[Loss] | None = None
    among: Column | None = None


class Predict(Asking, kw_only=True):
    x: Any
    id: Name | None = None
    explain: bool = False
    overtake: bool = False


class PredictMany(Asking, kw_only=True):
    xs: Column
    ids: list[Name | None] | None = None
    overtake: bool = False


class Append(Asking, kw_only=True):
    id: Name
    x: Any = None
    at: Count | None = None
    overtake: bool = False

    changes = True


class Learn(Asking, kw_only=True):
    x: Any
    y: Any
    id: Name | None = None
    weight: float | None = None

    changes = True


class LearnMany(Asking, kw_only=True):
    xs: Column
    ys: Column
    ids: list[Name | None] | None = None
    weights: Column | None = None
    columns: ColumnNames | None = None

    changes = True


class Feedback(Asking, kw_only=True):
    id: Name
    y: Any
    weight: float | None = None

    changes = True


class FeedbackMany(ModelRequest, kw_only=True):
    ids: list[Name]
    ys: Column
    weights: Column | None = None
    user: Name | None = None

    changes = True


class Discard(ModelRequest, kw_only=True):
    id: Name
    user: Name | None = None

    changes = True


class Held(ModelRequest, kw_only=True):
    limit: Positive = 100
    user: Name | None = None


class Selection(ModelRequest, kw_only=True):
    ids: list[Name] | None = None
    user: Name | None = None
    label: Label | float | None = None
    key: Name | None = None
    after: Count | None = None
    until: Count | None = None
    since: Finite | None = None
    before: Finite | None = None


class History(Selection, kw_only=True):
    limit: Positive = 1000


class Forget(Selection, kw_only=True):
    dry_run: bool = False
    rebuild: bool = False

    changes = True


class Rollback(ModelRequest, kw_only=True):
    to: Count | None = None
    before: Finite | None = None
    dry_run: bool = False

    changes = True


_KINDS = (
    Ping,
    Plugins,
    Models,
    Stats,
    Receipts,
    Create,
    Configure,
    Describe,
    Inspect,
    Fit,
    Fork,
    Rename,
    Drop,
    Learn,
    Predict,
    Append,
    Feedback,
    LearnMany,
    PredictMany,
    FeedbackMany,
    Discard,
    Held,
    History,
    Forget,
    Rollback,
    Snapshot,
    Rescue,
    Export,
    Import,
)
REQUESTS: dict[str, type[Request]] = {kind.op: kind for kind in _KINDS}
