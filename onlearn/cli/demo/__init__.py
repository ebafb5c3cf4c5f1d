"""`onlearn demo`."""

from onlearn.cli.demo.tour import command

__all__ = ["command"]
