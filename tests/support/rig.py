"""The daemon without socket or background threads, so a test controls the disk, the time and the chores."""

import itertools
import select
import shutil
import time
from functools import cache

import msgpack
from msgspec.structs import replace

from onlearn.engine.clock import Clock
from onlearn.engine.history.maintenance import ModelMaintenance
from onlearn.engine.runtime.engine import Budgets, Engine
from onlearn.protocol.errors import error_from_wire
from onlearn.protocol.limits import Limits
from onlearn.sdk.registry import Registry
from onlearn.server.callbacks import CallbackQueue
from onlearn.server.dispatcher import Dispatcher
from onlearn.server.transport.peers import NOBODY
from onlearn.server.transport.router import Burst
from onlearn.store.lessons import encode
from onlearn.store.maintenance import StoreMaintenance
from onlearn.store.store import Store
from tests.support import plugins
from tests.support.replies import check_reply


@cache
def registry():
    found = Registry()
    found.register(plugins, "tests")
    return found


class Rig:
    def __init__(self, folder, disk=None, budgets=None, limits=None):
        self.folder, self.disk = folder, disk
        self.budgets, self.limits = budgets or Budgets(), limits or Limits()
        self.registry = registry()
        self.skipped = 0.0
        self.revoked = set()
        self.running = False
        self._refs = itertools.count()
        self.start()

    def start(self):
        self.store = Store(self.folder, self.disk)
        clock = Clock(self.now, lambda: time.monotonic() + self.skipped)
        self.engine = Engine(self.store, self.registry, clock, self.limits, self.budgets)
        self._maintenance = ModelMaintenance(self.engine)
        self._maintenance.finish_erasures()
        self._store_maintenance = StoreMaintenance(self.store, clock.elapsed)
        self.replies = {}
        self._outlet = _Outlet(self.replies)
        self._callbacks = CallbackQueue()
        self.dispatcher = Dispatcher(self.engine, self._maintenance, self._callbacks, self._current_key)
        self.running = True

    def _current_key(self, key):
        return replace(key, revoked=1.0) if key.name in self.revoked else key

    def now(self):
        return time.time() + self.skipped

    def send(self, op, connection=b"one", sender=None, **fields):
        ref = next(self._refs)
        self.dispatcher.receive(self._outlet, [connection], encode({"op": op, "ref": ref, **fields}), sender)
        return ref

    def send_burst(self, requests, connection=b"one", sender=None):
        """As the socket hands over what follows a waiting lesson. Bytes go as they are, and get no `ref`."""
        refs = [None if type(each) is bytes else next(self._refs) for each in requests]
        messages = [
            each if ref is None else encode({**each, "ref": ref})
            for each, ref in zip(requests, refs, strict=True)
        ]
        burst = Burst(sender, NOBODY, [[connection] for _ in requests], messages)
        self.dispatcher.receive_burst(self._outlet, burst)
        return refs

    def reply(self, ref):
        self.run_until(lambda: ref in self.replies)
        return self.replies.pop(ref)

    def __call__(self, op, model=None, **fields):
        reply = self.reply(self.send(op, **fields, **({} if model is None else {"model": model})))
        if not reply.pop("ok"):
            raise error_from_wire(reply["error"])
        check_reply(op, reply)
        return reply

    def run_until(self, condition):
        while not condition():
            assert select.select([self._callbacks.readable], [], [], 120)[0], "nothing happens"
            self._callbacks.deliver()

    def chores(self, seconds_later=10.0):
        """What the background threads would do."""
        self.skipped += seconds_later
        self.run_until(lambda: self.dispatcher.is_idle)
        self._maintenance.save_held()
        self._await_commits()
        for handle in self._maintenance.due():
            self.dispatcher.maintain(handle)
        self.run_until(lambda: self.dispatcher.is_idle)
        self.maintain_store()

    def maintain_store(self):
        self._store_maintenance.tend()

    def stop(self, snapshots=True):
        self.run_until(lambda: self.dispatcher.is_idle)
        for handle in self.engine.cache.loaded() if snapshots else ():
            self._maintenance.save_for_stop(handle)
        self._close()

    def crash(self):
        """Leaves the folder as a kill would: nothing more is written, and the log is not folded in."""
        self.run_until(lambda: self.dispatcher.is_idle)
        self._await_commits()
        frozen = shutil.copytree(self.folder, self.folder.with_name(f"{self.folder.name}-frozen"))
        self._close()
        shutil.rmtree(self.folder)
        frozen.rename(self.folder)

    def restart(self, crash=True):
        self.crash() if crash else self.stop()
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.running:
            self._close()

    def _await_commits(self):
        for handle in self.engine.cache.loaded():
            handle._await_commits()

    def _close(self):
        self.dispatcher.close()
        self.engine.transfers.end_idle(0)
        self.store.close()
        self._callbacks.close()
        self.running = False


class _Outlet:
    def __init__(self, replies):
        self._replies = replies

    def send(self, envelope, data, size):
        reply = msgpack.unpackb(data, strict_map_key=False)
        self._replies[reply.pop("ref", None)] = reply
        return "sent"


def export(ask, model):
    reply = ask("export", model)
    data = reply["data"]
    while reply["more"]:
        reply = ask("export", model, transfer=reply["transfer"], offset=len(data))
        data += reply["data"]
    return data


def import_(ask, model, data, **fields):
    return ask("import", model, transfer=f"to {model}", data=data, last=True, **fields)


def files_holding(folder, *texts):
    return [
        (path.name, text)
        for path in folder.rglob("*")
        if path.is_file()
        for content in [path.read_bytes()]
        for text in texts
        if text.encode() in content
    ]


def folder_bytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
