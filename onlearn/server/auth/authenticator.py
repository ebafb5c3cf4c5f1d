"""Decides who may connect, and whose key a request came with. It runs on the serving thread."""

from collections.abc import Callable
from contextlib import suppress

import structlog
import zmq
from zmq.utils import z85

from onlearn.client.keys import NAMES_KEY, Z85_LENGTH
from onlearn.server.auth.keyring import BadKeys, Key, Keyring

log = structlog.get_logger()

_HANDSHAKES_PER_TURN = 64
# Stands for a key that is no longer in the file at all.
_REMOVED = Key("(removed)", "", "predict", revoked=1.0)


class Authenticator:
    """The authenticator of ZeroMQ's ZAP protocol."""

    def __init__(self, keyring: Keyring, socket: zmq.Socket[bytes]) -> None:
        """`socket` is a new REP socket."""
        self._keyring = keyring
        self._secret = keyring.server().secret
        self._version = self._file_version()
        self._keys = {key.public: key for key in keyring.clients()}
        self.socket = socket
        socket.linger = 0
        socket.bind("inproc://zeromq.zap.01")

    def guard(self, router: zmq.Socket[bytes], next_handshake: Callable[[], int]) -> None:
        self._next_handshake = next_handshake
        router.curve_server = True
        router.curve_secretkey = self._secret.encode()
        router.zap_domain = b"onlearn"

    def answer(self) -> None:
        self._refresh()
        with suppress(zmq.Again):
            for _ in range(_HANDSHAKES_PER_TURN):
                version, number, _domain, address, _id, mechanism, *secrets = self.socket.recv_multipart(
                    zmq.NOBLOCK
                )
                public = z85.encode(secrets[0]) if mechanism == b"CURVE" else b""
                key = self._keys.get(public.decode())
                admitted = key is not None and key.revoked is None
                if not admitted:
                    log.warning("connection_refused", address=address.decode(), key=key and key.name)
                holder = b"%s%d" % (public, self._next_handshake())
                self.socket.send_multipart(
                    [version, number, b"200" if admitted else b"400", b"", holder, b""]
                )

    def holder_of(self, frame: zmq.Frame) -> tuple[Key, int]:
        """A request's key, and the number of its connection's handshake.

        The key is looked up every time. That ends a revoked key's open connections, and fails closed.
        """
        try:
            holder = str(frame.get("User-Id"))
        except zmq.ZMQError:
            return _REMOVED, 0
        return self.find(holder[:Z85_LENGTH]), int(holder[Z85_LENGTH:])

    def current(self, key: Key) -> Key:
        return self.find(key.public)

    def find(self, public: str) -> Key:
        self._refresh()
        return self._keys.get(public, _REMOVED)

    def _refresh(self) -> None:
        if (version := self._file_version()) != self._version:
            self._version = version
            try:
                self._keys = {key.public: key for key in self._keyring.clients()}
            except BadKeys as problem:
                # The old list may hold the very key that someone was trying to take out.
                self._keys = {}
                log.error("keys_unreadable", cause=str(problem))
            else:
                working = [key.name for key in self._keys.values() if key.revoked is None]
                log.info("keys_changed", keys=len(working), revoked=len(self._keys) - len(working))

    def _file_version(self) -> tuple[int, ...]:
        try:
            status = self._keyring.clients_file.stat()
        except OSError:
            return ()
        return status.st_ino, status.st_ctime_ns, status.st_size


def named_key(authenticator: Authenticator | None, routing_id: bytes) -> Key:
    """It needs no proof: whoever reaches a socket without keys could have every right by naming none."""
    public = routing_id[len(NAMES_KEY) :][:Z85_LENGTH].decode(errors="replace")
    return _REMOVED if authenticator is None else authenticator.find(public)
