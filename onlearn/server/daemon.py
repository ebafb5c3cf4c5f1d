"""The daemon's life: open the folder, listen, serve, and stop without losing anything."""

import gc
import signal
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import structlog
import zmq

from onlearn._systemd import notify
from onlearn.engine.clock import Clock
from onlearn.engine.history.maintenance import ModelMaintenance
from onlearn.engine.runtime.engine import Engine
from onlearn.protocol.requests import Ordering
from onlearn.protocol.version import VERSION
from onlearn.sdk.registry import Registry
from onlearn.server.auth.authenticator import Authenticator
from onlearn.server.auth.keyring import Keyring
from onlearn.server.background import BackgroundThreads
from onlearn.server.callbacks import CallbackQueue
from onlearn.server.configuration import Configuration, budgets
from onlearn.server.dispatcher import Dispatcher
from onlearn.server.logging.rate_limiter import LogRateLimiter
from onlearn.server.logging.reporter import Reporter
from onlearn.server.process import prepare_process, when_memory_grows
from onlearn.server.settings import DaemonSettings
from onlearn.server.transport.bind import checked_endpoint, socket_path
from onlearn.server.transport.router import RouterSocket
from onlearn.store.disk import Disk
from onlearn.store.maintenance import StoreMaintenance
from onlearn.store.store import Store

log = structlog.get_logger()

# How long one socket is read before commits and other sockets get their turn.
_READING_SECONDS = 0.001
_LAST_REPLIES_SECONDS = 3.0


class Signals:
    def __init__(self, callbacks: CallbackQueue) -> None:
        self.stop = self.reload = False
        self.on_stop: Callable[[], None] = lambda: None
        # A signal that lands just before `poll` must still wake it.
        signal.set_wakeup_fd(callbacks.bell, warn_on_full_buffer=False)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: setattr(self, "stop", True))
        signal.signal(signal.SIGHUP, lambda *_: setattr(self, "reload", True))


def serve(
    settings: DaemonSettings,
    read_again: Callable[[], DaemonSettings],
    repeats: LogRateLimiter,
    disk: Disk | None = None,
    check_names: Callable[[tuple[str, ...]], None] | None = None,
) -> None:
    """Returns after SIGTERM or SIGINT. If it cannot start, its exception's message gives the cure."""
    prepare_process()
    callbacks = CallbackQueue()
    signals = Signals(callbacks)
    anywhere = settings.insecure or settings.keys is not None
    endpoints = [checked_endpoint(endpoint, anywhere) for endpoint in settings.listen]
    with ExitStack() as running:
        # The folder's lock comes first, so that a second daemon cannot take the first one's socket.
        store = running.enter_context(Store(Path(settings.data), disk))
        context = running.enter_context(zmq.Context())
        authenticator = None
        if settings.keys is not None:
            authenticator = Authenticator(
                Keyring(Path(settings.keys)), running.enter_context(context.socket(zmq.REP))
            )
        clock = Clock(time.time, time.monotonic, store.folder.last_written())
        engine = Engine(store, Registry(), clock, settings.limits, budgets(settings))
        maintenance = ModelMaintenance(engine)
        maintenance.finish_erasures()
        current_key = authenticator.current if authenticator else lambda key: key
        dispatcher = Dispatcher(engine, maintenance, callbacks, current_key, check_names)
        configuration = Configuration(engine, dispatcher, settings, read_again)

        # Keys are an option of a whole socket, so the endpoints that need none have another.
        ports: dict[bool, RouterSocket] = {}
        bound = []
        for endpoint in endpoints:
            path = socket_path(endpoint)
            if (guarded := authenticator is not None and path is None) not in ports:
                router = running.enter_context(context.socket(zmq.ROUTER))
                ports[guarded] = RouterSocket(router, lambda: engine.limits, authenticator, guarded)
                running.callback(ports[guarded].peers.close)
            bound.append(ports[guarded].bind(endpoint))
            if path is not None:
                running.callback(path.unlink, missing_ok=True)

        reporter = Reporter(engine, callbacks, repeats, lambda: configuration.settings.summary_seconds)
        running.callback(reporter.summarise)
        background = BackgroundThreads(
            maintenance,
            StoreMaintenance(store, time.monotonic),
            lambda handle: callbacks.post(partial(dispatcher.maintain, handle)),
            reporter.tick,
            when_memory_grows([partial(callbacks.post, port.peers.end_floods) for port in ports.values()]),
        )
        running.callback(background.stop)
        # This ends the background threads' work on the folder, which the next start takes up again.
        running.callback(store.committer.finish)
        running.callback(dispatcher.close)
        gc.freeze()
        log.info(
            "ready", endpoints=bound, data=settings.data, models=len(store.catalog.names), version=VERSION
        )
        notify("READY=1")

        signals.on_stop = partial(setattr, engine.cache, "is_stopping", True)
        _loop(list(ports.values()), authenticator, callbacks, dispatcher, signals, configuration.reload)
        _answer_the_last(list(ports.values()), dispatcher)
        for _ in dispatcher.workers[Ordering.LONG].map(maintenance.save_for_stop, engine.cache.loaded()):
            pass
    log.info("stopped")
    # Spares the exit a collection of all numba's objects.
    gc.freeze()


def _loop(
    ports: list[RouterSocket],
    authenticator: Authenticator | None,
    callbacks: CallbackQueue,
    dispatcher: Dispatcher,
    signals: Signals,
    reload: Callable[[], None],
) -> None:
    readers: dict[object, Callable[[], None]] = {callbacks.readable: callbacks.deliver}
    readers |= {port.router: partial(port.read, dispatcher, _READING_SECONDS) for port in ports}
    readers |= {port.peers.events: port.peers.refresh for port in ports}
    if authenticator is not None:
        readers[authenticator.socket] = authenticator.answer
    poller = zmq.Poller()
    for source in readers:
        poller.register(source, zmq.POLLIN)
    while not (dispatcher.admission.stopping and dispatcher.is_idle):
        seconds = dispatcher.connections.flush()
        for source, _ in poller.poll(None if seconds is None else round(1000 * seconds)):
            readers[source]()
        if signals.stop and not dispatcher.admission.stopping:
            log.info("stopping")
            notify("STOPPING=1")
            dispatcher.admission.stopping = True
            signals.on_stop()
        elif signals.reload and not dispatcher.admission.stopping:
            signals.reload = False
            reload()


def _answer_the_last(ports: list[RouterSocket], dispatcher: Dispatcher) -> None:
    """What has arrived meanwhile gets `busy`, and not silence. Slow readers get a moment more."""
    for port in ports:
        port.read(dispatcher, _LAST_REPLIES_SECONDS)
    deadline = time.monotonic() + _LAST_REPLIES_SECONDS
    while (seconds := dispatcher.connections.flush()) is not None and time.monotonic() < deadline:
        time.sleep(seconds)
