"""Real daemon processes, with plugins that a test installs for them."""

import os
import time
from pathlib import Path

import msgpack
import zmq

from onlearn import Client
from onlearn.store.lessons import encode
from onlearn.testing import Daemon

ROOT = Path(__file__).parents[2]


def install(site, name, module, source=None):
    """Makes `module` an installed plugin, for a daemon that has `site` on its path."""
    metadata = site / f"{name}-1.0.dist-info"
    metadata.mkdir(parents=True, exist_ok=True)
    (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text(f"[onlearn]\n{name} = {module}\n")
    if source is not None:
        (site / f"{module}.py").write_text(source)


def plugin_environment(site):
    install(site, "test_plugins", "tests.support.plugins")
    return {"PYTHONPATH": f"{site}{os.pathsep}{ROOT}", "PYTHONDONTWRITEBYTECODE": "1"}


def daemon_with_plugins(folder, site, args=()):
    return Daemon(folder, args, plugin_environment(site))


def asker(client: Client):
    """Calls a real daemon in the way that a `Rig` is called."""
    return lambda op, model=None, **fields: client.request(
        op, **fields, **({"model": model} if model else {})
    )


class Bare:
    """Sends a request once, where the real client would try again."""

    def __init__(self, endpoint):
        self.socket = zmq.Context.instance().socket(zmq.DEALER)
        self.socket.setsockopt(zmq.RCVTIMEO, 120_000)
        self.socket.connect(endpoint)

    def send(self, **request):
        self.socket.send(encode(request))

    def receive(self):
        return msgpack.unpackb(self.socket.recv())

    def outcome(self, **request):
        self.send(**request)
        reply = self.receive()
        return "ok" if reply["ok"] else reply["error"]["code"]

    def close(self):
        self.socket.close(linger=0)


def events(daemon, name):
    return [entry for entry in daemon.logs() if entry["event"] == name]


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result
