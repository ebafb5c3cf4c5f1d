"""`onlearn append`."""

from typing import Any

import click

from onlearn.cli.options import connected
from onlearn.cli.output import Output, to_json
from onlearn.cli.samples import prediction_line
from onlearn.cli.values import json_value, user_option
from onlearn.client.blocking import Client


@click.command("append")
@click.argument("model")
@click.argument("id")
@click.argument("x", type=json_value, required=False)
@click.option("--at", type=click.IntRange(min=0), metavar="N", help="First keep only the first N pieces.")
@user_option
@connected
def command(
    client: Client, output: Output, model: str, id: str, x: Any, at: int | None, user: str | None
) -> None:
    """Add a piece to a held sample, and predict.

    X is JSON: a list or quoted text. --at without X is undo.
    """
    reply = client.append(model, id, x, at=at, user=user)
    print(to_json(reply) if output.as_json else prediction_line(reply))
