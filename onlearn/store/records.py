"""What the database knows about each model. A field's position is part of the storage format."""

import builtins
from typing import Annotated, Any

from msgspec import Meta, Struct

from onlearn.protocol.limits import GIB
from onlearn.protocol.requests import Count, Loss, Name, Positive, WatchMode

FORMAT = 2


class PluginSpec(Struct, frozen=True, array_like=True):
    name: Name
    version: Positive
    settings: dict[str, Any]


class Spec(Struct, frozen=True, array_like=True):
    """What never changes about a model."""

    extractor: PluginSpec
    learner: PluginSpec
    task: Name
    seed: Count


class Bounds(Struct, frozen=True, array_like=True):
    samples: Count = 1_000_000
    bytes: Count = GIB
    days: Annotated[float, Meta(ge=0, le=1e6)] | None = None


class Options(Struct, frozen=True, array_like=True):
    paused: bool = False
    losses: list[Loss] | None = None
    history: Bounds = Bounds()
    hold: Bounds = Bounds(days=30.0)
    watch: WatchMode = "errors"
    # Of an anomaly model. None is the task's default.
    false_alarms: Annotated[float, Meta(ge=1e-9, le=0.5)] | None = None


class SnapshotFile(Struct, frozen=True, array_like=True):
    seq: int
    name: str
    size: int
    checksum: int


class HeldTotals(Struct, frozen=True, array_like=True):
    # Held samples belong to a pool, not a model, so that they can stay with a name in a swap.
    pool: int
    samples: int = 0
    bytes: int = 0
    # Of the samples without a default label.
    oldest_time: float | None = None
    expired: int = 0
    last_number: int = 0
    # What times the samples with a default label, as last saved, and the earliest of their `waits_from`.
    stopwatch: float = 0.0
    first_wait: float | None = None


class Erasure(Struct, frozen=True, array_like=True):
    """Lessons and held samples that count as gone, but whose bytes may still be in the folder."""

    seqs: bytes
    held_numbers: bytes
    # The digest of the one user whose layer has changed, if no other has.
    user: int | None = None


class Alarm(Struct, frozen=True, array_like=True):
    name: str
    time: float
    seq: int | None
    message: str


class ModelRecord(Struct, frozen=True, array_like=True):
    id: int
    # None while the model is being copied into place, and after it is dropped.
    name: str | None
    spec: Spec
    options: Options
    held: HeldTotals
    seq: int = 0
    learned: int = 0
    # History is the rows after `base`. Without a snapshot at `base`, which is then 0, it starts from nothing.
    base: int = 0
    base_time: float = 0.0
    # The rows up to here are really deleted. It trails `base` while a trim is under way.
    cleared: int = 0
    samples: int = 0
    bytes: int = 0
    oldest_time: float | None = None
    snapshots: tuple[SnapshotFile, ...] = ()
    # A follower has taken its leader's rows up to `cursor`.
    leader: int | None = None
    cursor: int = 0
    # The leader's changes that never reached it.
    missed: int = 0
    erasure: Erasure | None = None
    alarms: tuple[Alarm, ...] = ()
    # Its seq when it last traded roles with a follower or leader, lost lessons to an undo, and was trimmed.
    swapped_at: int = 0
    undone_at: int = 0
    trimmed_at: int = 0
    # Observed samples that have left the label queue: a seq, and a bit for it and each seq before it.
    discarded: tuple[int, builtins.bytes] = (0, b"")
    # The versions of users' layers that its snapshots have.
    layers: int = 0
    layer_bytes: int = 0
    # By which other models know the samples that they have copied from it, or 0 if there are none.
    mark: int = 0
    # By the mark of each model from which it has copied, its own seq just before the first copy.
    copies_after: dict[int, int] = {}

    @property
    def saved_bytes(self) -> int:
        """Of the snapshots, with their layers."""
        return sum(file.size for file in self.snapshots) + self.layer_bytes


class Totals(Struct, array_like=True):
    """The folder's counters. The two counts reveal a missing row."""

    commits: int = 0
    last_model: int = 0
    last_part: int = 0
    models: int = 0
    receipts: int = 0
    # No row has an older format.
    format: int = 1
