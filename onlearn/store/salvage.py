"""Works out how much of a damaged model is still good."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from msgspec.structs import replace

from onlearn._text import counted
from onlearn.protocol.operations.models import DamageReport
from onlearn.store.disk import Bytes
from onlearn.store.draft import Contents, Summary, layers_at
from onlearn.store.errors import Damaged
from onlearn.store.held import HeldEntry
from onlearn.store.layer_index import LayerHead, at_snapshot
from onlearn.store.layers import Layers
from onlearn.store.reader import Reader
from onlearn.store.records import ModelRecord
from onlearn.store.rows import Row
from onlearn.store.snapshots import Snapshots
from onlearn.store.state_format import decode_state


@dataclass
class Salvage:
    """Reads every byte of a model. The good part runs from a good snapshot to the last good row after it."""

    record: ModelRecord
    reader: Reader
    snapshots: Snapshots
    layers: Layers
    problems: list[str] = field(default_factory=list)
    # The run of changes that can be saved, if there is one.
    base: int | None = None
    last_good: int = 0
    held: list[HeldEntry] = field(default_factory=list)

    def __post_init__(self) -> None:
        record = self.record
        self._files = {}
        for file in record.snapshots:
            try:
                self.snapshots.read(record.id, file)
                self._files[file.seq] = file
            except Damaged as damage:
                self.problems.append(str(damage))
        self._check_layers()
        for start in sorted({*self._files, *([0] if record.base == 0 else [])}):
            if self.base is None or start > self.last_good:
                self.base, self.last_good = start, self._good_until(start)
        for entry in self.reader.readable_held_entries(record):
            with suppress(Damaged):
                if self.reader.held_body(record.held.pool, entry.number) is not None:
                    self.held.append(entry)
        try:
            if lost := len(self.reader.held_entries(record.id)) - len(self.held):
                self.problems.append(f"{lost} held samples are damaged")
        except Damaged as damage:
            self.problems.append(str(damage))

    def _check_layers(self) -> None:
        """A snapshot with a bad layer is passed over. One bad layer in the base costs only that user's."""
        record, self._layers, bad = self.record, list[LayerHead](), set[str]()
        try:
            heads = self.layers.heads(record.id) if record.layers else []
        except Damaged as damage:
            self.problems.append(str(damage))
            self._files = {}
            return
        for head in heads:
            try:
                self.layers.read(head)
                self._layers.append(head)
            except Damaged as damage:
                self.problems += [str(damage)] if not bad else []
                bad.add(head.name)
        for seq in list(self._files) if bad else ():
            if lost := sum(head.name in bad for head in at_snapshot(heads, seq).values()):
                if seq == record.base:
                    self.problems.append(f"the trimmed lessons of {counted(lost, 'user')} are lost")
                else:
                    del self._files[seq]

    def _good_until(self, seq: int) -> int:
        try:
            for row in self.reader.rows(self.record, seq):
                seq = row.seq
        except Damaged as damage:
            self.problems.append(str(damage))
        return seq

    def report(self) -> DamageReport:
        saved = self.base is not None
        return {
            "problems": self.problems,
            "last_good": self.last_good if saved else None,
            "oldest": self.base,
            "history_lost": (self.base or 0) - self.record.base if saved else 0,
            "lost": self.record.seq - self.last_good,
            "held": len(self.held),
        }

    def contents(self, now: float) -> Contents:
        """The good part. An empty row stands for the lost changes, since `seq` never goes down."""
        record, base = self.record, self.base
        if base is None:
            raise Damaged("no snapshot of it is good, and its first lessons were trimmed; restore a backup")
        start = max((seq for seq in self._files if seq <= self.last_good), default=0)

        seqs = sorted({base, start} & self._files.keys())

        def snapshots() -> Iterator[tuple[int, Sequence[Bytes]]]:
            for seq in seqs:
                yield seq, [self.snapshots.read(record.id, self._files[seq])]

        def rows() -> Iterator[Row]:
            yield from self.reader.rows(record, base, self.last_good)
            if self.last_good < record.seq:
                yield Row(self.last_good, record.seq, now)

        summary = replace(
            Summary.of(record),
            base=base,
            base_time=record.base_time if base == record.base else self._time_after(base, now),
            learned=self._learned(start),
        )
        bodies = ((entry, self.reader.held_body(record.held.pool, entry.number)) for entry in self.held)
        held = ((entry, body) for entry, body in bodies if body)
        return Contents(summary, snapshots(), rows(), held, layers_at(self.layers, self._layers, seqs))

    def _time_after(self, seq: int, now: float) -> float:
        return next((row.time for row in self.reader.rows(self.record, seq, self.last_good)), now)

    def _learned(self, start: int) -> int:
        file = self._files.get(start)
        learned = int(decode_state(self.snapshots.read(self.record.id, file))["learned"]) if file else 0
        learned += sum(head.tally[0] for head in at_snapshot(self._layers, start).values())
        for row in self.reader.rows(self.record, start, self.last_good):
            if row.samples:
                lessons = row.lessons(samples=False)
                learned += int(lessons.targets.present().sum() - lessons.corrects().sum())
        return learned
