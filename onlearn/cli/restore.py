"""`onlearn restore`."""

from pathlib import Path
from zipfile import BadZipFile, ZipFile

import click
import msgspec

from onlearn.cli.backup_file import INDEX, RECEIPTS, Index
from onlearn.cli.failures import Failure
from onlearn.cli.folders import data_option, folder_errors
from onlearn.cli.options import json_option
from onlearn.cli.output import Output, counted
from onlearn.wire.limits import GIB, Limits

# The highest that a daemon can be given, since the one that was backed up may have had them.
_ANY_DAEMONS = Limits(
    request_bytes=GIB, request_values=2**40, request_depth=128, model_bytes=2**60, stored_values=2**60
)


@click.command("restore")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@data_option
@json_option
def command(file: Path, data: Path, as_json: bool) -> None:
    """Make a new data folder from a backup.

    The folder must be empty or absent. It is whole, or else stays empty.
    """
    from onlearn.store.archive import open_archive
    from onlearn.store.errors import Damaged
    from onlearn.store.receipts import Receipt
    from onlearn.store.refilling import new_folder

    with folder_errors():
        try:
            with ZipFile(file) as backup, new_folder(data) as folder:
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
