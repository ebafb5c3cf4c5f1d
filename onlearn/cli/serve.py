"""`onlearn serve`."""

import sys
from pathlib import Path

import click

from onlearn.cli.folders import data_option
from onlearn.cli.sizes import size
from onlearn.wire.places import default_endpoint


@click.command("serve")
@data_option
@click.option(
    "--listen",
    metavar="ENDPOINT",
    multiple=True,
    help="ipc:///PATH or tcp://127.0.0.1:PORT; may be repeated. By default, a socket that clients find.",
)
@click.option(
    "--memory-budget", type=size, default="2GiB", show_default=True, help="For the models in memory."
)
@click.option("--disk-budget", type=size, help="For all models' history, held samples and snapshots.")
def command(data: Path, listen: tuple[str, ...], memory_budget: int, disk_budget: int | None) -> None:
    """Run the daemon."""
    # Here, so that `--help` does not wait for numba, and logs are set up before anything can write one.
    import structlog

    from onlearn.server.logs import configure_logs

    configure_logs()
    from onlearn.engine.engine import Budgets
    from onlearn.server.daemon import Settings, serve
    from onlearn.server.listening import CannotListen
    from onlearn.store.errors import FolderRefused

    try:
        serve(Settings(data, listen or (default_endpoint(),), Budgets(memory_budget, disk_budget)))
    except (FolderRefused, CannotListen) as refusal:
        structlog.get_logger().error("start_refused", cause=str(refusal))
        sys.exit(1)
    except Exception:
        structlog.get_logger().exception("crashed")
        sys.exit(1)
