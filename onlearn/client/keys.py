"""A client's key file: its own secret, and the public key of the daemon that it trusts."""

import os
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from onlearn.protocol.errors import Invalid

Z85 = Annotated[str, Meta(pattern=r"\A[0-9a-zA-Z.\-:+=^!/*?&<>()\[\]{}@%$#]{40}\Z")]
Z85_LENGTH = 40
# An ipc:// socket has no handshake for keys. There a routing id names one by this, and its public half.
NAMES_KEY = b"key:"


class ClientKey(Struct, frozen=True):
    name: str
    public: Z85
    secret: Z85
    server: Z85

    def __repr__(self) -> str:
        return f"<the key {self.name!r}>"


def find_key(given: str | os.PathLike[str] | None) -> ClientKey | None:
    """An empty `given` means none, whatever the environment says."""
    path = os.environ.get("ONLEARN_KEY") if given is None else given
    if not path:
        return None
    try:
        return msgspec.json.decode(Path(path).read_text(encoding="utf-8-sig"), type=ClientKey)
    except OSError as error:
        raise Invalid(f"the key file {path} cannot be read: {error.strerror}") from None
    except ValueError:
        raise Invalid(f"{path} is not a client's key file; make one with `onlearn keys make`") from None
