"""Passes over a fixed set, which waits in a temporary file."""

import marshal
import operator
import tempfile
from array import array
from collections.abc import Iterable, Iterator, Sequence
from random import Random
from typing import Any, NamedTuple, Self, SupportsIndex

from onlearn.client.batches import Entry, Sample, to_entry
from onlearn.client.encoding import decode, encode
from onlearn.io.files import Item
from onlearn.protocol.epochs import id_in_epoch
from onlearn.protocol.errors import Invalid


class Passes(NamedTuple):
    epochs: int = 1
    shuffle: bool = False
    seed: int = 0

    def orders(self, indices: Sequence[int]) -> Iterator[Sequence[int]]:
        random = Random(self.seed)
        for _ in range(self.epochs):
            if self.shuffle:
                indices = array("q", indices)
                random.shuffle(indices)
            yield indices


class Spool:
    """Samples that can be read again in any order, at eight bytes of memory each."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(prefix="onlearn-")  # noqa: SIM115
        self._offsets = array("q", [0])

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def add(self, item: Item, sample: Sample) -> None:
        """All adding comes before any reading."""
        try:
            entry = to_entry(sample, None)
        except Invalid as error:
            raise Invalid(f"{item.place()}: {error}") from None
        record = marshal.dumps((tuple(entry), item.name, item.line))
        self._offsets.append(self._offsets[-1] + self._file.write(record))

    def items(self, indices: Iterable[SupportsIndex]) -> Iterator[Item]:
        for index in map(operator.index, indices):
            self._file.seek(start := self._offsets[index])
            record = self._file.read(self._offsets[index + 1] - start)
            entry, name, line = marshal.loads(record)
            yield Item(Entry(*entry), name, line)

    def passes(self, passes: Passes) -> Iterator[Item]:
        for epoch, order in enumerate(passes.orders(range(len(self))), 1):
            for item in self.items(order):
                yield item if epoch == 1 else item._replace(content=_for_epoch(item.content, epoch))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._file.close()


def _for_epoch(entry: Any, epoch: int) -> Any:
    id = decode(entry.id)
    return entry if id is None else entry._replace(id=encode(id_in_epoch(id, epoch)))
