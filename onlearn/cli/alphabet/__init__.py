"""`onlearn alphabet`."""

from onlearn.cli.alphabet.teaching import command

__all__ = ["command"]
