"""The options of the commands that read files of samples."""

import re
from typing import get_args

import click

from onlearn.cli.values import together
from onlearn.io.feeder import Skip
from onlearn.io.reading import FORMATS, Reading
from onlearn.protocol.dates import DateOrder
from onlearn.protocol.errors import Invalid

_SKIP = re.compile(r"(\d{1,18})(?:-(\d{1,18})@([0-9a-f]{1,64})\.([1-9]\d{0,17}))?", re.ASCII)


def _encoding(name: str) -> str:
    try:
        return Reading(encoding=name).encoding
    except Invalid as error:
        raise click.BadParameter(error.message) from None


PATH = click.Path(exists=True, allow_dash=True)


reading_options = together(
    click.argument("files", metavar="FILE...", nargs=-1, required=True, type=PATH),
    click.option("--format", type=click.Choice(FORMATS), help="[default: by name and content]"),
    click.option("--encoding", type=_encoding, default="utf-8", metavar="NAME", help="[default: utf-8]"),
    click.option(
        "--label", metavar="COLUMN", help="The column of labels.  [default: label, class or target]"
    ),
    click.option("--id", metavar="COLUMN", help="The column of sample ids."),
    click.option("--text", metavar="COLUMN", multiple=True, help="Read this column as text, numbers too."),
    click.option("--ignore", metavar="COLUMN", multiple=True, help="Leave this column out."),
    click.option("--missing", metavar="TEXT", multiple=True, help="Read cells such as -999 as empty."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, if it is in doubt."),
    click.option(
        "--dates", type=click.Choice(get_args(DateOrder)), help="How to read 03/04/2030, if in doubt."
    ),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook.  [default: the first]"),
    click.option("--no-header", is_flag=True, help="The columns have no names: call them 1, 2, 3."),
    click.option(
        "--width", type=click.IntRange(1, 1_000_000), metavar="N", help="How many features LIBSVM rows have."
    ),
    click.option("--zero-based", is_flag=True, help="LIBSVM features are counted from 0."),
    click.option("--writers", is_flag=True, help="Make each drawing's writer its user."),
    click.option("--attached", is_flag=True, help="Take the messages that each mail has attached instead."),
)


skip_bad_option = click.option(
    "--skip-bad", is_flag=True, help="Name the rows that cannot be read, and go on without them."
)

passes_options = together(
    click.option(
        "--epochs", type=click.IntRange(min=1), default=1, metavar="N", help="Go over the samples N times."
    ),
    click.option("--shuffle", is_flag=True, help="Take the samples in a new random order each time."),
    click.option(
        "--seed", type=click.IntRange(min=0), default=0, metavar="N", help="Fixes all that is random."
    ),
    skip_bad_option,
)


def _skip(text: str) -> Skip:
    if not (match := _SKIP.fullmatch(text)):
        raise click.BadParameter("give a number of samples, or just what the command said when it stopped")
    return Skip(int(match[1]), int(match[2]), (match[3], int(match[4]))) if match[2] else Skip(int(match[1]))


skip_option = click.option(
    "--skip", type=_skip, metavar="N", help="Go on after a stop: pass over the first N samples."
)
