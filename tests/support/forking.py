"""Daemons for tests that start many. Each is a process of its own, forked from one that did the imports.

They share a hash seed and never meet a first import, so tests of starting, of settings and of installed
plugins use `Daemon`.
"""

import multiprocessing
import os
import subprocess
import sys

from onlearn.testing.daemon import Daemon, _own_environment
from tests.support.daemons import events, eventually, plugin_environment

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.support.preloaded"])


def _serve(arguments, log, env):
    from onlearn.cli.main import main

    with log.open("ab") as file:
        os.dup2(file.fileno(), 2)
    os.environ.clear()
    os.environ.update(env)
    sys.path[:0] = filter(None, env.get("PYTHONPATH", "").split(os.pathsep))
    main(["serve", *arguments], prog_name="onlearn")


class _Fork:
    """What `Daemon` needs of a `Popen`."""

    def __init__(self, *arguments):
        self._process = _FORKS.Process(target=_serve, args=arguments, daemon=True)
        self._process.start()
        self.pid, self.kill, self.terminate = self._process.pid, self._process.kill, self._process.terminate

    def poll(self):
        return self._process.exitcode

    returncode = property(poll)

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("onlearn serve", timeout)


class ForkedDaemon(Daemon):
    def start(self, timeout=120):
        assert not self.running
        self._log.write_bytes(b"")
        arguments = ["--data", str(self.folder), "--listen", self.endpoint, *self.args]
        self.process = _Fork(arguments, self._log, {**_own_environment(), **(self.env or {})})
        eventually(lambda: events(self, "ready") or not self.running, timeout)
        assert self.running, self.log_text()
        return self


def forked_with_plugins(folder, site):
    return ForkedDaemon(folder, env=plugin_environment(site))
