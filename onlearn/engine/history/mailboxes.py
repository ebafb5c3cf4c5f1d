"""A model of mail knows its users as mailboxes, whose names ignore case.

A request's name is folded here, and a stored row's as it is read. Trimmed lessons and held samples of the
first release are known only by a hash of the name as it was spelled, so they join the mailbox when that
spelling next comes.
"""

from functools import partial
from typing import Any

from msgspec.structs import replace

from onlearn.engine.history.flush import flush
from onlearn.engine.history.snapshot import remove_old_snapshots
from onlearn.engine.model.digests import digest
from onlearn.engine.runtime.context import RequestContext
from onlearn.engine.runtime.engine import Engine
from onlearn.engine.runtime.handle import ReadAccess, WriteAccess
from onlearn.engine.runtime.replay import rebuild
from onlearn.store.cleaning import remove_strays
from onlearn.store.held import HeldEntry
from onlearn.store.lessons import encode
from onlearn.store.rows import mailbox
from onlearn.store.transaction import Transaction

_REMEMBERED_SPELLINGS = 100_000


def with_mailbox(engine: Engine, request: Any, context: RequestContext) -> Any:
    spelling = getattr(request, "user", None)
    if spelling is None or (name := mailbox(spelling)) == spelling:
        return request
    record = engine.catalog.named(request.model)
    if record is None or not engine.has_mailboxes(record.spec):
        return request
    if (record.base or record.held.samples) and (record.id, spelling) not in engine.joined_spellings:
        context.require_worker()
        with engine.handle(request.model).write() as writer, writer.in_service():
            _join_held(writer, spelling)
            _join_trimmed(engine, writer, spelling)
        if len(engine.joined_spellings) >= _REMEMBERED_SPELLINGS:
            engine.joined_spellings.clear()
        engine.joined_spellings.add((record.id, spelling))
    return replace(request, user=name)


def _join_held(writer: WriteAccess, spelling: str) -> None:
    with writer.handle.read() as access:
        for entry in _held_by(access, spelling):
            sample = replace(access.held.read(entry), user=mailbox(spelling))
            access.held.release(entry.id_digest)
            access.held.hold(sample, encode(sample), entry.key, entry.time)


def _held_by(access: ReadAccess, spelling: str) -> list[HeldEntry]:
    user = digest("user", spelling)
    return [entry for entry in access.held.entries.values() if entry.user_digest == user]


def _join_trimmed(engine: Engine, writer: WriteAccess, spelling: str) -> None:
    is_known = writer.committed_model().seen.has_sender(digest("user", spelling))
    if is_known is False or not writer.record.base:
        return
    flush(engine, writer)
    store, record = engine.store, writer.record
    base = rebuild(store, engine.registry, record, record.base)
    if base.rename_user(spelling, mailbox(spelling)) or is_known:
        remove_strays(store, record)
        kept = [store.snapshots.write(record.id, record.base, base.save(record.base))]
        model = rebuild(store, engine.registry, replace(record, snapshots=tuple(kept)))
        if model.seq > record.base:
            kept.append(store.snapshots.write(record.id, model.seq, model.save(record.base)))
        store.commit(partial(Transaction.update, model=record.id, snapshots=tuple(kept)))
        writer.replace(model)
        remove_old_snapshots(engine, writer)
