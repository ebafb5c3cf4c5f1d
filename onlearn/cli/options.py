"""The options that every client command takes."""

import functools
from collections.abc import Callable
from typing import Any

import click

from onlearn.cli.output import Output
from onlearn.client.blocking import Client
from onlearn.wire.errors import Invalid

connect_option = click.option(
    "--connect",
    metavar="ENDPOINT",
    envvar="ONLEARN_ENDPOINT",
    show_envvar=True,
    help="Where the daemon listens, if not on this user's own socket.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value a line.")
_wait_option = click.option(
    "--wait",
    metavar="SECONDS",
    type=click.FloatRange(min=0, min_open=True),
    default=3.0,
    show_default=True,
    help="How long to wait for a daemon that is absent or busy.",
)


def connected(function: Callable[..., None]) -> Callable[..., None]:
    """Adds `--connect`, `--wait` and `--json`, and passes a `Client` and an `Output` as the first arguments.

    It goes directly above the function, below the command's own options.
    """

    @connect_option
    @_wait_option
    @json_option
    @functools.wraps(function)
    def run(connect: str | None, wait: float, as_json: bool, **arguments: Any) -> None:
        try:
            client = Client(connect, wait=wait)
        except Invalid as error:
            raise click.BadParameter(error.message, param_hint="--connect") from error
        with client:
            function(client, Output(as_json), **arguments)

    return run
