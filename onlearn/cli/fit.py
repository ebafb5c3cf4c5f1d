"""`onlearn fit`."""

import click

from onlearn.cli.options import connected
from onlearn.cli.output import Output
from onlearn.client.blocking import Client


@click.command("fit")
@click.argument("model")
@connected
def command(client: Client, output: Output, model: str) -> None:
    """Make a batch learner train now on all that it keeps."""
    reply = client.fit(model)
    output.result(reply, f"{model} is up to date at seq {reply['seq']}.")
