"""Keeps track of the samples that `name_cluster` copies to other models, so that `forget` can follow them.

The model that they come from gets a random mark, which unlike its name and serial outlasts a rename and a
restore. Each copy is stored with its `Origin`, and the record of a model lists the marks that its rows have.
"""

import secrets
from collections.abc import Iterable
from functools import partial

from onlearn.engine.history.select import Selector, UserId
from onlearn.engine.runtime.engine import Engine
from onlearn.engine.runtime.handle import ModelHandle, WriteAccess
from onlearn.store.records import ModelRecord
from onlearn.store.rows import Row
from onlearn.store.transaction import Transaction


def give_mark(engine: Engine, writer: WriteAccess) -> None:
    if not writer.record.mark:
        mark = secrets.randbits(62) + 1
        engine.store.commit(partial(Transaction.update, model=writer.record.id, mark=mark))


def note_copies(transaction: Transaction, model: int, mark: int) -> None:
    """Before the row that has them."""
    record = transaction.record(model)
    transaction.update(model, copies_after={mark: record.seq} | record.copies_after)


def holders_of_copies(engine: Engine, record: ModelRecord) -> list[ModelHandle]:
    records = list(engine.catalog.records.values()) if record.mark else []
    return [
        engine.cache.handle(each.id) for each in records if each.name and record.mark in each.copies_after
    ]


def with_copies_apart(
    handle: ModelHandle, writers: list[WriteAccess]
) -> tuple[list[WriteAccess], list[WriteAccess]]:
    """The model with its followers, and all the others. Leaders come first."""
    family = {handle.id}
    for writer in writers:
        if writer.record.leader in family:
            family.add(writer.record.id)
    return (
        [writer for writer in writers if writer.record.id in family],
        [writer for writer in writers if writer.record.id not in family],
    )


def find_copies(rows: Iterable[Row], mark: int, selector: Selector, erased: set[UserId]) -> set[UserId]:
    """Those whose originals are `erased`, or would be if the history still had them."""
    found = set()
    for row in rows:
        if row.samples and (lessons := row.lessons(samples=False)).origins and lessons.ids:
            for id, origin in zip(lessons.ids, lessons.origins, strict=True):
                copy = lessons.user, id or ""
                if origin.mark == mark and (copy in erased or selector.matches_original(copy, origin)):
                    found.add(copy)
    return found
