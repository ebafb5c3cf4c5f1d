"""A daemon that lasts for one piece of work."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from onlearn.client.sync import Client
from onlearn.testing.daemon import Daemon

# A fit or a compilation may take long over one request, and the daemon is ours to wait for.
_TIMEOUT = 7 * 24 * 3600.0


@contextmanager
def scratch_client(warn: Callable[[str], None]) -> Iterator[Client]:
    """The daemon's log goes with it, so what it says of faulty plugins is passed on at the end."""
    with (
        tempfile.TemporaryDirectory(prefix="onlearn-") as folder,
        Daemon(Path(folder) / "data") as daemon,
        Client(daemon.endpoint, key="", timeout=_TIMEOUT, wait=10) as client,
    ):
        try:
            yield client
        finally:
            # It has nothing worth a clean stop.
            daemon.kill()
            for fault in dict.fromkeys(map(_fault, daemon.logs())):
                for line in fault.splitlines():
                    warn(line)


def _fault(entry: dict[str, Any]) -> str:
    match entry["event"]:
        case "plugin_not_loaded":
            return f"The plugin {entry['source']} could not be loaded: {entry['cause']}"
        case "plugin_name_clash":
            return f"Both {' and '.join(entry['sources'])} offer the {entry['kind']} {entry['name']}."
        case "plugin_failed":
            return f"The log of the failure of {entry['plugin']}:\n{entry['exception']}"
    return ""
