"""`onlearn configure`."""

from typing import Any

import click

from onlearn.cli.model_options import given_options, model_options
from onlearn.cli.options import connected
from onlearn.cli.output import Output
from onlearn.client.blocking import Client


@click.command("configure")
@click.argument("model")
@model_options
@connected
def command(client: Client, output: Output, model: str, **options: Any) -> None:
    """Change a model's options."""
    if not (changes := given_options(options)):
        raise click.UsageError("give an option to change; `onlearn describe` shows them as they are")
    output.result(client.configure(model, **changes), f"Configured {model}.")
