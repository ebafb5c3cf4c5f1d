"""`onlearn forget`."""

from functools import partial
from typing import Any

import click

from onlearn.cli.confirmation import confirm_undo, note_detached, undo_options
from onlearn.cli.options import connected
from onlearn.cli.output import Output, counted, note
from onlearn.cli.selection import given_selection, selection_options
from onlearn.cli.target import Target
from onlearn.client.blocking import Client

_INCOMPLETE = 3


@click.command("forget")
@click.argument("model")
@selection_options
@click.option(
    "--rebuild",
    is_flag=True,
    help="If samples that have left the history may match, retrain from the history alone. All that have "
    "left it are then lost.",
)
@undo_options
@connected
def command(
    client: Client,
    output: Output,
    model: str,
    rebuild: bool,
    dry_run: bool,
    fork: str | None,
    yes: bool,
    **options: Any,
) -> None:
    """Erase samples, and all that a model learned from them.

    A sample must match every option that is given. The exit status is 3 if something of them may remain.
    """
    if not (selection := given_selection(Target(client, model), options)):
        raise click.UsageError("say which samples to forget, for example with --id, --user or --label")
    forget = partial(client.forget, model, rebuild=rebuild, **selection)
    warning = ""
    if dry_run or not yes:
        reply = forget(dry_run=True)
        warning = f"This erases {_count(reply)} from {model}, and any that match by the time you answer."
        warning += _rebuilding(reply, rebuild, "It gives")
        if dry_run:
            sentence = (
                f"Would erase {_count(reply)} from {model}.{_rebuilding(reply, rebuild, 'It would give')}"
            )
            _report(output, reply, sentence, rebuild)
            return
    confirm_undo(client, model, warning, yes, fork)
    reply = forget()
    if "complete" not in reply:
        # It was sent twice, and the first reply was lost.
        left = forget(dry_run=True, rebuild=False)
        reply |= {name: left[name] for name in ("complete", "remains", "rebuild_loses") if name in left}
    whole = " Nothing of them remains." if reply["complete"] else ""
    _report(
        output,
        reply,
        f"Erased {_count(reply)} from {model}.{_rebuilding(reply, rebuild, 'It gave')}{whole}",
        rebuild,
    )
    if not reply["complete"]:
        raise SystemExit(_INCOMPLETE)


def _rebuilding(reply: dict[str, Any], rebuild: bool, gives: str) -> str:
    lost = rebuild and reply.get("rebuild_loses")
    return f" {gives} up the {counted(lost, 'sample')} from before its history." if lost else ""


def _count(reply: dict[str, Any]) -> str:
    if "forgotten" not in reply:
        return "the samples"
    held = f" and {counted(reply['held'], 'held sample')}" if reply["held"] else ""
    followers = f" ({reply['in_followers']:,} in its followers)" if reply.get("in_followers") else ""
    return counted(reply["forgotten"], "sample") + held + followers


def _report(output: Output, reply: dict[str, Any], sentence: str, rebuild: bool) -> None:
    output.result(reply, sentence)
    note_detached(reply)
    if reply.get("missing"):
        note(f"These ids matched nothing: {', '.join(reply['missing'])}. A user's ids need --user.")
    if reply["complete"]:
        return
    verb = "remains" if reply["remains"] == "yes" else "may remain"
    if reply["rebuild_loses"] and not rebuild:
        lost = counted(reply["rebuild_loses"], "sample")
        note(
            f"It is not complete: something of them {verb} from before the history. --rebuild finishes it by "
            f"retraining from the history alone, which gives up {lost}."
        )
    else:
        note(f"It is not complete: something of them {verb}, in a follower or a damaged file; see the log.")
