"""What the command line says about how to read its files."""

import codecs
from dataclasses import dataclass

import click

from onlearn.cli.values import together

FORMATS = ("csv", "tsv", "arff", "jsonl", "libsvm", "mail", "ink", "images")


@dataclass(frozen=True)
class Reading:
    format: str | None = None
    encoding: str = "utf-8"
    label: str | None = None
    id: str | None = None
    text: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    decimal: str | None = None
    no_header: bool = False
    width: int | None = None
    zero_based: bool = False
    writers: bool = False


def _encoding(name: str) -> str:
    try:
        "".encode(name)
        codecs.getincrementaldecoder(name)
    except (LookupError, ValueError):
        raise click.BadParameter(f"{name!r} is not an encoding; try cp1252 or utf-16") from None
    return name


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
    click.option("--no-header", is_flag=True, help="The columns have no names: call them 1, 2, 3."),
    click.option(
        "--width", type=click.IntRange(1, 1_000_000), metavar="N", help="How many features LIBSVM rows have."
    ),
    click.option("--zero-based", is_flag=True, help="LIBSVM features are counted from 0."),
    click.option("--writers", is_flag=True, help="Make each drawing's writer its user."),
)
