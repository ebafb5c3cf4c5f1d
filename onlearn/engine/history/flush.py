"""Brings the disk up to date with a model."""

from onlearn.engine.history.follow import catch_up
from onlearn.engine.runtime.engine import Engine
from onlearn.engine.runtime.handle import ModelHandle
from onlearn.store.cleaning import needs_tidying, tidy


def flush(engine: Engine, handle: ModelHandle) -> None:
    """Afterwards the record and the journal are the whole truth about the model. Needs `handle.writer`."""
    with engine.watching(handle):
        catch_up(engine, handle)
        with handle.lock:
            if handle.pool is not None and handle.pool.changed and not engine.store.committer.failing:
                handle.submit()
        handle.await_commits()


def finish_cleaning(engine: Engine, handle: ModelHandle) -> None:
    """Needs `handle.writer`."""
    with engine.watching(handle):
        if needs_tidying(handle.record):
            tidy(engine.store, handle.id)
