"""`onlearn export`."""

import sys

import click

from onlearn.cli.options import connected
from onlearn.cli.output import Output, counted
from onlearn.client.blocking import Client


@click.command("export")
@click.argument("model")
@click.argument("file", type=click.Path(dir_okay=False, readable=False, allow_dash=True))
@connected
def command(client: Client, output: Output, model: str, file: str) -> None:
    """Write a model to one file.

    The file holds the model's samples too, so only you can read it. - is standard output.
    """
    if file != "-":
        reply = client.export_model(model, file)
        output.result(reply, f"Exported {model} to {file} ({counted(reply['size'], 'byte')}).")
    elif sys.stdout.isatty():
        raise click.UsageError("an export is binary; name a file, or redirect standard output")
    else:
        client.export_model(model, sys.stdout.buffer)
        sys.stdout.flush()
