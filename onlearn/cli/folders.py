"""What the commands that open a data folder, or mend one, have in common."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from onlearn._paths import default_data_folder
from onlearn._text import counted

data_option = click.option(
    "--data",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    envvar="ONLEARN_DATA",
    default=default_data_folder,
    help="The data folder, if not this user's own.",
)


def describe_damage(model: str, report: Mapping[str, Any]) -> str:
    """`report` is a reply to `rescue`, or of the same form."""
    if not report["problems"]:
        return f"{model}: sound up to seq {report['last_good']}"
    problems = "; ".join(report["problems"])
    if report["last_good"] is None:
        return f"{model}: {problems}. Nothing of it can be saved."
    sentence = (
        f"{model}: {problems}. It is good up to seq {report['last_good']}, with "
        f"{counted(report['held'], 'held sample')}; {counted(report['lost'], 'later change')} will be lost."
    )
    if report["history_lost"]:
        sentence += f" The lessons up to seq {report['oldest']} stay learned, but can no longer be undone."
    return sentence
