"""Every exception that a client raises: one per error code, and one for a daemon that does not answer."""

from onlearn.protocol.errors import (
    Busy,
    Conflict,
    Forbidden,
    Internal,
    Invalid,
    OnlearnError,
    Paused,
    PluginFailed,
    StorageFailed,
    TooLarge,
    Unavailable,
    UnknownId,
    UnknownModel,
    UnknownOp,
    UnknownPlugin,
    Unsupported,
)

__all__ = [
    "Busy",
    "Conflict",
    "Forbidden",
    "Internal",
    "Invalid",
    "OnlearnError",
    "Paused",
    "PluginFailed",
    "StorageFailed",
    "TooLarge",
    "Unavailable",
    "UnknownId",
    "UnknownModel",
    "UnknownOp",
    "UnknownPlugin",
    "Unreachable",
    "Unsupported",
]


class Unreachable(OnlearnError):
    """No answer came. A change that was already sent is either whole or absent."""

    code = "unreachable"
