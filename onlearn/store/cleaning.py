"""Really removes what a commit has declared gone. It works in slices, and can start again after a crash."""

from collections.abc import Iterator
from functools import partial

from onlearn.store.committer import Change
from onlearn.store.errors import Damaged
from onlearn.store.reader import LAST
from onlearn.store.records import ModelRecord
from onlearn.store.rows import Row, RowHead, unpack_numbers
from onlearn.store.shelves import Use
from onlearn.store.store import Store
from onlearn.store.transaction import SLICE_BYTES, SLICE_ROWS, Transaction


def needs_tidying(record: ModelRecord) -> bool:
    return record.erasure is not None or record.cleared < record.base


def tidy(store: Store, model: int) -> None:
    """Finishes a trim or an erasure. Nothing else may change the model's journal meanwhile."""
    record = store.catalog.records[model]
    if record.cleared < record.base:
        _clear(store, "journal", model, record.base)
        store.commit(lambda transaction: transaction.update(model, cleared=record.base), frees=True)
        store.snapshots.sweep(model, record.snapshots)
    if record.erasure is not None:
        for old, new in _rewritten_slices(store, record, record.erasure.seqs):
            store.commit(partial(Transaction.replace_rows, model=model, old=old, new=new), frees=True)
        numbers = unpack_numbers(record.erasure.held_numbers).tolist()
        for start in range(0, len(numbers), SLICE_ROWS // 5):
            chosen = numbers[start : start + SLICE_ROWS // 5]
            store.commit(partial(Transaction.release, model=model, numbers=chosen), frees=True)
        scrub(store, record.erasure.user)
        store.snapshots.sweep(model, record.snapshots)
        store.layers.sweep(model, record.erasure.user)
        store.commit(lambda transaction: transaction.update(model, erasure=None), frees=True)


def purge(store: Store, model: int) -> bool:
    """Removes a model that has no name. False if damage keeps a part of it in the database."""
    store.snapshots.sweep(model, ())
    store.layers.remove_all(model)
    try:
        while store.catalog.records[model].layers:
            if store.commit(partial(Transaction.clear_layers_slice, model=model), frees=True):
                break
        _clear(store, "journal", model, LAST)
        _clear(store, "held", store.catalog.records[model].held.pool, LAST)
        store.commit(lambda transaction: transaction.remove_model(model), frees=True)
    except Damaged as damage:
        store.note_residue(damage)
        return False
    return True


def remove_strays(store: Store, record: ModelRecord) -> None:
    """Removes the snapshots and layers whose commit failed, so that each new try does not add more."""
    if store.snapshots.strays(record.id, record.snapshots) or store.layers.has_strays(record.id):
        store.commit(lambda _: None, frees=True)
        store.snapshots.sweep(record.id, record.snapshots)
        store.layers.sweep(record.id)


def scrub(store: Store, user: int | None = None) -> None:
    """Afterwards no file holds anything that was deleted before, or at least nothing of this user's."""
    shelves = set(store.reader.unscrubbed())
    if shelves and user is not None:
        # Where many people write, their held samples keep most shelves in need of a scrub.
        shelves -= store.commit(partial(Transaction.shelves_without_trace_of, user=user), frees=True)
    for shelf in shelves:
        try:
            store.commit(partial(Transaction.scrub, shelf=shelf), frees=True)
        except Damaged as damage:
            # Shelves are shared, so this is not the damage of the model that asked.
            store.note_residue(damage)
    _empty_log(store)


def shrink(store: Store, spare_pages: int = 0) -> None:
    """Gives free pages back to the file system."""
    while not store.commit(partial(Transaction.shrink_slice, spare_pages=spare_pages), frees=True):
        pass
    _empty_log(store)


def _empty_log(store: Store) -> None:
    store.committer.submit(Change(lambda _: None, frees=True, empties_log=True)).result()


def _clear(store: Store, table: Use, owner: int, until: int) -> None:
    # Deleted pages pass through the log, zeroed, so a full disk takes only small slices.
    room = SLICE_BYTES // 16 if store.committer.failing else SLICE_BYTES
    clear = partial(Transaction.clear_slice, table=table, owner=owner, until=until, room=room)
    while not store.commit(clear, frees=True):
        pass


def _rewritten_slices(
    store: Store, record: ModelRecord, packed: bytes
) -> Iterator[tuple[list[RowHead], list[Row]]]:
    seqs = unpack_numbers(packed)
    old: list[RowHead] = []
    new: list[Row] = []
    size = 0
    for head, row in store.reader.stored_rows_at(record.id, seqs):
        kept = row.without(seqs)
        if kept is row:
            continue
        if new and not (kept.samples or new[-1].samples) and new[-1].seq == kept.after:
            kept = Row(new.pop().after, kept.seq, kept.time)
        old.append(head)
        new.append(kept)
        size += head.size
        if size >= SLICE_BYTES or len(old) >= SLICE_ROWS:
            yield old, new
            old, new, size = [], [], 0
    if old:
        yield old, new
