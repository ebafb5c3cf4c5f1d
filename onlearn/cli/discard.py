"""`onlearn discard`."""

import click

from onlearn.cli.options import connected
from onlearn.cli.output import Output
from onlearn.cli.values import user_option
from onlearn.client.blocking import Client


@click.command("discard")
@click.argument("model")
@click.argument("id")
@user_option
@connected
def command(client: Client, output: Output, model: str, id: str, user: str | None) -> None:
    """Let go of a held sample."""
    output.result(client.discard(model, id, user=user), f"Discarded {id}.")
