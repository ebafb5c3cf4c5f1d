"""`onlearn serve`."""

import os
import sys
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import click

from onlearn._refusal import Refused
from onlearn.cli.compiling_ahead import compiling_ahead


@click.command("serve")
@click.option(
    "--config",
    metavar="FILE",
    type=click.Path(path_type=Path),
    envvar="ONLEARN_CONFIG",
    help="A TOML file of settings and models, which SIGHUP reads again.",
)
@click.option("--data", metavar="DIR", help="The data folder, if not this user's own.")
@click.option(
    "--listen",
    metavar="ENDPOINT",
    multiple=True,
    help="ipc:///PATH or tcp://HOST:PORT; may be repeated. By default, a socket that clients find.",
)
@click.option("--keys", metavar="DIR", help="Over TCP, admit only the keys that `onlearn keys` made here.")
@click.option("--insecure", is_flag=True, help="Listen beyond loopback without keys.")
@click.option(
    "--http", metavar="HOST:PORT", help="Also serve the HTTP API and the console, as on 127.0.0.1:8750."
)
@click.option(
    "--allow-host", metavar="NAME", multiple=True, help="Answer HTTP under this name too; may be repeated."
)
@click.option(
    "--allow-origin", metavar="ORIGIN", multiple=True, help="Let pages from here call the HTTP API."
)
@click.option("--memory-budget", metavar="SIZE", help="For the models in memory.  [default: 2GiB]")
@click.option("--disk-budget", metavar="SIZE", help="For all models' history, held samples and snapshots.")
@click.option("--log-level", metavar="LEVEL", help="info, warning or error.  [default: info]")
@click.option("--summary-seconds", metavar="N", help="The time between summaries in the log.  [default: 60]")
@click.option(
    "--compile-ahead", metavar="BOOL", help="Compile the default learners while idle.  [default: true]"
)
@click.option("--limit", metavar="NAME=VALUE", multiple=True, help="Such as labels=100; may be repeated.")
def serve_command(config: Path | None, limit: tuple[str, ...], **flags: Any) -> None:
    """Run the daemon.

    Each setting may also come from the file, or from a variable such as ONLEARN_DATA.
    """
    # Here, so that `--help` does not wait for the engine, and logs are set up before anything can write one.
    import structlog

    from onlearn.server.logging.setup import configure_logs

    log = structlog.get_logger()
    # The logs silence standard output, on which the HTTP address is to go.
    output = os.dup(1) if sys.stdout else os.open(os.devnull, os.O_WRONLY)
    repeats = configure_logs()
    from onlearn.server.settings import read_settings

    flags = {name: list(value) if isinstance(value, tuple) else value for name, value in flags.items()}
    flags |= {"limits": dict(pair.partition("=")[::2] for pair in limit)}
    read = partial(read_settings, config, os.environ, {name: value for name, value in flags.items() if value})
    try:
        settings = read()
        from onlearn.server.daemon import serve

        with compiling_ahead() if settings.compile_ahead else nullcontext():
            if settings.http is None:
                os.close(output)
                serve(settings, read, repeats)
            else:
                from onlearn.cli.http import beside_daemon

                with beside_daemon(settings, output) as with_socket:
                    serve(with_socket(settings), lambda: with_socket(read()), repeats)
    except Refused as refusal:
        log.error("start_refused", cause=str(refusal))
        sys.exit(1)
    except Exception:
        log.exception("crashed")
        sys.exit(1)
