"""A progress bar on standard error, if a person is watching it."""

import os
import stat
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from onlearn._text import counted, plain

# Takes the amount of work and the samples that are done so far.
Update = Callable[[int, int], None]


@contextmanager
def progress_bar(
    paths: Sequence[str], wanted: bool = True, total: int | None = None, title: str = ""
) -> Iterator[Update]:
    """The work is the bytes of `paths`, unless there is another `total`."""
    typing = "-" in paths and os.isatty(0)
    if typing or not (wanted and sys.stderr.isatty()):
        yield lambda read, samples: None
        return

    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.TextColumn("{task.fields[title]}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TextColumn("{task.description}"),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task("", total=total or _total_bytes(paths), title=plain(title[:40]))
        yield lambda read, samples: bar.update(task, completed=read, description=counted(samples, "sample"))


def _total_bytes(paths: Sequence[str]) -> int | None:
    if "-" in paths:
        return None
    files = [Path(path).stat() for path in paths]
    return sum(file.st_size for file in files) if all(stat.S_ISREG(file.st_mode) for file in files) else None
