"""The daemon's life: open the folder, listen, serve, and stop without losing anything."""

import gc
import os
import signal
import sys
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import structlog
import zmq

from onlearn.engine.chores import Chores
from onlearn.engine.clock import Clock
from onlearn.engine.engine import Budgets, Engine
from onlearn.engine.operations.table import Turn
from onlearn.engine.registry import Registry
from onlearn.server.dispatcher import Dispatcher, Envelope
from onlearn.server.janitor import Janitor
from onlearn.server.listening import bind, checked_endpoint, socket_path
from onlearn.server.mailbox import Mailbox
from onlearn.store.store import Store
from onlearn.store.upkeep import Upkeep
from onlearn.wire.decoding import decode_fields
from onlearn.wire.limits import Limits
from onlearn.wire.version import VERSION

log = structlog.get_logger()

# How long the serving thread may have to wait for a worker that runs Python.
_SWITCH_SECONDS = 0.0002
_READS_PER_TURN = 16
_LINGER_MILLISECONDS = 3000


@dataclass(frozen=True)
class Settings:
    data: Path
    endpoints: tuple[str, ...]
    budgets: Budgets = field(default_factory=Budgets)
    limits: Limits = field(default_factory=Limits)


class Stop:
    """Set by SIGTERM or SIGINT."""

    def __init__(self, mailbox: Mailbox) -> None:
        self.wanted = False
        # A signal that lands just before `poll` must still wake it.
        signal.set_wakeup_fd(mailbox.bell, warn_on_full_buffer=False)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: setattr(self, "wanted", True))


def serve(settings: Settings) -> None:
    """Returns after SIGTERM or SIGINT. Raises `FolderRefused` or `CannotListen` if it cannot start."""
    os.umask(0o077)
    sys.setswitchinterval(_SWITCH_SECONDS)
    mailbox = Mailbox()
    stop = Stop(mailbox)
    endpoints = [checked_endpoint(endpoint) for endpoint in settings.endpoints]
    with ExitStack() as running:
        # The folder's lock comes first, so that a second daemon cannot take the first one's socket.
        store = running.enter_context(Store(settings.data))
        router = running.enter_context(running.enter_context(zmq.Context()).socket(zmq.ROUTER))
        _set_options(router, settings.limits)
        engine = Engine(
            store, Registry(), Clock(time.time, time.monotonic), settings.limits, settings.budgets
        )
        chores = Chores(engine)
        chores.finish_erasures()
        # This loads the kernel that measures requests, which the first client should not wait for.
        decode_fields(b"\x80", settings.limits)
        bound = []
        for endpoint in endpoints:
            bound.append(bind(router, endpoint))
            if (path := socket_path(endpoint)) is not None:
                running.callback(path.unlink, missing_ok=True)

        dispatcher = Dispatcher(engine, chores, mailbox, partial(_send, router))
        janitor = Janitor(
            chores,
            Upkeep(store, time.monotonic),
            lambda slot: mailbox.post(partial(dispatcher.maintain, slot)),
        )
        running.callback(janitor.stop)
        # This ends the janitor's work on the folder, which the next start takes up again.
        running.callback(store.committer.finish)
        running.callback(dispatcher.close)
        gc.freeze()
        log.info(
            "ready",
            endpoints=bound,
            data=str(settings.data),
            models=len(store.catalog.names),
            version=VERSION,
        )

        _loop(router, mailbox, dispatcher, stop)
        for _ in dispatcher.workers[Turn.LONG].map(chores.save_for_stop, engine.residence.loaded()):
            pass
    log.info("stopped")


def _set_options(router: zmq.Socket[bytes], limits: Limits) -> None:
    # At its high-water mark a ROUTER drops replies without a word.
    router.setsockopt(zmq.SNDHWM, 0)
    # A frame over this disconnects its sender, so a near miss stays under it and gets `too_large`.
    router.setsockopt(zmq.MAXMSGSIZE, 2 * limits.request_bytes)
    router.setsockopt(zmq.LINGER, _LINGER_MILLISECONDS)
    router.setsockopt(zmq.BACKLOG, 1024)


def _loop(router: zmq.Socket[bytes], mailbox: Mailbox, dispatcher: Dispatcher, stop: Stop) -> None:
    both, mailbox_only = zmq.Poller(), zmq.Poller()
    both.register(router, zmq.POLLIN)
    for poller in (both, mailbox_only):
        poller.register(mailbox.readable, zmq.POLLIN)
    while not (dispatcher.stopping and dispatcher.is_idle):
        for source, _ in (mailbox_only if dispatcher.is_full else both).poll():
            if source is router:
                _read(router, dispatcher, _READS_PER_TURN)
            else:
                mailbox.deliver()
        if stop.wanted and not dispatcher.stopping:
            log.info("stopping")
            dispatcher.stopping = True
    # What has arrived meanwhile gets `busy`, and not silence.
    _read(router, dispatcher, 500 * _READS_PER_TURN)


def _read(router: zmq.Socket[bytes], dispatcher: Dispatcher, at_most: int) -> None:
    with suppress(zmq.Again):
        for _ in range(at_most):
            *envelope, data = router.recv_multipart(zmq.NOBLOCK)
            dispatcher.receive(envelope, data)
            if dispatcher.is_full:
                break


def _send(router: zmq.Socket[bytes], envelope: Envelope, reply: bytes) -> None:
    for frame in envelope:
        router.send(frame, zmq.SNDMORE)
    router.send(reply)
