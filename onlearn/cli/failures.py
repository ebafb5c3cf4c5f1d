"""Turns an error into one line on standard error and an exit status."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from onlearn._refusal import Refused
from onlearn._text import in_words, plain
from onlearn.protocol.errors import Busy, OnlearnError, Unreachable


class Failure(click.ClickException):
    """Ends the command with `message` and status 1."""

    def __init__(self, message: str) -> None:
        super().__init__(plain(message))


class _TryLater(Failure):
    # EX_TEMPFAIL, which makes mail servers and other callers try again.
    exit_code = 75


@contextmanager
def reported() -> Iterator[None]:
    """Wraps every command, so none needs to catch a refusal or a file error itself."""
    try:
        yield
    except OnlearnError as error:
        raise (_TryLater if isinstance(error, Unreachable | Busy) else Failure)(error.message) from error
    except Refused as refusal:
        raise Failure(str(refusal)) from None
    except BrokenPipeError:
        # click ends quietly when the reader of our output has left.
        raise
    except OSError as error:
        raise Failure(in_words(error)) from error


@contextmanager
def unwinding_on_sigterm() -> Iterator[None]:
    """Being terminated must not leave a private daemon and its copy of the samples behind."""
    before = signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
