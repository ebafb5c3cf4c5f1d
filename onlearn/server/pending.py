"""A request between its arrival and its reply."""

from collections.abc import Hashable

from msgspec import Struct

from onlearn.engine.operations.table import Operation
from onlearn.engine.runtime.context import RequestContext
from onlearn.protocol.requests import Request
from onlearn.server.auth.keyring import Key
from onlearn.server.transport.back_pressure import ConnectionState
from onlearn.server.transport.router import Envelope


class AdmittedRequest(Struct, eq=False):
    connection: ConnectionState
    envelope: Envelope
    envelope_size: int
    request: Request
    models: tuple[str, ...]
    context: RequestContext
    operation: Operation
    arrived: float
    # What it counts for in its connection's bytes.
    weight: int
    key: Key | None = None
    outcome: bytes | BaseException | None = None
    # Its connection and model, if it is a lesson that others may join.
    gathered: tuple[Hashable, str] | None = None
