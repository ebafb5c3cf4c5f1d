"""`onlearn fork`."""

from typing import Any

import click

from onlearn.cli.options import connected
from onlearn.cli.output import Output, counted, note
from onlearn.cli.values import plugin_option
from onlearn.client.blocking import Client


@click.command("fork")
@click.argument("model")
@click.argument("to", metavar="NEW_NAME")
@plugin_option("extractor", "Train on the model's history with this extractor.")
@plugin_option("learner", "Train this learner on the model's history.")
@click.option("--follow", is_flag=True, help="Also learn whatever the original learns from now on.")
@connected
def command(
    client: Client, output: Output, model: str, to: str, extractor: Any, learner: Any, follow: bool
) -> None:
    """Copy a model, or train a challenger on its history."""
    reply = client.fork(model, to, extractor=extractor, learner=learner, follow=follow)
    learned = f" It has learned {counted(reply['learned'], 'sample')}." if "learned" in reply else ""
    output.result(reply, f"Forked {model} to {to}{', which follows it' if follow else ''}.{learned}")
    if reply.get("skipped"):
        note(f"It passed over {counted(reply['skipped'], 'sample')} that its plugins cannot take.")
