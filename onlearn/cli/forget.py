"""`onlearn forget`."""

from typing import Any

import click

from onlearn.cli.confirmation import confirm_undo, undo_options
from onlearn.cli.options import connected
from onlearn.cli.output import Output, counted, note
from onlearn.cli.selection import given_selection, selection_options
from onlearn.cli.target import Target
from onlearn.client.blocking import Client


@click.command("forget")
@click.argument("model")
@selection_options
@undo_options
@connected
def command(
    client: Client, output: Output, model: str, dry_run: bool, fork: str | None, yes: bool, **options: Any
) -> None:
    """Erase samples, and all that a model learned from them.

    A sample must match every option that is given.
    """
    if not (selection := given_selection(Target(client, model), options)):
        raise click.UsageError("say which samples to forget, for example with --id, --user or --label")
    warning = ""
    if dry_run or not yes:
        reply = client.forget(model, dry_run=True, **selection)
        warning = f"This erases {_count(reply)} from {model}."
        if dry_run:
            _report(output, reply, f"Would erase {_count(reply)} from {model}.")
            return
    confirm_undo(client, model, warning, yes, fork)
    reply = client.forget(model, **selection)
    _report(output, reply, f"Erased {_count(reply)} from {model}.")


def _count(reply: dict[str, Any]) -> str:
    if "forgotten" not in reply:
        return "the samples"
    held = f" and {counted(reply['held'], 'held sample')}" if reply["held"] else ""
    return counted(reply["forgotten"], "sample") + held


def _report(output: Output, reply: dict[str, Any], sentence: str) -> None:
    output.result(reply, sentence)
    if reply.get("missing"):
        note(f"These ids were not found: {', '.join(reply['missing'])}")
    if reply.get("complete") is False:
        note("Older samples that have left the history may match too; what they taught stays in the model.")
