"""`onlearn ping`."""

import click

from onlearn.cli.options import watching
from onlearn.cli.output import Output
from onlearn.client.blocking import Client


@click.command("ping")
@watching
def command(client: Client, output: Output) -> None:
    """Check that the daemon answers."""
    reply = client.ping()
    output.result(reply, f"onlearn {reply['version']}, protocol {reply['protocol']}, at {client.endpoint}")
