"""The options that every client command takes."""

import functools
from collections.abc import Callable
from typing import Any

import click

from onlearn.cli.output import Output
from onlearn.client.settings import CLUSTER_WAIT, WAIT
from onlearn.client.sync import Client
from onlearn.protocol.errors import Invalid

connect_option = click.option(
    "--connect",
    metavar="ENDPOINT",
    envvar="ONLEARN_ENDPOINT",
    show_envvar=True,
    help="Where the daemon listens, if not on this user's own socket.",
)
key_option = click.option(
    "--key",
    "key_file",
    metavar="FILE",
    envvar="ONLEARN_KEY",
    show_envvar=True,
    help="This client's key, for a daemon that listens on TCP with --keys.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value a line.")
_wait_option = functools.partial(
    click.option,
    "--wait",
    metavar="SECONDS",
    type=click.FloatRange(min=0, min_open=True),
    help="How long to wait for a daemon that is absent or busy.",
)
# A monitor should report an absent daemon, and a gateway's callers try again by themselves.
wait_option = _wait_option(default=3.0, show_default=True)
_patient_option = _wait_option(show_default=f"{WAIT:g}, or {CLUSTER_WAIT:g} for a cluster")

_Command = Callable[..., None]


def open_client(connect: str | None, key_file: str | None, wait: float | None) -> Client:
    try:
        return Client(connect, key=key_file, wait=wait)
    except Invalid as error:
        raise click.UsageError(error.message) from error


def connected(function: _Command) -> _Command:
    """Adds `--connect`, `--key`, `--wait` and `--json`, and passes first a `Client` and an `Output`.

    It goes directly above the function, below the command's own options.
    """
    return _with_client(function, _patient_option)


def watching(function: _Command) -> _Command:
    """As `connected`, for a command that is not to wait out a shard's move."""
    return _with_client(function, wait_option)


def _with_client(function: _Command, with_wait: Callable[[_Command], _Command]) -> _Command:
    @connect_option
    @key_option
    @with_wait
    @json_option
    @functools.wraps(function)
    def run(
        connect: str | None, key_file: str | None, wait: float | None, as_json: bool, **arguments: Any
    ) -> None:
        with open_client(connect, key_file, wait) as client:
            function(client, Output(as_json), **arguments)

    return run
