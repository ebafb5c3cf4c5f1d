"""Brings the disk up to date with a model."""

from onlearn.engine.history.follow import catch_up
from onlearn.engine.runtime.engine import Engine
from onlearn.engine.runtime.handle import WriteAccess
from onlearn.store.cleaning import needs_tidying, tidy


def flush(engine: Engine, writer: WriteAccess) -> None:
    """Afterwards the record and the journal are the whole truth about the model."""
    with writer.in_service():
        catch_up(engine, writer)
        if not engine.store.committer.failing:
            writer.save_held()
        writer.await_commits()


def finish_cleaning(engine: Engine, writer: WriteAccess) -> None:
    with writer.in_service():
        if needs_tidying(writer.record):
            tidy(engine.store, writer.record.id)
