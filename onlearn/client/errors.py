"""The errors that arise in the client itself. The daemon's are in `onlearn.wire.errors`."""

from onlearn.wire.errors import OnlearnError


class Unreachable(OnlearnError):
    """No answer came. A change that was already sent is either whole or absent."""

    code = "unreachable"
