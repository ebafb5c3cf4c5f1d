"""One exception per error code, raised in the daemon and again in the client."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any, ClassVar


class OnlearnError(Exception):
    """The base of all the errors. `code` is for programs, and `message` for people.

    `details` holds the error's other fields, such as a bad sample's `index`.
    """

    code: ClassVar[str] = "error"

    def __init__(self, message: str, **details: Any) -> None:
        super().__init__(message)
        self.message = message
        self.details = details

    def to_wire(self) -> dict[str, Any]:
        """The map that a reply has as its `error`."""
        return {"code": self.code, "message": self.message, **self.details}


class Invalid(OnlearnError):
    """The request, a sample or a setting is malformed."""

    code = "invalid"


class UnknownOp(OnlearnError):
    """The daemon has no such operation."""

    code = "unknown_op"


class UnknownModel(OnlearnError):
    """No model has that name."""

    code = "unknown_model"


class UnknownPlugin(OnlearnError):
    """No installed extractor or learner has that name."""

    code = "unknown_plugin"


class UnknownId(OnlearnError):
    """No sample is held or in the history under that id."""

    code = "unknown_id"


class Conflict(OnlearnError):
    """The request contradicts what exists."""

    code = "conflict"


class Unsupported(OnlearnError):
    """This model cannot do that."""

    code = "unsupported"


class TooLarge(OnlearnError):
    """The request is past a limit."""

    code = "too_large"


class Busy(OnlearnError):
    """The daemon is overloaded or stopping; try again."""

    code = "busy"


class Forbidden(OnlearnError):
    """The client's key does not allow this."""

    code = "forbidden"


class Paused(OnlearnError):
    """An operator has paused this model's learning."""

    code = "paused"


class StorageFailed(OnlearnError):
    """The disk failed or is full. The change is whole or absent: send it again with the same `once`."""

    code = "storage"


class Unavailable(OnlearnError):
    """The model's files are damaged, or its plugin is missing or too old."""

    code = "unavailable"


class PluginFailed(OnlearnError):
    """A plugin has a bug; the daemon's log has the traceback."""

    code = "plugin_failed"


class Internal(OnlearnError):
    """The daemon has a bug; its log has the traceback."""

    code = "internal"


_BY_CODE = {kind.code: kind for kind in OnlearnError.__subclasses__()}


class Unreachable(OnlearnError):
    """No answer came, so only a client raises it. A change that was already sent is whole or absent."""

    code = "unreachable"


def error_from_wire(error: Mapping[str, Any]) -> OnlearnError:
    details = {field: value for field, value in error.items() if field not in ("code", "message")}
    return _BY_CODE.get(error["code"], OnlearnError)(error["message"], **details)


def suggest(name: str, known: Iterable[str]) -> str:
    """The cure for a misspelt name: the nearest known one, or else all of them."""
    names = sorted(known)
    if nearest := get_close_matches(name[:64], names, n=1):
        return f"did you mean {nearest[0]!r}?"
    return f"choose from {', '.join(names)}" if names else "there are none"
