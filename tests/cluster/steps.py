"""Lets a test act between any two file operations of the code that it calls."""

import os
import threading
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

_OPERATIONS = ("mkdir", "rmdir", "rename", "replace", "link", "unlink", "sendfile")
# `shutil` prefers this where it can. Conda's Python lacks it.
_OPERATIONS += ("copy_file_range",) if hasattr(os, "copy_file_range") else ()


@contextmanager
def before_each_step(act):
    """Not those of `act` itself, nor of other threads."""
    thread, acting = threading.get_ident(), threading.Lock()

    def preceded(operation):
        def step(*arguments, **options):
            if threading.get_ident() == thread and not acting.locked():
                with acting:
                    act()
            return operation(*arguments, **options)

        return step

    with ExitStack() as patches:
        for name in _OPERATIONS:
            patches.enter_context(patch.object(os, name, preceded(getattr(os, name))))
        yield


@contextmanager
def at_step(number, act):
    """Gives a list that is empty afterwards if there were not so many steps."""
    steps, acted = iter(range(1 << 30)), []
    with before_each_step(lambda: next(steps) == number and acted.append(act())):
        yield acted
