"""The type of options that are amounts of bytes."""

import click

from onlearn.protocol.sizes import parse_size


def size(text: str) -> int:
    try:
        return parse_size(str(text))
    except ValueError as problem:
        raise click.BadParameter(str(problem)) from None
