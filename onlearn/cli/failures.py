"""Turns an error into one line on standard error and an exit status."""

from collections.abc import Iterator
from contextlib import contextmanager

import click

from onlearn.cli.output import plain
from onlearn.client.errors import Unreachable
from onlearn.wire.errors import Busy, OnlearnError

FAILED = 1
# EX_TEMPFAIL, which makes mail servers and other callers try again later.
TRY_LATER = 75


class Failure(click.ClickException):
    """Ends the command with `message`."""

    def __init__(self, message: str, status: int = FAILED) -> None:
        super().__init__(plain(message))
        self.exit_code = status


def exit_status(error: Exception) -> int:
    return TRY_LATER if isinstance(error, Unreachable | Busy) else FAILED


@contextmanager
def reported() -> Iterator[None]:
    """Wraps every command, so none needs to catch a refusal or a file error itself."""
    try:
        yield
    except OnlearnError as error:
        raise Failure(error.message, exit_status(error)) from error
    except BrokenPipeError:
        # click ends quietly when the reader of our output has left.
        raise
    except OSError as error:
        raise Failure(f"{error.filename}: {error.strerror}" if error.filename else str(error)) from error
