"""What all requests share. The operations themselves are defined in `operations`."""

import re
from collections.abc import Mapping
from enum import Enum, auto
from typing import Annotated, Any, ClassVar, Literal

from msgspec import Meta, Struct

from onlearn.protocol.limits import MOST_COLUMNS

Name = Annotated[str, Meta(min_length=1, max_length=256, pattern=r"\A[^\x00-\x1f\x7f-\x9f]*\Z")]
ColumnNames = Annotated[list[Name], Meta(min_length=1, max_length=MOST_COLUMNS)]
Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Positive = Annotated[int, Meta(ge=1, le=2**63 - 1)]
Finite = Annotated[float, Meta(ge=-1e300, le=1e300)]
Label = str | int | bool
Target = Label | float
PluginChoice = str | dict[str, Any]
TaskName = Literal["classify", "regress", "transcribe", "anomaly", "cluster"]
WatchMode = Literal["errors", "corrections", "off"]
SampleType = Literal["record", "vector", "text", "message"]
Loss = tuple[Label, Label, Finite]
# A list, or a packed array in its place.
Column = list[Any] | dict[str, Any]
# Each may do all that the one before it may.
Role = Literal["predict", "learn", "admin"]


class Ordering(Enum):
    """How a request takes its turn among those for the same model."""

    # One at a time, in the order of arrival.
    IN_ORDER = auto()
    # In order, but it may take long, and other connections' predictions go past it.
    LONG = auto()
    # It leaves what the model has learned alone, so it may go past a long one.
    PASSING = auto()


def parse_choice(choice: PluginChoice) -> tuple[Any, dict[str, Any]]:
    """The plugin's name, which is not checked, and a copy of its settings."""
    settings = dict(choice) if isinstance(choice, dict) else {"name": choice}
    return settings.pop("name", None), settings


def _operation(class_name: str) -> str:
    return re.sub("(?<=.)(?=[A-Z])", "_", class_name.removesuffix("Request")).lower()


class Request(Struct, kw_only=True, forbid_unknown_fields=True, tag_field="op", tag=_operation):
    """A subclass that names its `reply` is an operation, called after the class. The defaults are safe."""

    ref: int | str | None = None
    once: tuple[Name, Positive] | None = None

    op: ClassVar[str]
    reply: ClassVar[Any]
    # The least role that may send it, and whether a key with a prefix may not.
    role: ClassVar[Role] = "admin"
    sees_all_models: ClassVar[bool] = False
    # Whether `once` applies.
    changes: ClassVar[bool] = False
    # A slow one always runs on a worker. Any other starts on the serving thread.
    slow: ClassVar[bool] = True
    ordering: ClassVar[Ordering] = Ordering.IN_ORDER
    # Whether a client's later predictions need not wait for it, while a long job holds it up.
    may_be_overtaken: ClassVar[bool] = False
    # With it, a cluster's client asks every shard, and makes one reply of the request's fields and theirs.
    # Without, it asks the shard that has the model.
    combine: ClassVar[Any] = None

    def __init_subclass__(cls) -> None:
        cls.op = _operation(cls.__name__)

    @classmethod
    def needs_once(cls, fields: Mapping[str, Any]) -> bool:
        """Whether a repeat could do harm. Others go without, since `once` makes them wait for the disk."""
        return cls.changes and not fields.get("dry_run")

    @property
    def least_role(self) -> Role:
        """A field may ask for more than the operation's `role`."""
        return self.role

    @property
    def models(self) -> tuple[str, ...]:
        """All the names that it uses."""
        return ()

    @property
    def only_answers(self) -> bool:
        """Whether it is of no use once its client has gone. Lessons may come from one that does not wait."""
        return bool(self.models) and not self.changes


class ModelRequest(Request, kw_only=True):
    model: Name
    if_serial: Count | None = None

    @property
    def models(self) -> tuple[str, ...]:
        return (self.model,)
