"""`onlearn held`."""

from typing import Any

import click

from onlearn.cli.options import connected
from onlearn.cli.output import Output
from onlearn.cli.samples import preview, unpacked
from onlearn.client.blocking import Client


@click.command("held")
@click.argument("model")
@click.option(
    "--limit",
    type=click.IntRange(min=1),
    default=100,
    metavar="N",
    show_default=True,
    help="At most so many.",
)
@click.option("--user", metavar="USER", help="Only this user's samples.")
@connected
def command(client: Client, output: Output, model: str, limit: int, user: str | None) -> None:
    """List the samples that wait for a label, least certain first."""
    samples = [unpacked(sample) for sample in client.held(model, limit=limit, user=user)["samples"]]
    output.table(samples, ["id", "user", "predicted", "probability", "x"], map(_row, samples))


def _row(sample: dict[str, Any]) -> list[Any]:
    probability = f"{sample['scores'][0][1]:.3f}" if sample.get("scores") else None
    predicted = sample.get("value", sample.get("label"))
    return [sample["id"], sample["user"], predicted, probability, preview(sample["x"])]
