"""Holds real replies to the types that their operations declare."""

import msgspec

from onlearn.protocol.operations import REQUESTS
from onlearn.protocol.operations.samples import Prediction


def check_reply(op, reply):
    if reply != {"duplicate": True}:
        kind = REQUESTS[op].reply
        # Converting drops the keys that a type does not declare.
        typed = msgspec.convert(reply, kind, builtin_types=(bytes,))
        undeclared = set(_paths(reply)) - set(_paths(typed))
        # A learner may add fields to a prediction.
        assert not undeclared or Prediction.__annotations__.keys() <= kind.__annotations__.keys(), undeclared


def _paths(value, path=""):
    if isinstance(value, dict):
        for name, each in value.items():
            yield f"{path}.{name}"
            yield from _paths(each, f"{path}.{name}")
    elif isinstance(value, list | tuple) and value:
        yield from _paths(value[-1], path)
