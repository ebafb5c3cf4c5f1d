"""Every operation, and how it takes its turn among a model's requests."""

from collections.abc import Callable
from enum import Enum, auto
from typing import Any, NamedTuple

from onlearn.engine.operations import (
    copy,
    daemon,
    held,
    learn,
    manage,
    predict,
    stats,
    transfer,
    undo,
)
from onlearn.engine.runtime.context import Reply, RequestContext
from onlearn.engine.runtime.engine import Engine


class Ordering(Enum):
    # One at a time, in the order of arrival.
    IN_ORDER = auto()
    # In order, but it may take long, and other connections' predictions go past it.
    LONG = auto()
    # It leaves what the model has learned alone, so it may go past a long one.
    PASSING = auto()


class Operation(NamedTuple):
    run: Callable[[Engine, Any, RequestContext], Reply]
    turn: Ordering = Ordering.IN_ORDER


OPERATIONS = {
    "ping": Operation(daemon.ping),
    "plugins": Operation(daemon.plugins),
    "models": Operation(daemon.models),
    "stats": Operation(stats.stats, Ordering.PASSING),
    "receipts": Operation(daemon.receipts),
    "create": Operation(manage.create),
    "configure": Operation(manage.configure, Ordering.LONG),
    "describe": Operation(manage.describe, Ordering.PASSING),
    "inspect": Operation(manage.inspect, Ordering.LONG),
    "fit": Operation(learn.fit),
    "snapshot": Operation(manage.snapshot, Ordering.LONG),
    "drop": Operation(manage.drop),
    "learn": Operation(learn.learn),
    "learn_many": Operation(learn.learn_many),
    "feedback": Operation(learn.feedback),
    "feedback_many": Operation(learn.feedback_many),
    "predict": Operation(predict.predict, Ordering.PASSING),
    "predict_many": Operation(predict.predict_many, Ordering.PASSING),
    "append": Operation(held.append, Ordering.PASSING),
    "discard": Operation(held.discard, Ordering.PASSING),
    "held": Operation(held.held, Ordering.PASSING),
    "history": Operation(undo.history, Ordering.LONG),
    "forget": Operation(undo.forget, Ordering.LONG),
    "rollback": Operation(undo.rollback, Ordering.LONG),
    "fork": Operation(copy.fork, Ordering.LONG),
    "rename": Operation(copy.rename, Ordering.LONG),
    "rescue": Operation(copy.rescue),
    "export": Operation(transfer.export, Ordering.LONG),
    "import": Operation(transfer.import_),
}
