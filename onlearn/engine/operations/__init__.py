"""The handlers of the protocol's operations. Importing the modules registers them."""

from onlearn.engine.operations import copy, daemon, held, learn, manage, predict, stats, transfer, undo

__all__ = ["copy", "daemon", "held", "learn", "manage", "predict", "stats", "transfer", "undo"]
