"""`onlearn snapshot`."""

import click

from onlearn.cli.options import connected
from onlearn.cli.output import Output
from onlearn.client.blocking import Client


@click.command("snapshot")
@click.argument("model")
@connected
def command(client: Client, output: Output, model: str) -> None:
    """Write a model's snapshot now, so that it loads with no replay."""
    reply = client.snapshot(model)
    output.result(reply, f"Wrote a snapshot of {model} at seq {reply['seq']}.")
