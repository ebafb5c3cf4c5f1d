"""A request can carry what its sender saw, and is refused if that has changed."""

from collections.abc import Iterable
from hashlib import blake2b

from onlearn.engine.model.dedupe import joined
from onlearn.engine.model.digests import id_digest
from onlearn.engine.runtime.handle import ModelHandle, ReadAccess
from onlearn.protocol.errors import Conflict
from onlearn.store.held import HeldEntry, HeldSample
from onlearn.store.lessons import encode
from onlearn.store.records import ModelRecord


def check_serial(handle: ModelHandle, serial: int | None) -> None:
    if serial is not None and serial != handle.id:
        raise _replaced(handle.name)


def check_not_swapped(record: ModelRecord, seq: int | None) -> None:
    """A seq that it has not reached was another model's too."""
    if seq is not None and not record.swapped_at <= seq <= record.seq:
        raise _replaced(record.name)


def check_version(access: ReadAccess, user: str | None, id: str | None, version: int | None) -> None:
    if version is None:
        return
    hashed = id_digest(user, id or "")
    entry = access.held.entries.get(hashed)
    known = access.model.of(user).ids.find(hashed, access.record.base)
    if known and access.model.is_observed(known):
        # Its version is its seq, unless it is held too.
        if version not in (known.seq, entry and version_of(access.held.read(entry))):
            raise Conflict("another sample has taken this id meanwhile", changed="held")
        return
    if known:
        raise Conflict("the sample under this id has been labelled meanwhile", changed="held")
    if entry is None and version:
        raise Conflict("the sample has been discarded or has expired meanwhile", changed="held")
    if entry is not None and version != version_of(access.held.read(entry)):
        raise Conflict("another sample has taken this id meanwhile", changed="held")


def version_of(sample: HeldSample) -> int:
    """It goes by the contents, so it outlives a crash, and a second prediction of the same sample."""
    return _version([encode(joined(sample.pieces))])


def version_of_all(entries: list[HeldEntry]) -> int:
    return _version(encode((entry.id_digest, entry.time)) for entry in entries) if entries else 0


def _version(parts: Iterable[bytes]) -> int:
    """Never 0, and exact in JavaScript."""
    hashed = blake2b(digest_size=6)
    for part in parts:
        hashed.update(part)
    return int.from_bytes(hashed.digest(), "little") + 1


def members_to_name(record: ModelRecord, members: list[int], count: int, seen: list[int] | None) -> list[int]:
    """The seqs of the first so many that are in the history; or of those that were seen, if all still are."""
    present = [seq for seq in members if record.base < seq <= record.seq]
    if seen is None:
        return present[:count]
    if not set(seen) <= set(present):
        raise Conflict("some of these samples have left the cluster meanwhile", changed="lessons")
    return list(dict.fromkeys(seen))


def _replaced(name: str | None) -> Conflict:
    return Conflict(f"another model has taken the name {name!r} meanwhile", changed="model")
