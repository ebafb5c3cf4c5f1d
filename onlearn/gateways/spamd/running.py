"""Runs the gateway until a signal stops it."""

import asyncio
import os
import socket
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import structlog

from onlearn._refusal import Refused
from onlearn.client.plans import carry_out
from onlearn.gateways.lifetime import reassure_systemd, stop_signal
from onlearn.gateways.spamd.answering import Answerer, Door
from onlearn.gateways.spamd.gateway import Gateway, SpamdSettings
from onlearn.mail.plans import ready_plan
from onlearn.protocol.errors import OnlearnError

log = structlog.get_logger()

Address = tuple[str, int] | Path

_BACKLOG = 256
_REPORT_SECONDS, _CHORE_SECONDS = 60, 2


def run(
    answerer: Answerer,
    doors: Sequence[tuple[Address, Door]],
    settings: SpamdSettings,
    report: Callable[[], None],
) -> None:
    """`report` logs the warnings that were held back as repeats."""
    with ExitStack() as stack:
        listeners = {stack.enter_context(_listen(address)): door for address, door in doors}
        for path in (address for address, _ in doors if isinstance(address, Path)):
            stack.callback(path.unlink, missing_ok=True)
        asyncio.run(_serve(answerer, listeners, settings, report))
    log.info("stopped")


async def _serve(
    answerer: Answerer,
    listeners: dict[socket.socket, Door],
    settings: SpamdSettings,
    report: Callable[[], None],
) -> None:
    stop = stop_signal()
    gateway = Gateway(answerer, settings)
    for listener, door in listeners.items():
        gateway.listen(listener, door)
    try:
        about = await asyncio.to_thread(carry_out, ready_plan(answerer.model), answerer.client.request)
        for alarm in about["alarms"]:
            if alarm["alarm"] == "rules_outdated":
                log.warning("mail_model_outdated", cause=alarm["message"])
    except OnlearnError as error:
        # The daemon may start after us. Every request tries again.
        log.warning("spamd_waiting", cause=error.message)
    log.info("ready", listen=[_name(each.getsockname()) for each in listeners], model=answerer.model)
    chores = [answerer.thresholds.refresh, gateway.refresh_accounts]
    chores += [answerer.spool.deliver] if answerer.spool else []
    await asyncio.gather(
        reassure_systemd(stop), _keep_reporting(report, stop), *(_repeat(chore, stop) for chore in chores)
    )
    log.info("stopping")
    await gateway.close()


async def _repeat(chore: Callable[[], None], stop: asyncio.Event) -> None:
    while not stop.is_set():
        try:
            await asyncio.to_thread(chore)
        except (OnlearnError, OSError) as error:
            log.warning("spamd_chore_failed", cause=str(error))
        with suppress(TimeoutError):
            await asyncio.wait_for(stop.wait(), _CHORE_SECONDS)


async def _keep_reporting(report: Callable[[], None], stop: asyncio.Event) -> None:
    """Every minute, and once more at the stop."""
    while not stop.is_set():
        with suppress(TimeoutError):
            await asyncio.wait_for(stop.wait(), _REPORT_SECONDS)
        report()


def _listen(address: Address) -> socket.socket:
    try:
        if isinstance(address, Path):
            return _listen_on_path(address)
        family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        listener = socket.create_server(address, family=family, backlog=_BACKLOG)
        # The client speaks first, so we need not wake up before it has.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_DEFER_ACCEPT, 1)
        return listener
    except OSError as error:
        needs_right = isinstance(error, PermissionError) and not isinstance(address, Path)
        cure = "grant CAP_NET_BIND_SERVICE, or choose a port from 1024" if needs_right else "choose another"
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror or str(error)
        raise Refused(f"cannot listen on {_name(address)}: {cause}; {cure} with --listen") from None


def _listen_on_path(path: Path) -> socket.socket:
    """The socket is open to the gateway's user and group, whatever the umask."""
    if path.is_socket():
        with socket.socket(socket.AF_UNIX) as probe:
            probe.settimeout(1)
            try:
                probe.connect(str(path))
            except ConnectionRefusedError:
                # Left by a gateway that was killed.
                path.unlink()
    umask = os.umask(0o117)
    try:
        return socket.create_server(str(path), family=socket.AF_UNIX, backlog=_BACKLOG)
    finally:
        os.umask(umask)


def _name(address: Address | str) -> str:
    if not isinstance(address, tuple):
        return str(address)
    host, port = address[:2]
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
