"""Turns an error into one line on standard error and an exit status."""

from collections.abc import Iterator
from contextlib import contextmanager

import click

from onlearn.cli.output import plain
from onlearn.client.errors import Unreachable
from onlearn.protocol.errors import Busy, OnlearnError


class Failure(click.ClickException):
    """Ends the command with `message` and status 1."""

    def __init__(self, message: str) -> None:
        super().__init__(plain(message))


class _TryLater(Failure):
    # EX_TEMPFAIL, which makes mail servers and other callers try again.
    exit_code = 75


def failure(cause: Exception, message: str) -> Failure:
    return _TryLater(message) if isinstance(cause, Unreachable | Busy) else Failure(message)


def in_words(error: OSError) -> str:
    return f"{error.filename}: {error.strerror}" if error.filename else str(error)


@contextmanager
def reported() -> Iterator[None]:
    """Wraps every command, so none needs to catch a refusal or a file error itself."""
    try:
        yield
    except OnlearnError as error:
        raise failure(error, error.message) from error
    except BrokenPipeError:
        # click ends quietly when the reader of our output has left.
        raise
    except OSError as error:
        raise Failure(in_words(error)) from error
