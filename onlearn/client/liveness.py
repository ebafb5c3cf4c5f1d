"""Tells a frozen daemon from a slow one on `ipc://`, without ZeroMQ's heartbeats.

A daemon's queue for such a connection is bounded, and libzmq 4.3.5 aborts if it finds a heartbeat behind a
full queue after the client has gone. Requests that were cancelled or timed out can fill it.
"""

import socket

_PAUSE_SECONDS = 1.0


class LivenessProbe:
    """Connects beside the requests. A running daemon's I/O thread greets it, however busy the others are."""

    def __init__(self, path: str, patience: float) -> None:
        # ZeroMQ's spelling of an abstract socket.
        self._path = "\0" + path[1:] if path.startswith("@") else path
        self._patience = patience
        self._socket: socket.socket | None = None
        self._began = 0.0

    def finds_frozen(self, now: float, waiting_since: float | None) -> bool:
        """It connects only while a reply is late, and never waits."""
        try:
            if self._socket is not None:
                self._socket.recv(1)
                self.close()
            elif waiting_since is not None and now - max(waiting_since, self._began) >= _PAUSE_SECONDS:
                self._began, self._socket = now, socket.socket(socket.AF_UNIX)
                self._socket.setblocking(False)
                self._socket.connect(self._path)
        except BlockingIOError:
            return now - self._began >= self._patience
        except OSError:
            # A daemon that has ended breaks the requests' own connection.
            self.close()
        return False

    def close(self) -> None:
        if self._socket is not None:
            self._socket.close()
            self._socket = None
