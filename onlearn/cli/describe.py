"""`onlearn describe`."""

from typing import Any

import click

from onlearn.cli.options import connected
from onlearn.cli.output import Output, print_table, to_json
from onlearn.client.blocking import Client


@click.command("describe")
@click.argument("model")
@connected
def command(client: Client, output: Output, model: str) -> None:
    """Show a model's plugins, options, labels and metrics."""
    reply = client.describe(model)
    if output.as_json:
        print(to_json(reply))
        return
    labels, metrics = reply.pop("labels"), reply.pop("metrics")
    figures = {name: _rounded(value) for name, value in metrics.items() if not isinstance(value, list | dict)}
    print_table(["model", reply.pop("model", model)], {**reply, **figures}.items())
    if labels:
        print()
        print_table(["label", "count"], labels)


def _rounded(value: Any) -> Any:
    return f"{value:.4g}" if isinstance(value, float) else value
