"""How long the held samples with a default label have waited.

A lesson that nobody sent must not come early. So their days are counted on a stopwatch per pool, which runs
only while a daemon does, and which the wall clock cannot move.
"""

from functools import partial

from onlearn.engine.clock import DAY, Clock
from onlearn.engine.runtime.engine import Engine
from onlearn.store.records import ModelRecord
from onlearn.store.transaction import Transaction

# A restart loses at most this much of the wait.
_SAVE_SECONDS = 300.0


def has_defaults_to_teach(record: ModelRecord) -> bool:
    return record.held.first_wait is not None and not record.options.paused


def defaults_due(record: ModelRecord, clock: Clock) -> bool:
    held, days = record.held, record.options.hold.days
    if held.first_wait is None or days is None or record.options.paused:
        return False
    return clock.stopwatch(held.pool, held.stopwatch) - held.first_wait >= days * DAY


def stopwatch_is_stale(record: ModelRecord, clock: Clock) -> bool:
    held = record.held
    return (
        held.first_wait is not None
        and clock.stopwatch(held.pool, held.stopwatch) - held.stopwatch > _SAVE_SECONDS
    )


def save_stopwatch(engine: Engine, record: ModelRecord) -> None:
    reading = engine.clock.stopwatch(record.held.pool, record.held.stopwatch)
    engine.store.commit(partial(Transaction.advance_stopwatch, model=record.id, reading=reading))
