"""Turns what a plugin raises into the protocol's errors."""

from types import TracebackType

import structlog
from msgspec import Struct

from onlearn.protocol.errors import Invalid, OnlearnError, PluginFailed, TooLarge, Unavailable
from onlearn.sdk import BadState, ModelTooLarge, Rejected, SampleTooLarge, Unsuitable
from onlearn.sdk.plugin import Plugin

log = structlog.get_logger()


class OutOfMemory(TooLarge):
    """Unlike other refusals, it may have left the model half changed."""


class plugin_code(Struct, gc=False):
    """Wraps calls into a plugin. `first` is the place in the request of the first sample passed."""

    plugin: type[Plugin]
    first: int = 0

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> None:
        if error is None or isinstance(error, OnlearnError | KeyboardInterrupt):
            return
        name = self.plugin.name
        if isinstance(error, Rejected):
            kind = TooLarge if isinstance(error, SampleTooLarge) else Invalid
            raise kind(
                f"{name} cannot take the sample: {error}", index=self.first + int(error.index)
            ) from None
        if isinstance(error, Unsuitable):
            kind = TooLarge if isinstance(error, ModelTooLarge) else Invalid
            raise kind(str(error) if str(error).startswith(name) else f"{name}: {error}") from None
        if isinstance(error, BadState):
            raise Unavailable(f"its saved state does not fit {name}: {error}") from None
        if isinstance(error, MemoryError):
            log.error("out_of_memory", plugin=name)
            raise OutOfMemory(f"the daemon ran out of memory in {name}; send less, or give it more") from None
        log.error("plugin_failed", plugin=name, exc_info=error)
        raise PluginFailed(
            f"the plugin {name!r} raised {type(error).__name__}; nothing changed. The log has the traceback"
        ) from None
