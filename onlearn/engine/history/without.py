"""Makes what a model is without some lessons, and says what a commit must do to put that in place."""

from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from onlearn.engine.history.select import Found, Selector, find_orphans
from onlearn.engine.history.snapshot import take_snapshot
from onlearn.engine.model.digests import digest
from onlearn.engine.model.model import Model
from onlearn.engine.runtime.engine import Engine
from onlearn.engine.runtime.handle import WriteAccess
from onlearn.engine.runtime.replay import rebuild, replayed
from onlearn.engine.runtime.saving import page_from, save
from onlearn.store.cleaning import remove_strays
from onlearn.store.held import HeldEntry
from onlearn.store.layer_index import LayerHead
from onlearn.store.records import Erasure, SnapshotFile
from onlearn.store.rows import pack_numbers
from onlearn.store.targets import Array
from onlearn.store.transaction import Transaction


@dataclass(eq=False)
class ErasurePlan:
    """What to erase from one model."""

    writer: WriteAccess
    found: Found
    # Chooses the held samples. None for an undo that is only of lessons.
    selector: Selector | None = None
    held: list[HeldEntry] = field(default_factory=list)
    # Whether trimmed samples match too. None if they may.
    remains: bool | None = False
    # The trimmed samples that it would lose by starting over from its history, if that would help.
    trimmed: int = 0
    starts_over: bool = False
    # A user whose personal layer is in the base snapshot, or who has a private part.
    layer: str | None = None
    # Whether it is all of one user's lessons, of which the rest of the model has no trace.
    is_private: bool = False
    # Corrections to trimmed samples, which go with those.
    orphans: Array = field(default_factory=lambda: np.zeros(0, np.int64))

    @property
    def private_user(self) -> int | None:
        """The digest of the user, if it `is_private`."""
        return digest("user", self.selector.selection.user) if self.is_private and self.selector else None

    @property
    def seqs(self) -> Array:
        return np.union1d(self.found.seqs, self.orphans)

    @property
    def is_empty(self) -> bool:
        return not (self.found.stamps or self.held or self.layer or self.starts_over)


@dataclass
class Rebuilt:
    model: Model
    snapshots: tuple[SnapshotFile, ...]
    new_layers: list[LayerHead]
    # The layers that were saved up to this seq stay.
    intact_until: int


def without(engine: Engine, plan: ErasurePlan) -> Rebuilt | None:
    """None if the instance has only to drop a user's private part, which needs no replay."""
    with plan.writer.in_service():
        live = plan.writer.committed_model()
        if not plan.is_private:
            return _rebuilt(engine, plan, converts=bool(live.users) and live.is_converted)
        if live.users and live.users.has_scratch:
            # It may hold this user's part, and a snapshot ends it.
            take_snapshot(engine, plan.writer)
        return None


def put_in_place(transaction: Transaction, id: int, plan: ErasurePlan, rebuilt: Rebuilt | None) -> None:
    if plan.layer is not None:
        transaction.remove_layers_of(id, digest("user", plan.layer))
    if rebuilt:
        transaction.remove_layers_after(id, rebuilt.intact_until)
        transaction.set_snapshots(id, rebuilt.snapshots, rebuilt.new_layers)


def _rebuilt(engine: Engine, plan: ErasurePlan, converts: bool) -> Rebuilt:
    """If it `converts`, the base has its users inside, as an older release saved it."""
    store, record = engine.store, plan.writer.record
    remove_strays(store, record)
    if plan.starts_over:
        plan.orphans = find_orphans(store.reader.rows(record, record.base))
    seqs, layers = plan.seqs, list[LayerHead]()
    kept = tuple(file for file in record.snapshots if not len(seqs) or file.seq < seqs[0])
    erased = replace(record, erasure=Erasure(pack_numbers(seqs), pack_numbers(seqs[:0])))
    if plan.layer is not None or plan.starts_over or (converts and record.base):
        model = rebuild(store, engine.registry, record, record.base)
        if plan.starts_over:
            columns, model = model.columns, page_from(store, record.id, Model(record.spec, engine.registry))
            model.seq, model.columns = record.base, columns
        elif plan.layer is not None:
            model.forget_user(plan.layer)
        file, layers = save(store, record.id, model, record.base)
        kept, intact_until = (file,), -1 if plan.starts_over else record.base
        model.is_converted = False
        replayed(model, store, erased, record.seq)
    else:
        kept = () if converts else kept
        intact_until = kept[-1].seq if kept else -1
        model = rebuild(store, engine.registry, replace(erased, snapshots=kept))
    model.seq += 1
    latest = save(store, record.id, model, record.base)
    return Rebuilt(model, (*kept, latest.file), layers + latest.layers, intact_until)
