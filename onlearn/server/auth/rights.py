"""Holds a key to its role and its prefix."""

from typing import get_args

from onlearn.protocol.errors import Forbidden
from onlearn.protocol.requests import Request, Role
from onlearn.server.auth.keyring import Key

_RANKS = {role: rank for rank, role in enumerate(get_args(Role))}


def check_not_revoked(key: Key) -> None:
    if not key.public:
        raise Forbidden(
            "this daemon does not know the key that was given, so it cannot hold the client to its rights; "
            "start the daemon with the --keys that made it, or leave out --key and ONLEARN_KEY"
        )
    if key.revoked is not None:
        raise Forbidden("this key has been revoked; ask the daemon's operator for a new one")


def check_rights(key: Key, request: Request, models: tuple[str, ...]) -> None:
    """`models` are all the names in the request. Whether they exist plays no part, so nothing leaks."""
    if _RANKS[key.role] < _RANKS[needed := request.least_role]:
        what = f"`{request.op}`" if needed == request.role else f"`{request.op}` with these fields"
        raise Forbidden(f"the key {key.name!r} has the role {key.role}; {what} needs a key with {needed}")
    if key.prefix and (request.sees_all_models or not all(name.startswith(key.prefix) for name in models)):
        raise Forbidden(f"the key {key.name!r} reaches only the models whose names begin with {key.prefix!r}")
