"""Binds the daemon's sockets. Without keys, it listens only where no other machine can reach it."""

import ipaddress
import os
import socket
from contextlib import suppress
from pathlib import Path

import zmq

from onlearn._paths import MAX_SOCKET_PATH, default_socket
from onlearn._refusal import Refused


def checked_endpoint(endpoint: str, anywhere: bool = False) -> str:
    """The endpoint in the form that ZeroMQ binds. Unless `anywhere`, TCP must be on loopback."""
    scheme, _, address = endpoint.partition("://")
    # An abstract socket, named with @, has no permissions.
    if scheme == "ipc" and address and address[0] not in "@*":
        if len(os.fsencode(address)) > MAX_SOCKET_PATH:
            raise Refused(f"the path in {endpoint} is over {MAX_SOCKET_PATH} bytes; choose a shorter one")
        return endpoint
    host, _, port = address.rpartition(":")
    if scheme != "tcp" or not (port == "*" or (port.isdecimal() and int(port) < 1 << 16)):
        raise Refused(f"{endpoint} is not an endpoint; write ipc:///PATH or tcp://127.0.0.1:PORT")
    host = "127.0.0.1" if host == "localhost" else host
    if anywhere:
        return f"tcp://{host}:{port}"
    with suppress(ValueError):
        if ipaddress.ip_address(host.strip("[]")).is_loopback:
            return f"tcp://{host}:{port}"
    raise Refused(
        f"refusing to listen on {endpoint}: anyone who could reach it could read and teach every model; "
        "make keys with `onlearn keys make` and pass --keys, or use tcp://127.0.0.1:PORT or ipc:///PATH, "
        "or pass --insecure if all of that network is trusted"
    )


def bind(router: zmq.Socket[bytes], endpoint: str) -> str:
    """Returns the endpoint as bound, with the port that the system chose."""
    try:
        if (path := socket_path(endpoint)) is not None:
            _make_way(path)
        router.setsockopt(zmq.IPV6, "[" in endpoint)
        router.bind(endpoint)
    except (zmq.ZMQError, OSError) as error:
        raise Refused(
            f"cannot listen on {endpoint}: {error.strerror}; choose another with --listen"
        ) from None
    return router.getsockopt_string(zmq.LAST_ENDPOINT)


def socket_path(endpoint: str) -> Path | None:
    return Path(endpoint.removeprefix("ipc://")) if endpoint.startswith("ipc://") else None


def _make_way(path: Path) -> None:
    """ZeroMQ would replace whatever is at the path, even another daemon's socket."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if path == default_socket() and path.parent.stat().st_uid != os.getuid():
        raise Refused(f"{path.parent} belongs to another user; choose another socket with --listen")
    if not path.exists():
        return
    if not path.is_socket():
        raise Refused(f"{path} exists and is not a socket; choose another path with --listen")
    with socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(1)
        with suppress(ConnectionRefusedError):
            probe.connect(str(path))
            raise Refused(
                f"{path} is in use by another daemon; stop that one, or choose another with --listen"
            )
