"""The commands that copy a running daemon's models."""

import sys
from itertools import count
from pathlib import Path
from typing import IO, Any, Literal
from zipfile import BadZipFile, ZipFile

import click
import msgspec
from msgspec import Struct

from onlearn._text import counted
from onlearn.cli.commands.models import all_models
from onlearn.cli.failures import Failure
from onlearn.cli.folders import data_option
from onlearn.cli.options import connected, json_option
from onlearn.cli.output import Output, note
from onlearn.client.sync import Client
from onlearn.client.transfers import written_whole
from onlearn.protocol.errors import Conflict, Unavailable, UnknownModel
from onlearn.protocol.limits import GIB, Limits
from onlearn.protocol.requests import Name

_PASSES = 10
# The highest that a daemon can be given, since the one that was backed up may have had them.
_ANY_DAEMONS = Limits(
    request_bytes=GIB, request_values=2**40, request_depth=128, model_bytes=2**60, stored_values=2**60
)


# A backup is a zip file: an index, the `once` records, and each model as `export` gives it.
INDEX = "onlearn-backup.json"
RECEIPTS = "receipts"


class Index(Struct):
    format: Literal[1]
    # The member that holds each model. A model's name is never used as a path.
    models: dict[Name, str]


@click.command("snapshot")
@click.argument("model")
@connected
def snapshot_command(client: Client, output: Output, model: str) -> None:
    """Write a model's snapshot now, so that it loads with no replay."""
    reply = client.snapshot(model)
    output.result(reply, f"Wrote a snapshot of {model} at seq {reply['seq']}.")


@click.command("export")
@click.argument("model")
@click.argument("file", type=click.Path(dir_okay=False, readable=False, allow_dash=True))
@connected
def export_command(client: Client, output: Output, model: str, file: str) -> None:
    """Write a model to one file.

    The file holds the model's samples too, so only you can read it. - is standard output.
    """
    if file != "-":
        reply = client.export_model(model, file)
        output.result(reply, f"Exported {model} to {file} ({counted(reply['size'], 'byte')}).")
    elif sys.stdout.isatty():
        raise click.UsageError("an export is binary; name a file, or redirect standard output")
    else:
        client.export_model(model, sys.stdout.buffer)
        sys.stdout.flush()


@click.command("import")
@click.argument("model")
@click.argument("file", type=click.File("rb"))
@connected
def import_command(client: Client, output: Output, model: str, file: IO[bytes]) -> None:
    """Make a new model from an exported file.

    - is standard input.
    """
    reply = client.import_model(model, file)
    learned = f", which has learned {counted(reply['learned'], 'sample')}" if "learned" in reply else ""
    output.result(reply, f"Imported {model}{learned}.")


@click.command("backup")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@connected
def backup_command(client: Client, output: Output, file: Path) -> None:
    """Write all models of a running daemon to one file.

    It holds every change that was acknowledged before the command began.
    """
    if file == Path("-"):
        raise click.BadParameter("a backup goes to a file, not to standard output", param_hint="FILE")
    with written_whole(file) as target, ZipFile(target, "w") as backup:
        # First, so that after a restore no change counts as applied that the models lack.
        backup.writestr(RECEIPTS, client.request("receipts")["data"])
        members, unavailable = _add_models(client, backup)
        backup.writestr(INDEX, msgspec.json.encode(Index(1, members)))
    reply = {"models": len(members), "left_out": sorted(unavailable)}
    output.result(reply, f"Backed up {counted(len(members), 'model')} to {file}.")
    for problem in unavailable.values():
        note(problem)
    if unavailable:
        raise Failure(f"the backup lacks {counted(len(unavailable), 'model')}")


def _add_models(client: Client, backup: ZipFile) -> tuple[dict[str, str], dict[str, str]]:
    """Goes over the models again if some were renamed meanwhile, so that none is missed or mistaken."""
    members: dict[str, str] = {}
    unavailable: dict[str, str] = {}
    numbers = count(1)
    listed = _listing(client)
    # Followers first, so that none is ahead of its leader.
    wanted = sorted(listed, key=lambda name: "follows" not in listed[name])
    for _ in range(_PASSES):
        failed = set()
        for name in wanted:
            member = f"models/{next(numbers)}"
            members.pop(name, None)
            try:
                with backup.open(member, "w", force_zip64=True) as file:
                    client.export_model(name, file)
                members[name] = member
            except Unavailable as error:
                unavailable[name] = error.message
            except (UnknownModel, Conflict):
                failed.add(name)
        earlier, listed = listed, _listing(client)
        newest = max((entry["serial"] for entry in earlier.values()), default=0)
        # A model that was made under a new name since the backup began need not be in it.
        wanted = [
            name
            for name, entry in listed.items()
            if name in failed
            or (entry["serial"] != earlier[name]["serial"] if name in earlier else entry["serial"] <= newest)
        ]
        listed = {name: entry for name, entry in listed.items() if name in earlier or name in wanted}
        if not wanted:
            kept = {name: member for name, member in members.items() if name in listed}
            return kept, {
                name: why for name, why in unavailable.items() if name in listed and name not in kept
            }
    raise Failure("models were renamed or rewritten all through the backup; try again")


def _listing(client: Client) -> dict[str, dict[str, Any]]:
    return {entry["model"]: entry for entry in all_models(client, limit=100_000)}


@click.command("restore")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@data_option
@json_option
def restore_command(file: Path, data: Path, as_json: bool) -> None:
    """Make a new data folder from a backup.

    The folder must be empty or absent. It is whole, or else stays empty.
    """
    from onlearn.store.archive import open_archive
    from onlearn.store.errors import Damaged
    from onlearn.store.new_folder import make_folder
    from onlearn.store.receipts import Receipt

    try:
        with ZipFile(file) as backup, make_folder(data) as folder:
            index = msgspec.json.decode(backup.read(INDEX), type=Index)
            folder.add_receipts(msgspec.msgpack.decode(backup.read(RECEIPTS), type=list[Receipt]))
            for name, member in index.models.items():
                with backup.open(member) as model:
                    folder.add(name, open_archive(model, backup.getinfo(member).file_size, _ANY_DAEMONS))
    except (BadZipFile, KeyError, ValueError, EOFError, RuntimeError, Damaged) as error:
        raise Failure(
            f"{file} is damaged, or no backup that this onlearn reads ({error}); "
            "an export needs `onlearn import`"
        ) from None
    Output(as_json).result(
        {"models": len(index.models)}, f"Restored {counted(len(index.models), 'model')} to {data}."
    )
