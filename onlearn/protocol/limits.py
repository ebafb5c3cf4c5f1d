"""How large things may be. Each is a setting of the daemon."""

from typing import Annotated

from msgspec import Meta, Struct

MIB = 1 << 20
GIB = 1 << 30
# The most names of columns that a model keeps.
MOST_COLUMNS = 10_000
# How many of a client's latest `once` numbers the daemon remembers.
ONCE_WINDOW = 10_000
# The requests that the Python client and the console have on one connection at a time.
IN_FLIGHT = 128
_Limit = Annotated[int, Meta(ge=1, le=2**60)]
_Bound = Annotated[int, Meta(ge=0, le=2**60)]
_Days = Annotated[float, Meta(ge=0, le=1e6)] | None


class Limits(Struct, frozen=True, forbid_unknown_fields=True):
    """How large things may be. Give a client the same values as the daemon's `[limits]` settings."""

    request_bytes: Annotated[int, Meta(ge=1024, le=GIB)] = 64 * MIB
    request_values: Annotated[int, Meta(ge=64, le=2**40)] = 250_000
    request_depth: Annotated[int, Meta(ge=4, le=128)] = 32
    batch_samples: _Limit = 65_536
    # In the dense features of one batch, which may be far larger than the request.
    batch_numbers: _Limit = 1 << 24
    models: _Limit = 100_000
    labels: _Limit = 20_000
    model_bytes: _Limit = GIB
    vector_numbers: _Limit = 1_000_000
    drawing_points: _Limit = 20_000
    image_pixels: _Limit = 50_000_000
    # In one stored row, which may gather the held samples of many requests.
    stored_values: _Limit = 8_000_000
    import_bytes: _Limit = 4 * GIB

    # A new model's bounds, unless `create` gives others.
    history_samples: _Bound = 1_000_000
    history_bytes: _Bound = GIB
    history_days: _Days = None
    hold_samples: _Bound = 1_000_000
    hold_bytes: _Bound = GIB
    hold_days: _Days = 30.0

    # Requests that wait for their reply, and replies that wait to be read: of one connection, and of all.
    connection_requests: _Limit = 25_000
    connection_bytes: _Limit = 64 * MIB
    queued_requests: _Limit = 100_000
    queued_bytes: _Limit = 192 * MIB
    # Open ones, on the endpoints that need keys and again on the others.
    connections: _Limit = 10_000
