"""Where a daemon started with no flags keeps its data and listens, so that clients find it."""

import hashlib
import os
from pathlib import Path

from platformdirs import user_state_path

# The shortest limit among the systems that have ipc:// sockets.
MAX_SOCKET_PATH = 103


def default_data_folder() -> Path:
    return user_state_path("onlearn") / "data"


def default_socket() -> Path:
    # Not the runtime folder: cron jobs and mail pipes would look for it elsewhere than a login does.
    path = user_state_path("onlearn") / "daemon.sock"
    if len(bytes(path)) <= MAX_SOCKET_PATH:
        return path
    return Path(f"/tmp/onlearn-{os.getuid()}") / f"{hashlib.sha256(bytes(path)).hexdigest()[:16]}.sock"


def default_endpoint() -> str:
    return f"ipc://{default_socket()}"
