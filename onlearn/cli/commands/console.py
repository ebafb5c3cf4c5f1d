"""`onlearn console`."""

import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import click

from onlearn._refusal import Refused
from onlearn.cli.options import connect_option, key_option, wait_option
from onlearn.gateways.console.addresses import read_host, read_listen, read_origin
from onlearn.protocol.errors import Invalid

if TYPE_CHECKING:
    from onlearn.client.aio import AsyncClient
    from onlearn.gateways.console.access import Access


@click.command("console")
@click.option(
    "--listen",
    metavar="HOST:PORT",
    type=read_listen,
    default="127.0.0.1:8750",
    show_default=True,
    help="Port 0 picks a free one.",
)
@click.option(
    "--allow-host",
    metavar="NAME",
    type=read_host,
    multiple=True,
    help="Answer to this name as well as to loopback's; may be repeated.",
)
@click.option(
    "--allow-origin",
    metavar="ORIGIN",
    type=read_origin,
    multiple=True,
    help="Let pages from here, such as https://app.example.org, call /v1; may be repeated.",
)
@connect_option
@key_option
@wait_option
def console_command(
    listen: tuple[str, int],
    allow_host: tuple[str, ...],
    allow_origin: tuple[str, ...],
    connect: str | None,
    key_file: str | None,
    wait: float,
) -> None:
    """Serve the web console, /metrics, /healthz and the protocol as JSON.

    Its token is the one in ONLEARN_CONSOLE_TOKEN, or else one that it makes and prints. /metrics names
    models only to a scraper with that token, or the one in ONLEARN_METRICS_TOKEN, which opens nothing else.
    With ONLEARN_WRITER_SECRET, it also takes the tokens that `onlearn token` signs.
    """
    # Here, so that `--help` stays quick.
    import asyncio

    import structlog

    from onlearn.cli.http import access_from_environment
    from onlearn.client.aio import AsyncClient
    from onlearn.server.logging.setup import configure_logs

    access = access_from_environment(allow_host, allow_origin)
    new_client = partial(AsyncClient, connect, key=key_file, wait=wait)
    try:
        new_client().close()
    except Invalid as error:
        raise click.UsageError(error.message) from error

    configure_logs(keep_output=True)
    try:
        asyncio.run(_serve(new_client, listen, access))
    except Refused as refusal:
        structlog.get_logger().error("start_refused", cause=str(refusal))
        sys.exit(1)


async def _serve(new_client: Callable[[], "AsyncClient"], listen: tuple[str, int], access: "Access") -> None:
    import structlog

    from onlearn.cli.http import address_to_print
    from onlearn.gateways.console.serving import listening
    from onlearn.gateways.lifetime import reassure_systemd, stop_signal

    log, stop = structlog.get_logger(), stop_signal()
    async with listening(new_client, *listen, access) as url:
        print(address_to_print(url, access), flush=True)
        log.info("ready", url=url)
        await reassure_systemd(stop)
        log.info("stopping")
    log.info("stopped")
