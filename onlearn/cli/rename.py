"""`onlearn rename`."""

import click

from onlearn.cli.options import connected
from onlearn.cli.output import Output
from onlearn.client.blocking import Client


@click.command("rename")
@click.argument("model")
@click.argument("to", metavar="NEW_NAME")
@click.option(
    "--swap", is_flag=True, help="Exchange the names of two models, as when promoting a challenger."
)
@connected
def command(client: Client, output: Output, model: str, to: str, swap: bool) -> None:
    """Rename a model, or swap the names of two."""
    reply = client.rename(model, to, swap=swap)
    output.result(reply, f"Swapped {model} and {to}." if swap else f"Renamed {model} to {to}.")
