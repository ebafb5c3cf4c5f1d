"""`onlearn salvage`."""

import time
from pathlib import Path

import click

from onlearn.cli.failures import Failure
from onlearn.cli.folders import data_option, describe_damage, folder_errors
from onlearn.cli.options import json_option
from onlearn.cli.output import Output, counted, note


@click.command("salvage")
@click.argument("new_folder", type=click.Path(file_okay=False, path_type=Path))
@data_option
@json_option
def command(new_folder: Path, data: Path, as_json: bool) -> None:
    """Copy what is good of a damaged data folder into a new one.

    For a folder that the daemon refuses. The damaged one is left as it is.
    """
    from onlearn.store import refilling
    from onlearn.store.inspection import Inspection

    output, saved = Output(as_json), 0
    with folder_errors(), Inspection(data) as inspection, refilling.new_folder(new_folder) as folder:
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
