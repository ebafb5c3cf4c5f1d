"""`python -m tests.compatibility.stored format-1` writes that folder, for later releases to open."""

import shutil
import tempfile
from pathlib import Path

import click

from onlearn.store.records import FORMAT
from tests.compatibility.stored.release import HOME, Release
from tests.compatibility.stored.writing import write


@click.command()
@click.argument("name")
def main(name):
    """Store what this code writes in tests/compatibility/NAME, such as format-1 or format-1-b."""
    if name.split("-")[:2] != ["format", str(FORMAT)] or "/" in name:
        raise click.UsageError(f"the name must be format-{FORMAT}, or begin with format-{FORMAT}-")
    if (HOME / name).exists():
        raise click.UsageError(f"{name} exists, and what was released is never rewritten; choose a new name")
    with tempfile.TemporaryDirectory() as scratch:
        draft = Path(scratch, name)
        draft.mkdir()
        write(Release(draft), Path(scratch))
        shutil.move(draft, HOME / name)
    print(f"Wrote {name}: {sum(file.stat().st_size for file in (HOME / name).iterdir()):,} bytes.")


main()
