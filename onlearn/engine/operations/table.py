"""Every operation, and how it takes its turn among a model's requests."""

from collections.abc import Callable
from enum import Enum, auto
from typing import Any, NamedTuple

from onlearn.engine.call import Call, Reply
from onlearn.engine.engine import Engine
from onlearn.engine.operations import (
    copying,
    daemon,
    holding,
    learning,
    managing,
    stats,
    transferring,
    undoing,
)


class Turn(Enum):
    # One at a time, in the order of arrival.
    IN_ORDER = auto()
    # In order, but it may take long, and other connections' predictions go past it.
    LONG = auto()
    # It leaves what the model has learned alone, so it may go past a long one.
    PASSING = auto()


class Operation(NamedTuple):
    run: Callable[[Engine, Any, Call], Reply]
    turn: Turn = Turn.IN_ORDER


OPERATIONS = {
    "ping": Operation(daemon.ping),
    "plugins": Operation(daemon.plugins),
    "models": Operation(daemon.models),
    "stats": Operation(stats.stats, Turn.PASSING),
    "receipts": Operation(daemon.receipts),
    "create": Operation(managing.create),
    "configure": Operation(managing.configure, Turn.LONG),
    "describe": Operation(managing.describe, Turn.PASSING),
    "inspect": Operation(managing.inspect, Turn.LONG),
    "fit": Operation(learning.fit),
    "snapshot": Operation(managing.snapshot, Turn.LONG),
    "drop": Operation(managing.drop),
    "learn": Operation(learning.learn),
    "learn_many": Operation(learning.learn_many),
    "feedback": Operation(learning.feedback),
    "feedback_many": Operation(learning.feedback_many),
    "predict": Operation(holding.predict, Turn.PASSING),
    "predict_many": Operation(holding.predict_many, Turn.PASSING),
    "append": Operation(holding.append, Turn.PASSING),
    "discard": Operation(holding.discard, Turn.PASSING),
    "held": Operation(holding.held, Turn.PASSING),
    "history": Operation(undoing.history, Turn.LONG),
    "forget": Operation(undoing.forget, Turn.LONG),
    "rollback": Operation(undoing.rollback, Turn.LONG),
    "fork": Operation(copying.fork, Turn.LONG),
    "rename": Operation(copying.rename, Turn.LONG),
    "rescue": Operation(copying.rescue),
    "export": Operation(transferring.export, Turn.LONG),
    "import": Operation(transferring.import_),
}
