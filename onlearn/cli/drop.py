"""`onlearn drop`."""

import click

from onlearn.cli.confirmation import confirm, yes_option
from onlearn.cli.options import connected
from onlearn.cli.output import Output, counted
from onlearn.client.blocking import Client


@click.command("drop")
@click.argument("model")
@yes_option
@connected
def command(client: Client, output: Output, model: str, yes: bool) -> None:
    """Remove a model for good."""
    if not yes:
        # Unlike `describe`, the list needs no loading, so it also counts a damaged model.
        listed = [
            entry for entry in client.models(prefix=model, limit=1)["models"] if entry["model"] == model
        ]
        learned = (listed[0] if listed else client.describe(model))["learned"]
        confirm(f"This removes {model}, which has learned {counted(learned, 'sample')}.")
    output.result(client.drop(model), f"Dropped {model}.")
