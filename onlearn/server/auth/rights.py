"""What each role may do. An operation that is not listed needs `admin`."""

from onlearn.protocol import requests
from onlearn.protocol.errors import Forbidden
from onlearn.server.auth.keyring import Key

_PREDICT = frozenset({"ping", "predict", "predict_many", "append", "discard"})
_LEARN = _PREDICT | {"learn", "learn_many", "feedback", "feedback_many", "describe"}


def check_not_revoked(key: Key) -> None:
    if not key.public:
        raise Forbidden(
            "this daemon does not know the key that was given, so it cannot hold the client to its rights; "
            "start the daemon with the --keys that made it, or leave out --key and ONLEARN_KEY"
        )
    if key.revoked is not None:
        raise Forbidden("this key has been revoked; ask the daemon's operator for a new one")


def check_rights(key: Key, request: requests.Request, models: tuple[str, ...]) -> None:
    """`models` are all the names in the request. Whether they exist plays no part, so nothing leaks."""
    op = request.op
    if key.role != "admin" and op not in (_LEARN if key.role == "learn" else _PREDICT):
        needed = "learn" if op in _LEARN else "admin"
        raise Forbidden(f"the key {key.name!r} has the role {key.role}; `{op}` needs a key with {needed}")
    if key.prefix and (op == "receipts" or not all(name.startswith(key.prefix) for name in models)):
        raise Forbidden(f"the key {key.name!r} reaches only the models whose names begin with {key.prefix!r}")
