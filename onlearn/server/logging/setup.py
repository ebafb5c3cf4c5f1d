"""Logs go to standard error: one JSON object a line, unless a person is watching.

What libraries and plugins say, in exceptions, warnings or prints, may quote a sample. So the log says
where they said it, and never what.
"""

import logging
import os
import sys
import threading
import traceback
import warnings
from contextlib import suppress
from typing import Any, TextIO

import structlog
from structlog.typing import EventDict, Processor

from onlearn.server.logging.rate_limiter import LogRateLimiter

log = structlog.get_logger()

# A supervisor waits for it, whatever the level.
_ALWAYS = ("ready",)


def configure_logs(*, keep_output: bool = False) -> LogRateLimiter:
    """Call the result's `report` now and then, to log how often errors were repeated.

    Supervisors log standard output too, so it is silenced unless the program has a use for it.
    """
    watched = sys.stderr.isatty()
    renderer: Processor = structlog.dev.ConsoleRenderer() if watched else structlog.processors.JSONRenderer()
    stamped: list[Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", utc=True),
    ]
    repeats = LogRateLimiter()
    stream = sys.stderr if watched else _take_standard_error(keep_output)
    logger = _LineWriter(stream)
    structlog.configure(
        processors=[
            _by_level,
            structlog.contextvars.merge_contextvars,
            _traceback,
            repeats,
            *stamped,
            renderer,
        ],
        logger_factory=lambda *_: logger,
        cache_logger_on_first_use=True,
    )
    logging.basicConfig(handlers=[_LibraryHandler()], level=logging.WARNING, force=True)
    warnings.showwarning = _show_warning
    sys.excepthook = lambda _, error, __: log.error("crashed", exc_info=error)
    threading.excepthook = lambda hook: log.error("thread_failed", exc_info=hook.exc_value)
    sys.unraisablehook = lambda hook: log.error("thread_failed", exc_info=hook.exc_value)
    return repeats


class _LineWriter(structlog.WriteLogger):
    """A record of `logging` for each line would be a fifth of the mail gateway's work."""

    def msg(self, message: str) -> None:
        # A full disk, or a reader that has left, must not fail the request that is logged.
        with suppress(OSError):
            super().msg(message)

    debug = info = warning = error = exception = critical = msg


def set_level(level: str) -> None:
    _by_level.lowest = logging.getLevelNamesMapping()[level.upper()]


class _Level:
    lowest = logging.INFO

    def __call__(self, _: Any, method: str, event: EventDict) -> EventDict:
        level = logging.getLevelNamesMapping().get(method.upper(), logging.ERROR)
        if level < self.lowest and event["event"] not in _ALWAYS:
            raise structlog.DropEvent
        return event


_by_level = _Level()


def _traceback(_: Any, __: str, event: EventDict) -> EventDict:
    given = event.pop("exc_info", None)
    error = sys.exception() if given is True else given[1] if isinstance(given, tuple) else given
    chain: list[BaseException] = []
    while isinstance(error, BaseException) and error not in chain:
        chain.append(error)
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    if chain:
        event["exception"] = "\nwhich led to:\n".join(map(_without_message, reversed(chain)))
    return event


def _without_message(error: BaseException) -> str:
    frames = "".join(traceback.format_tb(error.__traceback__))
    system = (
        f": {os.strerror(error.errno)}" if isinstance(error, OSError) and type(error.errno) is int else ""
    )
    return f"Traceback (most recent call last):\n{frames}{type(error).__name__}{system}"


class _LibraryHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        place = f"{record.pathname}:{record.lineno}"
        log.warning("library_warning", kind=record.name, place=place, exc_info=record.exc_info)


def _show_warning(message: Any, category: type, filename: str, lineno: int, *_: Any, **__: Any) -> None:
    log.warning("library_warning", kind=category.__name__, place=f"{filename}:{lineno}")


def _take_standard_error(keep_output: bool) -> TextIO:
    """Keeps it for the log alone. What C libraries and `print` write is only noted."""
    ours = os.fdopen(os.dup(2), "w", encoding="utf-8")
    readable, writable = os.pipe()
    for descriptor in (2,) if keep_output else (1, 2):
        os.dup2(writable, descriptor)
    os.close(writable)

    def drain() -> None:
        while os.read(readable, 1 << 16):
            log.warning("stray_output")

    threading.Thread(target=drain, name="stray-output", daemon=True).start()
    return ours
