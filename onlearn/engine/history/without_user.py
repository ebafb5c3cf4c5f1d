"""Makes a model without one user's lessons, and spares a slow learner that keeps users apart the replay."""

import numpy as np

from onlearn.engine.model.model import Model
from onlearn.engine.runtime.engine import Engine
from onlearn.engine.runtime.handle import WriteAccess
from onlearn.engine.runtime.replay import rebuild
from onlearn.store.records import ModelRecord


def without_user(engine: Engine, writer: WriteAccess, without: ModelRecord, user: str) -> Model:
    """`without` is the model's record with those lessons erased.

    The others' lessons would be learned just as they were, so only the ids and metrics are made again, from
    the predictions that the rows hold.
    """
    current = writer.committed_model()
    if not (current.task.is_slow and current.keeps_users_apart):
        return rebuild(engine.store, engine.registry, without)
    start = max([without.base, *(file.seq for file in without.snapshots)])
    model = rebuild(engine.store, engine.registry, without, start)
    with model.learner_from(current):
        for row in engine.store.reader.rows(without, start):
            if row.samples:
                lessons = row.lessons()
                lessons.served = np.zeros(len(lessons))
                features = model.reader.features(lessons.xs, teaching=True, stored=True)
                model.apply(lessons, features, row.after + 1 + lessons.all_places())
    model.forget_user(user)
    model.seq = without.seq
    return model
