"""`onlearn forget`."""

from typing import Any

import click

from onlearn.cli.confirmation import confirm_undo, note_detached, undo_options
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
        warning = f"This erases {_count(reply)} from {model}, and any that match by the time you answer."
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
    followers = f" ({reply['in_followers']:,} in its followers)" if reply.get("in_followers") else ""
    return counted(reply["forgotten"], "sample") + held + followers


def _report(output: Output, reply: dict[str, Any], sentence: str) -> None:
    output.result(reply, sentence)
    note_detached(reply)
    if reply.get("missing"):
        note(f"These ids matched nothing: {', '.join(reply['missing'])}. A user's ids need --user.")
    if reply.get("complete") is False:
        note("It is not complete: samples beyond its reach, such as trimmed ones, may match too.")
