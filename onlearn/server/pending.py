"""A request between its arrival and its reply."""

from collections.abc import Hashable

from msgspec import Struct

from onlearn.engine.call import Call
from onlearn.engine.operations.table import Operation
from onlearn.server.connections import Connection
from onlearn.server.keyring import Key
from onlearn.server.port import Envelope
from onlearn.wire.requests import Request


class Pending(Struct, eq=False):
    connection: Connection
    envelope: Envelope
    envelope_size: int
    request: Request
    models: tuple[str, ...]
    call: Call
    operation: Operation
    arrived: float
    # What it counts for in its connection's bytes.
    weight: int
    key: Key | None = None
    outcome: bytes | BaseException | None = None
    # Its connection and model, if it is a lesson that others may join.
    gathered: tuple[Hashable, str] | None = None
