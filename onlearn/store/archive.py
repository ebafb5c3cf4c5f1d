"""One model as one file: a line that names the format, then frames, each with a checksum."""

import struct
from collections.abc import Iterator, Sequence
from typing import IO, TypeVar
from zlib import crc32

import msgspec
from msgspec.structs import replace

from onlearn.protocol.errors import Invalid, TooLarge
from onlearn.protocol.limits import Limits
from onlearn.protocol.pieces import can_join
from onlearn.protocol.prescan import measure
from onlearn.store.disk import Bytes
from onlearn.store.draft import Contents, Summary
from onlearn.store.errors import Damaged
from onlearn.store.format_1 import converted
from onlearn.store.held import HeldEntry, HeldSample, decode_held
from onlearn.store.layer_index import Layer
from onlearn.store.lessons import encode
from onlearn.store.rows import OVERHEAD, Row
from onlearn.store.state_format import manifest_values

T = TypeVar("T")

_MAGIC, _FORMAT_1_MAGIC = b"onlearn model 2\n", b"onlearn model 1\n"
# A frame's kind, length and checksum.
_FRAME = struct.Struct("<cQI")
_SUMMARY, _SNAPSHOT, _LAYER, _ROW, _HELD, _END = b"M", b"S", b"L", b"R", b"H", b"E"
_MAX_SEQ = 1 << 53


def write_archive(file: IO[bytes], contents: Contents) -> None:
    frames = 0

    def frame(kind: bytes, *pieces: Bytes) -> None:
        nonlocal frames
        checksum = crc32(kind)
        for piece in pieces:
            checksum = crc32(piece, checksum)
        file.writelines([_FRAME.pack(kind, sum(map(len, pieces)), checksum), *pieces])
        frames += 1

    file.write(_MAGIC)
    frame(_SUMMARY, encode(contents.summary))
    for seq, pieces in contents.snapshots:
        frame(_SNAPSHOT, seq.to_bytes(8, "little"), *pieces)
    for layer in contents.layers:
        frame(_LAYER, encode(layer))
    for row in contents.rows:
        frame(_ROW, encode(row))
    for held in contents.held:
        frame(_HELD, encode(held))
    frame(_END, encode(frames))


def open_archive(file: IO[bytes], size: int, limits: Limits) -> Contents:
    """Trusts nothing in the file. The streams raise `Damaged`, the last one also for a bad ending."""
    return _Reader(file, size, limits).contents()


class _Reader:
    def __init__(self, file: IO[bytes], size: int, limits: Limits) -> None:
        self._file = file
        self._left = size
        self._limits = limits
        self._snapshot_seqs: list[int] = []
        self._frames = 0
        self._magic = self._read(min(len(_MAGIC), size))
        if self._magic not in (_MAGIC, _FORMAT_1_MAGIC):
            raise Damaged("it is no export that this onlearn reads; a backup needs `onlearn restore`")
        self._advance()
        if self._kind != _SUMMARY:
            raise Damaged("its summary is missing")
        self._summary = self._decode(Summary)
        if not self._summary.base <= self._summary.seq < _MAX_SEQ:
            raise Damaged("its summary is malformed")
        self._advance()

    def contents(self) -> Contents:
        return Contents(self._summary, self._snapshots(), self._rows(), self._held(), self._layers())

    def _snapshots(self) -> Iterator[tuple[int, Sequence[Bytes]]]:
        summary = self._summary
        seqs = self._snapshot_seqs
        while self._kind == _SNAPSHOT:
            seq = int.from_bytes(self._payload[:8], "little")
            if not summary.base <= seq <= summary.seq or len(seqs) == 2 or (seqs and seq <= seqs[0]):
                raise Damaged("a snapshot is out of place")
            seqs.append(seq)
            state = memoryview(self._payload)[8:]
            if manifest_values(state) > 4 * self._limits.request_values:
                raise TooLarge("a snapshot in the file holds too many plain values")
            yield seq, [state]
            self._advance()
        if summary.base and summary.base not in seqs:
            raise Damaged("its base snapshot is missing")

    def _layers(self) -> Iterator[Layer]:
        last: tuple[int, ...] = ()
        while self._kind == _LAYER:
            layer = self._decode(Layer)
            if layer.since not in self._snapshot_seqs or (layer.user, layer.since) <= last:
                raise Damaged("a user's layer is out of place")
            if manifest_values(layer.data) > 4 * self._limits.request_values:
                raise TooLarge("a user's layer in the file holds too many plain values")
            last = layer.user, layer.since
            yield layer
            self._advance()

    def _rows(self) -> Iterator[Row]:
        seq = self._summary.base
        while self._kind == _ROW:
            row = self._decode(Row)
            if not seq == row.after < row.seq <= self._summary.seq or not 0 < row.time < 1e12:
                raise Damaged(f"the row after seq {seq} is out of place")
            if row.samples or (row.body and not (row.fits and row.seq == row.after + 1)):
                self._measure(row.body, self._limits.stored_values)
                if self._magic == _FORMAT_1_MAGIC:
                    row = replace(row, body=converted(row.body))
                lessons = row.lessons()
                lessons.verify(row.seq - row.after)
                if len(lessons) != row.samples or any(
                    row.after < snapshot < row.seq for snapshot in self._snapshot_seqs
                ):
                    raise Damaged(f"the row after seq {seq} does not fit the model")
            seq = row.seq
            yield row
            self._advance()
        if seq != self._summary.seq:
            raise Damaged(f"the rows after seq {seq} are missing")

    def _held(self) -> Iterator[tuple[HeldEntry, bytes]]:
        number = 0
        ids: set[bytes] = set()
        while self._kind == _HELD:
            entry, body = self._decode(tuple[HeldEntry, bytes])
            self._measure(body, self._limits.stored_values)
            if not _is_well_formed(decode_held(body)):
                raise Damaged("a held sample is malformed")
            if entry.id_digest in ids:
                raise Damaged("two held samples have one id")
            ids.add(entry.id_digest)
            if not number < entry.number < _MAX_SEQ or entry.size != OVERHEAD + len(body):
                raise Damaged("a held sample is out of place")
            number = entry.number
            yield entry, body
            self._advance()
        if self._kind != _END or self._decode(int) != self._frames - 1 or self._left:
            raise Damaged("it does not end as an exported model does")

    def _read(self, size: int) -> bytes:
        data = self._file.read(size) if size <= self._left else b""
        if len(data) != size:
            raise Damaged("it is cut short")
        self._left -= size
        return data

    def _advance(self) -> None:
        kind, size, checksum = _FRAME.unpack(self._read(_FRAME.size))
        if size > self._limits.model_bytes + 2 * self._limits.request_bytes:
            raise Damaged("a part of it is larger than a model may be")
        self._kind: bytes = kind
        self._payload = self._read(size)
        self._frames += 1
        if crc32(self._payload, crc32(kind)) != checksum:
            raise Damaged("a part of it fails its checksum")

    def _decode(self, kind: type[T]) -> T:
        self._measure(self._payload, self._limits.request_values)
        try:
            return msgspec.msgpack.decode(self._payload, type=kind)
        except (ValueError, TypeError):
            raise Damaged("a part of it is malformed") from None

    def _measure(self, data: bytes, values: int) -> None:
        try:
            measure(data, values, self._limits.request_depth + 8)
        except Invalid:
            raise Damaged("a part of it is malformed") from None


def _is_well_formed(sample: HeldSample) -> bool:
    return len(sample.pieces) == 1 or can_join(sample.pieces)
