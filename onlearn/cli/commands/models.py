"""The commands that manage models."""

from collections.abc import Iterator
from typing import Any, get_args

import click

from onlearn._text import counted, plain, to_json
from onlearn.cli.confirmation import as_shown, confirm, yes_option
from onlearn.cli.options import connected
from onlearn.cli.output import Output, note, print_table
from onlearn.cli.values import false_alarms_option, json_value, plugin_option, together
from onlearn.client.sync import Client
from onlearn.protocol.requests import TaskName, WatchMode

_HEADS = ["model", "status", "learned", "seq"]


model_options = together(
    click.option("--pause/--resume", "paused", default=None, help="Refuse lessons, or take them again."),
    click.option("--losses", metavar="JSON", help="A list of [action, label, cost]; null clears it."),
    click.option("--history", metavar="JSON", help='How much history to keep: {"samples", "bytes", "days"}.'),
    click.option("--hold", metavar="JSON", help="How many held samples to keep, in the same form."),
    click.option(
        "--watch",
        type=click.Choice(get_args(WatchMode)),
        help="What raises the drift alarm: corrections, for a model that is taught only its mistakes.",
    ),
    false_alarms_option,
)


def given_options(options: dict[str, Any]) -> dict[str, Any]:
    """The request's fields. JSON is read here so that null differs from an option left out."""
    given = {name: value for name, value in options.items() if value is not None}
    return {
        name: json_value(value) if name in ("losses", "history", "hold") else value
        for name, value in given.items()
    }


@click.command("create")
@click.argument("model")
@plugin_option("extractor", "What turns a sample into features.", required=True)
@plugin_option("learner", "What learns from them.  [default: the extractor's choice]")
@click.option("--task", type=click.Choice(get_args(TaskName)), help="[default: classify]")
@click.option("--seed", type=click.IntRange(min=0), metavar="N", help="The seed of the model's randomness.")
@model_options
@connected
def create_command(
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


@click.command("models")
@click.option("--prefix", metavar="TEXT", help="Only names that begin with this.")
@connected
def models_command(client: Client, output: Output, prefix: str | None) -> None:
    """List the models."""
    models = all_models(client, prefix=prefix)
    output.table(models, _HEADS, ([model[head] for head in _HEADS] for model in models))


def all_models(client: Client, **asking: Any) -> Iterator[dict[str, Any]]:
    after = None
    while True:
        page = client.models(after=after, **asking)
        yield from page["models"]
        if not page["more"]:
            return
        after = page["models"][-1]["model"]


@click.command("describe")
@click.argument("model")
@connected
def describe_command(client: Client, output: Output, model: str) -> None:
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


@click.command("inspect")
@click.argument("model")
@connected
def inspect_command(client: Client, output: Output, model: str) -> None:
    """Show what a model has learned: its tree, rules, weights or words."""
    reply = client.inspect(model)
    if output.as_json:
        print(to_json(reply))
    else:
        print(*map(plain, reply["text"].split("\n")), sep="\n")


@click.command("configure")
@click.argument("model")
@model_options
@connected
def configure_command(client: Client, output: Output, model: str, **options: Any) -> None:
    """Change a model's options."""
    if not (changes := given_options(options)):
        raise click.UsageError("give an option to change; `onlearn describe` shows them as they are")
    output.result(client.configure(model, **changes), f"Configured {model}.")


@click.command("fork")
@click.argument("model")
@click.argument("to", metavar="NEW_NAME")
@plugin_option("extractor", "Train on the model's history with this extractor.")
@plugin_option("learner", "Train this learner on the model's history.")
@click.option("--follow", is_flag=True, help="Also learn whatever the original learns from now on.")
@connected
def fork_command(
    client: Client, output: Output, model: str, to: str, extractor: Any, learner: Any, follow: bool
) -> None:
    """Copy a model, or train a challenger on its history."""
    reply = client.fork(model, to, extractor=extractor, learner=learner, follow=follow)
    learned = f" It has learned {counted(reply['learned'], 'sample')}." if "learned" in reply else ""
    output.result(reply, f"Forked {model} to {to}{', which follows it' if follow else ''}.{learned}")
    if reply.get("skipped"):
        note(f"It passed over {counted(reply['skipped'], 'sample')} that its plugins cannot take.")


@click.command("rename")
@click.argument("model")
@click.argument("to", metavar="NEW_NAME")
@click.option(
    "--swap", is_flag=True, help="Exchange the names of two models, as when promoting a challenger."
)
@connected
def rename_command(client: Client, output: Output, model: str, to: str, swap: bool) -> None:
    """Rename a model, or swap the names of two."""
    reply = client.rename(model, to, swap=swap)
    output.result(reply, f"Swapped {model} and {to}." if swap else f"Renamed {model} to {to}.")


@click.command("drop")
@click.argument("model")
@yes_option
@connected
def drop_command(client: Client, output: Output, model: str, yes: bool) -> None:
    """Remove a model for good."""
    serial = None
    if not yes:
        serial = client.status(model)["serial"]
        # Unlike `describe`, the list needs no loading, so it also counts a damaged model.
        listed = [
            entry for entry in client.models(prefix=model, limit=1)["models"] if entry["model"] == model
        ]
        learned = (listed[0] if listed else client.describe(model))["learned"]
        confirm(f"This removes {model}, which has learned {counted(learned, 'sample')}.")
    with as_shown():
        output.result(client.drop(model, if_serial=serial), f"Dropped {model}.")
