"""The keys folder: the daemon's own secret, and the public keys of its clients with their rights."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec
import zmq
from msgspec import Struct
from msgspec.structs import replace

from onlearn._refusal import Refused
from onlearn.client.keys import Z85, ClientKey
from onlearn.protocol.errors import suggest
from onlearn.protocol.requests import Name, Role
from onlearn.store.disk import Disk

T = TypeVar("T")


class BadKeys(Refused):
    """A keys folder that cannot be used or changed so."""


class Key(Struct, frozen=True, forbid_unknown_fields=True):
    name: Name
    public: Z85
    role: Role
    # It reaches only the models whose names begin so.
    prefix: str = ""
    made: float = 0.0
    revoked: float | None = None


class ServerKey(Struct, frozen=True):
    public: Z85
    secret: Z85


class Keyring:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.clients_file = folder / "clients.json"
        self._server_file = folder / "server.json"

    def server(self) -> ServerKey:
        return self._read(self._server_file, ServerKey)

    def clients(self) -> list[Key]:
        return self._read(self.clients_file, list[Key])

    def make(self, name: str, role: Role, prefix: str, out: Path) -> Key:
        """Writes the client's file to `out`. The folder keeps only its public half."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self._locked():
            if not self._server_file.exists() and not self.clients_file.exists():
                self._replace(self._server_file, ServerKey(*_new_pair()))
            keys = self.clients() if self.clients_file.exists() else []
            if any(key.name == name for key in keys):
                # Even a revoked one: the history tells lessons apart by that name alone.
                raise BadKeys(f"there is, or was, a key named {name!r}; choose another name")
            public, secret = _new_pair()
            key, own = (
                Key(name, public, role, prefix, time.time()),
                ClientKey(name, public, secret, self.server().public),
            )
            try:
                with open(out, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                    file.write(_as_json(own))
            except FileExistsError:
                raise BadKeys(f"{out} exists, and may be a key in use; choose another with --out") from None
            self._replace(self.clients_file, [*keys, key])
        return key

    def revoke(self, name: str) -> Key:
        self.clients()
        with self._locked():
            keys = {key.name: key for key in self.clients()}
            if name not in keys:
                raise BadKeys(f"there is no key named {name!r}; {suggest(name, keys)}")
            keys[name] = replace(keys[name], revoked=keys[name].revoked or time.time())
            self._replace(self.clients_file, list(keys.values()))
        return keys[name]

    def _read(self, path: Path, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=kind)
        except FileNotFoundError:
            raise BadKeys(f"{path} is missing; make a first key with `onlearn keys make`") from None
        except OSError as error:
            raise BadKeys(f"{path} cannot be read: {error.strerror}") from None
        except ValueError as error:
            raise BadKeys(f"{path} is damaged ({error}); mend it, or make the keys anew") from None

    def _replace(self, path: Path, value: object) -> None:
        disk, draft = Disk(), path.with_suffix(".new")
        disk.write(draft, [_as_json(value)])
        if os.geteuid() == 0:
            # Root may be making a key for a daemon that runs as the folder's owner.
            owner = self.folder.stat()
            os.chown(draft, owner.st_uid, owner.st_gid)
        disk.sync(draft)
        disk.rename(draft, path)
        disk.sync(self.folder)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        descriptor = os.open(self.folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)


def _new_pair() -> tuple[str, str]:
    public, secret = zmq.curve_keypair()
    return public.decode(), secret.decode()


def _as_json(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value)) + b"\n"
