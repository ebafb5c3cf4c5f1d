"""The options that pick samples from a model's history."""

from typing import Any

import click

from onlearn.cli.values import SEQ, together, unix_time
from onlearn.client.sync import Client
from onlearn.io.labels import parse_label
from onlearn.io.schema import Schema

selection_options = together(
    click.option(
        "--id", "ids", metavar="ID", multiple=True, help="The sample with this id; may be repeated."
    ),
    click.option("--user", metavar="USER", help="This user's samples."),
    click.option("--label", metavar="LABEL", help="Samples with this label."),
    click.option("--sent-by", "key", metavar="NAME", help="Samples sent with the key of this name."),
    click.option("--after", type=SEQ, metavar="SEQ", help="Samples after this seq."),
    click.option("--until", type=SEQ, metavar="SEQ", help="Samples up to and including this seq."),
    click.option("--since", type=unix_time, metavar="TIME", help="Samples from this ISO 8601 time on."),
    click.option("--before", type=unix_time, metavar="TIME", help="Samples before this ISO 8601 time."),
)


def given_selection(client: Client, model: str, options: dict[str, Any]) -> dict[str, Any]:
    selection = {name: value for name, value in options.items() if value not in (None, ())}
    if "label" in selection:
        selection["label"] = parse_label(selection["label"], Schema.of(client.describe(model)).label_type)
    return selection
