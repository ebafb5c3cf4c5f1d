"""A real daemon for a program's own tests."""

from onlearn.testing.daemon import Daemon

__all__ = ["Daemon"]
