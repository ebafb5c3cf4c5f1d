"""`onlearn import`."""

from typing import IO

import click

from onlearn.cli.options import connected
from onlearn.cli.output import Output, counted
from onlearn.client.blocking import Client


@click.command("import")
@click.argument("model")
@click.argument("file", type=click.File("rb"))
@connected
def command(client: Client, output: Output, model: str, file: IO[bytes]) -> None:
    """Make a new model from an exported file.

    - is standard input.
    """
    reply = client.import_model(model, file)
    learned = f", which has learned {counted(reply['learned'], 'sample')}" if "learned" in reply else ""
    output.result(reply, f"Imported {model}{learned}.")
