"""The commands for damaged data."""

import sys
import time
from pathlib import Path

import click

from onlearn._text import counted
from onlearn.cli.confirmation import as_shown, confirm, yes_option
from onlearn.cli.failures import Failure
from onlearn.cli.folders import data_option, describe_damage
from onlearn.cli.options import connected, json_option
from onlearn.cli.output import Output, note
from onlearn.client.sync import Client


@click.command("check")
@data_option
@json_option
def check_command(data: Path, as_json: bool) -> None:
    """Verify a stopped daemon's data folder, and say what can be saved.

    It reads every byte and changes nothing. The exit status is 1 if anything is damaged.
    """
    from onlearn.store.inspection import Inspection

    output, damaged = Output(as_json), 0
    with Inspection(data) as inspection:
        problems = inspection.problems
        output.result(
            {"data": str(data), "problems": problems},
            f"{data}: {'; '.join(problems) or 'the folder itself is sound'}",
        )
        for salvage in inspection.models():
            name, report = str(salvage.record.name), salvage.report()
            output.result({"model": name, **report}, describe_damage(name, report))
            damaged += bool(salvage.problems)
    if problems and not inspection.catalog.names:
        note("The folder itself is damaged, and no model can be found in it. Restore a backup.")
    elif problems:
        note("The folder itself is damaged. `onlearn salvage` copies the models listed into a new one.")
    elif damaged:
        note(f"Damaged: {counted(damaged, 'model')}. Start the daemon, then `onlearn rescue` each.")
    if problems or damaged:
        sys.exit(1)


@click.command("rescue")
@click.argument("model")
@click.option("--dry-run", is_flag=True, help="Only verify the model, and say what can be saved.")
@yes_option
@connected
def rescue_command(client: Client, output: Output, model: str, dry_run: bool, yes: bool) -> None:
    """Put a damaged model back in service, up to its last good row."""
    serial = client.status(model)["serial"]
    report = client.rescue(model, dry_run=True, if_serial=serial)
    damage = describe_damage(model, report)
    if not dry_run:
        if report["last_good"] is None:
            raise Failure(f"{damage} Drop it, or restore a backup.")
        if report["problems"] and not yes:
            confirm(f"{damage} This keeps only the good part.")
        with as_shown():
            report = client.rescue(model, if_serial=serial)
    output.result(report, f"Rescued {damage}" if report.get("rescued") else damage)


@click.command("salvage")
@click.argument("new_folder", type=click.Path(file_okay=False, path_type=Path))
@data_option
@json_option
def salvage_command(new_folder: Path, data: Path, as_json: bool) -> None:
    """Copy what is good of a damaged data folder into a new one.

    For a folder that the daemon refuses. The damaged one is left as it is.
    """
    from onlearn.store.inspection import Inspection
    from onlearn.store.new_folder import make_folder

    output, saved = Output(as_json), 0
    with Inspection(data) as inspection, make_folder(new_folder) as folder:
        for problem in inspection.problems:
            note(f"{data}: {problem}")
        folder.add_receipts(inspection.catalog.receipts.values())
        for salvage in inspection.models():
            name, report = str(salvage.record.name), salvage.report()
            if salvage.base is not None:
                folder.add(name, salvage.contents(time.time()))
                saved += 1
            output.result({"model": name, **report}, describe_damage(name, report))
        if not saved:
            raise Failure("no model can be saved; restore a backup")
    note(f"Saved {counted(saved, 'model')}. Serve them with --data {new_folder}.")
