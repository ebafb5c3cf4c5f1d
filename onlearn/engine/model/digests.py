"""Stable hashes that stand for ids, users and labels wherever their text must not be kept."""

from hashlib import blake2b

ID_BYTES = 16


def id_digest(user: str | None, id: str) -> bytes:
    return blake2b(f"{user or ''}\0{id}".encode(), digest_size=ID_BYTES).digest()


def digest(kind: str, value: object) -> int:
    """A signed 64-bit number, which is 0 only for None."""
    if value is None:
        return 0
    hashed = blake2b(f"{kind}\0{type(value).__name__}\0{value}".encode(), digest_size=8).digest()
    return int.from_bytes(hashed, "little", signed=True) or 1
