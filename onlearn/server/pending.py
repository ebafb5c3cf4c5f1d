"""A request between its arrival and its reply."""

from onlearn.server.auth.keyring import Key
from onlearn.server.scheduler.jobs import Ticket
from onlearn.server.transport.back_pressure import ConnectionState
from onlearn.server.transport.router import Envelope


class AdmittedRequest(Ticket, eq=False):
    connection: ConnectionState
    envelope: Envelope
    envelope_size: int
    arrived: float
    # What it counts for in its connection's bytes.
    weight: int
    key: Key | None = None
    outcome: bytes | BaseException | None = None
