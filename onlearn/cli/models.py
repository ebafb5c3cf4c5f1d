"""`onlearn models`."""

from collections.abc import Iterator
from typing import Any

import click

from onlearn.cli.options import connected
from onlearn.cli.output import Output
from onlearn.client.blocking import Client

_HEADS = ["model", "status", "learned", "seq"]


@click.command("models")
@click.option("--prefix", metavar="TEXT", help="Only names that begin with this.")
@connected
def command(client: Client, output: Output, prefix: str | None) -> None:
    """List the models."""
    models = _all_pages(client, prefix)
    output.table(models, _HEADS, ([model[head] for head in _HEADS] for model in models))


def _all_pages(client: Client, prefix: str | None) -> Iterator[dict[str, Any]]:
    after = None
    while True:
        page = client.models(prefix=prefix, after=after)
        yield from page["models"]
        if not page["more"]:
            return
        after = page["models"][-1]["model"]
