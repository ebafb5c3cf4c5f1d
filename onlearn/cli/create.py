"""`onlearn create`."""

from typing import Any

import click

from onlearn.cli.model_options import given_options, model_options
from onlearn.cli.options import connected
from onlearn.cli.output import Output
from onlearn.cli.values import plugin_option
from onlearn.client.blocking import Client


@click.command("create")
@click.argument("model")
@plugin_option("extractor", "What turns a sample into features.", required=True)
@plugin_option("learner", "What learns from them.  [default: the extractor's choice]")
@click.option("--task", type=click.Choice(["classify", "regress"]), help="[default: classify]")
@click.option("--seed", type=click.IntRange(min=0), metavar="N", help="The seed of the model's randomness.")
@model_options
@connected
def command(
    client: Client,
    output: Output,
    model: str,
    extractor: Any,
    learner: Any,
    task: Any,
    seed: int | None,
    **options: Any,
) -> None:
    """Make a model, unless one like it exists.

    A plugin is a name, or JSON with its settings: '{"name": "backprop", "hidden": [32]}'.
    """
    reply = client.create(model, extractor, learner, task=task, seed=seed, **given_options(options))
    output.result(reply, f"Created {model}." if reply.get("created", True) else f"{model} exists already.")
