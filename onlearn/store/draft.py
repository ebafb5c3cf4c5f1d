"""Copies a model into the store in slices. It has no name until the last, so it is whole or absent."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Annotated, Any, Self

from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from onlearn.protocol.requests import Count, Finite
from onlearn.store.committer import Write
from onlearn.store.disk import Bytes
from onlearn.store.errors import Damaged
from onlearn.store.held import HeldEntry
from onlearn.store.layer_index import Layer, LayerHead, at_snapshot
from onlearn.store.layers import Layers
from onlearn.store.receipts import Once
from onlearn.store.records import ModelRecord, Options, SnapshotFile, Spec
from onlearn.store.rows import Row
from onlearn.store.store import Store
from onlearn.store.transaction import SLICE_BYTES, SLICE_ROWS, Transaction


class Summary(Struct, frozen=True, array_like=True):
    """What a copy of a model needs of its record."""

    id: Count
    spec: Spec
    options: Options
    seq: Count
    learned: Count
    base: Count
    base_time: Finite
    leader: Count | None
    cursor: Count
    mark: Count = 0
    copies_after: dict[Count, Count] = {}
    missed: Count = 0
    swapped_at: Count = 0
    undone_at: Count = 0
    trimmed_at: Count = 0
    discarded: tuple[Count, Annotated[bytes, Meta(max_length=1 << 16)]] = (0, b"")
    held_expired: Count = 0

    @classmethod
    def of(cls, record: ModelRecord) -> Self:
        fields = {**asdict(record), "held_expired": record.held.expired}
        return cls(*(fields[name] for name in cls.__struct_fields__))


@dataclass
class Contents:
    """A whole model on its way somewhere. Read the streams once each: snapshots, layers, rows, held."""

    summary: Summary
    snapshots: Iterable[tuple[int, Sequence[Bytes]]]
    rows: Iterable[Row]
    held: Iterable[tuple[HeldEntry, bytes]]
    # Those of the `snapshots`, by user and then by age.
    layers: Iterable[Layer] = ()


def layers_at(layers: Layers, heads: Sequence[LayerHead], seqs: Sequence[int]) -> Iterator[Layer]:
    """For a copy that has only the snapshots at the sorted `seqs`. Each version is named by the first."""
    firsts: dict[str, tuple[int, int, LayerHead]] = {}
    for seq in seqs:
        for head in at_snapshot(heads, seq).values():
            firsts.setdefault(head.name, (head.user, seq, head))
    for _, seq, head in sorted(firsts.values(), key=lambda first: first[:2]):
        yield replace(layers.read(head), since=seq)


def contents_of(store: Store, model: int) -> Contents:
    """Nothing else may change the model's journal until this is read. Held samples may come and go."""
    record, copied = store.catalog.records[model], list[int]()

    def snapshots() -> Iterator[tuple[int, Sequence[Bytes]]]:
        files = record.snapshots
        if files and files[0].seq == record.base:
            copied.append(record.base)
            yield record.base, [store.snapshots.read(model, files[0])]
        for file in reversed([file for file in files if file.seq > record.base]):
            try:
                data = store.snapshots.read(model, file)
            except Damaged:
                continue
            copied.append(file.seq)
            yield file.seq, [data]
            return

    def layers() -> Iterator[Layer]:
        yield from layers_at(store.layers, store.layers.heads(model), copied)

    def held() -> Iterator[tuple[HeldEntry, bytes]]:
        for entry in store.reader.held_entries(model):
            if (body := store.reader.held_body(record.held.pool, entry.number)) is not None:
                if entry.waits_from is not None:
                    # The copy's stopwatch starts at 0.
                    entry = replace(entry, waits_from=entry.waits_from - record.held.stopwatch)
                yield entry, body

    return Contents(Summary.of(record), snapshots(), store.reader.rows(record, record.base), held(), layers())


class Draft:
    def __init__(self, store: Store, summary: Summary) -> None:
        self._store = store
        self._summary = summary
        self._snapshots: list[SnapshotFile] = []
        self._writes: list[Write] = []
        self._size = 0
        self.model = 0

    def __enter__(self) -> Self:
        def begin(transaction: Transaction) -> None:
            summary, base = self._summary, self._summary.base
            self.model = transaction.add_model(None, summary.spec, summary.options)
            self._store.drafts[self.model] = self
            transaction.update(self.model, seq=base, base=base, cleared=base, base_time=summary.base_time)
            transaction.update(
                self.model,
                mark=summary.mark,
                copies_after=summary.copies_after,
                missed=summary.missed,
                swapped_at=min(summary.swapped_at, summary.seq),
                undone_at=min(summary.undone_at, summary.seq),
                trimmed_at=min(summary.trimmed_at, summary.seq),
                discarded=summary.discarded,
                held=replace(transaction.record(self.model).held, expired=summary.held_expired),
            )

        try:
            self._store.commit(begin)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        # If its first commit failed, the id has gone to another model.
        if self._store.drafts.get(self.model) is self:
            del self._store.drafts[self.model]

    def fill(self, contents: Contents) -> None:
        for seq, pieces in contents.snapshots:
            self.add_snapshot(seq, pieces)
        self.add_layers(contents.layers)
        for row in contents.rows:
            self._add(partial(Transaction.append, model=self.model, row=row), row.size)
        for entry, body in contents.held:
            self._add(partial(Transaction.hold, model=self.model, entry=entry, body=body), entry.size)
        self._add(lambda transaction: transaction.update(self.model, snapshots=tuple(self._snapshots)), 0)
        self._flush()

    def add_snapshot(self, seq: int, pieces: Sequence[Bytes], layers: Iterable[Layer] = ()) -> None:
        if all(file.seq != seq for file in self._snapshots):
            self._snapshots.append(self._store.snapshots.write(self.model, seq, pieces))
            self.add_layers(layers)

    def add_layers(self, layers: Iterable[Layer]) -> None:
        waiting = iter(layers)
        while heads := self._store.layers.write(self.model, islice(waiting, SLICE_ROWS)):
            self._store.commit(partial(Transaction.add_layers, model=self.model, heads=heads))

    def publish(self, name: str, once: Once | None = None, also: Write | None = None, **fields: Any) -> None:
        def write(transaction: Transaction) -> None:
            given = {"learned": self._summary.learned, **fields}
            transaction.update(self.model, name=name, snapshots=tuple(self._snapshots), **given)
            transaction.note(once)
            if also is not None:
                also(transaction)

        self._store.commit(write)

    def _add(self, write: Callable[[Transaction], None], size: int) -> None:
        self._writes.append(write)
        self._size += size
        if self._size >= SLICE_BYTES or len(self._writes) >= SLICE_ROWS:
            self._flush()

    def _flush(self) -> None:
        writes, size = self._writes, self._size
        self._writes, self._size = [], 0
        if writes:
            self._store.commit(lambda transaction: [write(transaction) for write in writes], size)
