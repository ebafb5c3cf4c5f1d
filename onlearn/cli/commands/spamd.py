"""`onlearn spamd`."""

import ipaddress
import pwd
import re
import socket
import sys
from contextlib import suppress
from pathlib import Path

import click

from onlearn._refusal import Refused
from onlearn.cli.mail_options import threshold_options
from onlearn.cli.options import connect_option, key_option, open_client, wait_option
from onlearn.mail.plans import DEFAULT_MODEL
from onlearn.mail.thresholds import Thresholds
from onlearn.protocol.sizes import parse_size

_PATH = click.Path(path_type=Path)


def _size(text: str) -> int:
    try:
        return parse_size(str(text))
    except ValueError as problem:
        raise click.BadParameter(str(problem)) from None


def _address(text: str) -> tuple[str, int] | Path:
    if "/" in text and "://" not in text:
        return Path(text)
    found = re.fullmatch(r"(?:\[([^\]]+)\]|([^:/]+)):([0-9]{1,5})", text)
    if found is None or int(found[3]) >= 1 << 16:
        raise click.BadParameter(f"{text!r} is not an address; write 127.0.0.1:783, [::1]:783 or /PATH")
    return found[1] or found[2], int(found[3])


def _loopback() -> list[tuple[str, int]]:
    """spamc tries IPv6 first, and logs an error for every message if nothing listens there."""
    with suppress(OSError), socket.create_server(("::1", 0), family=socket.AF_INET6):
        return [("127.0.0.1", 783), ("::1", 783)]
    return [("127.0.0.1", 783)]


def _network(text: str) -> ipaddress.IPv4Network | ipaddress.IPv6Network:
    try:
        return ipaddress.ip_network(text)
    except ValueError as error:
        raise click.BadParameter(f"{error}; write one network, such as 192.0.2.0/24") from None


def _trusted(text: str) -> str | ipaddress.IPv4Network | ipaddress.IPv6Network:
    with suppress(KeyError):
        return str(int(text) if text.isdecimal() else pwd.getpwnam(text).pw_uid)
    if not re.fullmatch(r"[\d./]+|.*:.*", text):
        raise click.BadParameter(f"there is no account {text!r}; give an account or a network")
    return _network(text)


@click.command("spamd")
@click.option(
    "--listen",
    metavar="HOST:PORT",
    type=_address,
    multiple=True,
    help="Or the path of a Unix socket; may be repeated. Its clients can teach.",
)
@click.option(
    "--verdicts-on",
    envvar="SPAMD_VERDICTS_ON",
    metavar="HOST:PORT",
    type=_address,
    multiple=True,
    help="As --listen, but with no lessons and no words in reports.  "
    "[default: 127.0.0.1:783 and [::1]:783, without --listen]",
)
@click.option("--teach-socket", type=_PATH, help="Also listen on this Unix socket, which takes lessons.")
@click.option(
    "--report-socket", type=_PATH, help="As --teach-socket, but it teaches a mail's attached messages."
)
@click.option(
    "--spool",
    metavar="FOLDER",
    type=_PATH,
    help="Teach the lessons that wait here.",
)
@threshold_options
@click.option("--model", metavar="NAME", default=DEFAULT_MODEL, show_default=True, help="Made if need be.")
@click.option(
    "--allow",
    metavar="NETWORK",
    type=_network,
    multiple=True,
    help="Serve these addresses as well as loopback; may be repeated.",
)
@click.option(
    "--trust",
    envvar="SPAMD_TRUST",
    metavar="ACCOUNT|NETWORK",
    type=_trusted,
    multiple=True,
    help="It may name any user, as root and the usual accounts of mail servers may; may be repeated.",
)
@click.option("--no-tell", is_flag=True, help="Refuse TELL, so that clients cannot teach.")
@click.option("--max-size", type=_size, default="64MiB", show_default=True, help="Of a message, unpacked.")
@click.option(
    "--timeout",
    metavar="SECONDS",
    type=click.FloatRange(0, 86_400, min_open=True),
    default=30.0,
    show_default=True,
    help="For a client to send its request, and again to take the reply.",
)
@connect_option
@key_option
@wait_option
def spamd_command(
    listen: tuple[tuple[str, int] | Path, ...],
    verdicts_on: tuple[tuple[str, int] | Path, ...],
    teach_socket: Path | None,
    report_socket: Path | None,
    spool: Path | None,
    threshold: float,
    thresholds: Path | None,
    model: str,
    allow: tuple[ipaddress.IPv4Network | ipaddress.IPv6Network, ...],
    trust: tuple[str | ipaddress.IPv4Network | ipaddress.IPv6Network, ...],
    no_tell: bool,
    max_size: int,
    timeout: float,
    connect: str | None,
    key_file: str | None,
    wait: float,
) -> None:
    """Filter mail for spamc, Exim and other clients of SpamAssassin."""
    if no_tell and (teach_socket or report_socket or spool):
        raise click.UsageError(
            "--no-tell would refuse every lesson; leave it out, since --verdicts-on takes none"
        )
    if spool and not spool.is_dir():
        raise click.BadParameter(f"there is no folder {spool}", param_hint="--spool")
    client, required = open_client(connect, key_file, wait), Thresholds(threshold, thresholds)

    # Here, so that `--help` stays quick, and logs are set up before anything can write one.
    import structlog

    from onlearn.server.logging.setup import configure_logs

    repeats = configure_logs()
    from onlearn.gateways.spamd.answering import Answerer, Door
    from onlearn.gateways.spamd.gateway import LOOPBACK, SpamdSettings
    from onlearn.gateways.spamd.running import Address, run
    from onlearn.gateways.spamd.spool import LessonSpool

    doors: list[tuple[Address, Door]] = [(address, Door.PRIVATE) for address in listen]
    doors += [(address, Door.PUBLIC) for address in (verdicts_on if verdicts_on or listen else _loopback())]
    doors += [
        (path, door) for path, door in ((teach_socket, Door.PRIVATE), (report_socket, Door.REPORTS)) if path
    ]
    answerer = Answerer(
        client, model, required, LessonSpool(spool, client, model, max_size) if spool else None
    )
    settings = SpamdSettings((*LOOPBACK, *allow), not no_tell, max_size, timeout, trust)
    try:
        with client:
            run(answerer, doors, settings, repeats.report)
    except Refused as refusal:
        structlog.get_logger().error("start_refused", cause=str(refusal))
        sys.exit(1)
