"""`onlearn inspect`."""

import click

from onlearn.cli.options import connected
from onlearn.cli.output import Output, plain, to_json
from onlearn.client.blocking import Client


@click.command("inspect")
@click.argument("model")
@connected
def command(client: Client, output: Output, model: str) -> None:
    """Show what a model has learned: its tree, rules, weights or words."""
    reply = client.inspect(model)
    if output.as_json:
        print(to_json(reply))
    else:
        print(*map(plain, reply["text"].split("\n")), sep="\n")
