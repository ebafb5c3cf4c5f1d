"""`onlearn check`."""

import sys
from pathlib import Path

import click

from onlearn.cli.folders import data_option, describe_damage, folder_errors
from onlearn.cli.options import json_option
from onlearn.cli.output import Output, counted, note


@click.command("check")
@data_option
@json_option
def command(data: Path, as_json: bool) -> None:
    """Verify a stopped daemon's data folder, and say what can be saved.

    It reads every byte and changes nothing. The exit status is 1 if anything is damaged.
    """
    from onlearn.store.inspection import Inspection

    output, damaged = Output(as_json), 0
    with folder_errors(), Inspection(data) as inspection:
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
