"""`onlearn history`."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import click

from onlearn.cli.options import connected
from onlearn.cli.output import Output, note
from onlearn.cli.samples import preview, unpacked
from onlearn.cli.selection import given_selection, selection_options
from onlearn.cli.target import Target
from onlearn.cli.values import iso_time
from onlearn.client.blocking import Client

_PAGE = 1000
_HEADS = ["seq", "time", "id", "user", "y", "predicted", "x"]


@click.command("history")
@click.argument("model")
@selection_options
@click.option(
    "--limit",
    type=click.IntRange(min=1),
    metavar="N",
    help="At most so many.  [default: 1000; all with --json]",
)
@connected
def command(client: Client, output: Output, model: str, limit: int | None, **options: Any) -> None:
    """List the samples that a model has learned, oldest first."""
    # A table is laid out in memory, while JSON streams.
    most = limit or (None if output.as_json else _PAGE)
    samples = _all_pages(
        client, model, given_selection(Target(client, model), options), min(most or _PAGE, _PAGE)
    )
    shown = islice(samples, most)
    output.table(shown, _HEADS, map(_row, shown))
    if limit is None and (following := next(samples, None)):
        note(f"There are more: go on with --after {following['seq'] - 1}, or raise --limit.")


def _all_pages(client: Client, model: str, selection: dict[str, Any], size: int) -> Iterator[dict[str, Any]]:
    while True:
        page = client.history(model, limit=size, **selection)
        yield from map(unpacked, page["samples"])
        if not page["more"]:
            return
        selection["after"] = page["samples"][-1]["seq"]


def _row(sample: dict[str, Any]) -> list[Any]:
    shown = {**sample, "time": iso_time(sample["time"]), "x": preview(sample["x"])}
    return [shown[head] for head in _HEADS]
