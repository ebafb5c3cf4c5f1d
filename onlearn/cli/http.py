"""What `onlearn console` and `onlearn serve --http` share, and the thread on which the latter answers."""

import asyncio
import os
import re
import secrets
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from functools import partial

import click
import structlog
from msgspec.structs import replace

from onlearn._refusal import Refused
from onlearn.client.aio import AsyncClient
from onlearn.client.tokens import SECRET_VARIABLE, read_secret
from onlearn.gateways.console.access import Access
from onlearn.gateways.console.addresses import read_host, read_listen, read_origin
from onlearn.gateways.console.serving import listening
from onlearn.protocol.errors import Invalid
from onlearn.server.settings import DaemonSettings
from onlearn.testing.daemon import socket_scratch_parent

_TOKEN_VARIABLE, _METRICS_VARIABLE = "ONLEARN_CONSOLE_TOKEN", "ONLEARN_METRICS_TOKEN"
# What a WebSocket's subprotocol may hold.
_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]*", re.ASCII)
# The daemon may take a while over its folder, and ends the gateway with itself.
_WAIT = 30


def access_from_environment(hosts: Iterable[str], origins: Iterable[str]) -> Access:
    token, metrics_token = _token_in(_TOKEN_VARIABLE), _token_in(_METRICS_VARIABLE)
    if token and token == metrics_token:
        raise click.UsageError(
            f"{_METRICS_VARIABLE} would open the whole console; give it a token of its own"
        )
    try:
        secret = read_secret()
    except Invalid as error:
        raise click.UsageError(error.message) from None
    if secret in (token, metrics_token):
        raise click.UsageError(f"{SECRET_VARIABLE} is the same as a token; give it a secret of its own")
    token = token or secrets.token_urlsafe(24)
    return Access(token, frozenset(hosts), frozenset(origins), metrics_token or None, secret)


def address_to_print(url: str, access: Access) -> str:
    """With the token, if we made it. That is not for the log, which more people may read."""
    return url if _token_in(_TOKEN_VARIABLE) else f"{url}#token={access.token}"


def _token_in(variable: str) -> str:
    token = os.environ.get(variable, "").strip()
    if not _TOKEN.fullmatch(token):
        raise click.UsageError(
            f"{variable} has a character that a browser cannot send on a WebSocket; "
            "use letters, digits, - and _, as `openssl rand -hex 32` does"
        )
    return token


@contextmanager
def beside_daemon(
    settings: DaemonSettings, output: int
) -> Iterator[Callable[[DaemonSettings], DaemonSettings]]:
    """Answers HTTP while the block runs, and writes its address to the descriptor `output`.

    It gives a function that adds the gateway's own socket to the daemon's settings.
    """
    try:
        listen = read_listen(settings.http or "")
        access = access_from_environment(
            map(read_host, settings.allow_host), map(read_origin, settings.allow_origin)
        )
    except (ValueError, click.UsageError) as error:
        raise Refused(str(error)) from None
    with ExitStack() as running:
        # The user's endpoints may all ask for keys, or have a port that is not known yet.
        folder = running.enter_context(
            tempfile.TemporaryDirectory(prefix="onlearn-", dir=socket_scratch_parent())
        )
        endpoint = f"ipc://{folder}/socket"
        connect = partial(AsyncClient, endpoint, key="", wait=_WAIT, limits=settings.limits)
        url = running.enter_context(_on_a_thread(connect, listen, access))
        structlog.get_logger().info("http_listening", url=url)
        os.write(output, f"{address_to_print(url, access)}\n".encode())
        yield lambda given: replace(given, listen=[*given.listen, endpoint])


@contextmanager
def _on_a_thread(
    connect: Callable[[], AsyncClient], listen: tuple[str, int], access: Access
) -> Iterator[str]:
    """A child process would outlive a daemon that is killed, and keep its port."""
    started: Future[str] = Future()
    stopped: Future[None] = Future()

    async def answer() -> None:
        try:
            async with listening(connect, *listen, access, "--http") as url:
                started.set_result(url)
                await asyncio.wrap_future(stopped)
        except Exception as error:
            if started.done():
                raise
            started.set_exception(error)

    thread = threading.Thread(target=asyncio.run, args=[answer()], name="http")
    thread.start()
    try:
        yield started.result()
    finally:
        stopped.set_result(None)
        thread.join()
