"""`onlearn evaluate`."""

from onlearn.cli.evaluate.options import command

__all__ = ["command"]
