"""Writers with tokens, good and bad, and every request that one could send."""

import base64
import json
import time
from uuid import uuid4

import jwt
import msgspec

from onlearn import writer_token
from onlearn.protocol.operations import REQUESTS
from tests.gateways.console.running import SECRET


class Writer:
    """Under a new name, since a rate limit outlasts a test."""

    def __init__(self, console, models="m", **options):
        self.console, self.user = console, f"writer-{uuid4().hex}"
        self.token = writer_token(self.user, models, secret=SECRET, **options)

    def send(self, op, model="m", **fields):
        return self.console.post(
            f"/v1/{op}", {"model": model, **fields}, Authorization=f"Bearer {self.token}"
        )

    def __call__(self, op, **fields):
        reply = self.send(op, **fields).json
        assert reply.pop("ok"), reply
        return reply


def claims_of(token):
    return jwt.decode(token, options={"verify_signature": False})


def bad_tokens(own, user):
    """What the holder of the token `own` could offer in the name of `user`, or a faulty server sign."""
    claims = {**claims_of(own), "sub": user}
    header, _, signature = own.split(".")
    altered = base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=")

    def signed(**changes):
        return jwt.encode(
            {name: value for name, value in (claims | changes).items() if value is not None}, SECRET
        )

    return {
        "expired": signed(exp=int(time.time()) - 1),
        "altered": f"{header}.{altered}.{signature}",
        "unsigned": jwt.encode(claims, None, "none"),
        "stripped": f"{header}.{altered}.",
        "by another secret": jwt.encode(claims, "x" * 64),
        "by another algorithm": jwt.encode(claims, SECRET, "HS512"),
        "for ever": signed(exp=None),
        "in milliseconds": signed(exp=1000 * claims["exp"]),
        "for another service": signed(aud="shop"),
        "for nobody": signed(sub=None),
        "for an empty name": signed(sub=""),
        "with one text for its models": signed(models=claims["models"][0]),
    }


def every_request(model, x, user, label, lesson_id, held_id):
    """Each operation, bare and with each of its fields in turn, aimed at what `user` has in `model`."""
    values = {
        "x": x, "xs": [x], "y": "mine", "ys": ["mine"], "user": user, "label": label, "among": [label],
        "losses": [["act", label, 1]], "pattern": ".*", "before": "", "default": "mine", "weight": 100,
        "weights": [100], "columns": ["a"], "to": "copy", "extractor": "ink", "box": [100, 100], "ref": 1,
        "once": ["page", 1], "after": 0, "until": 10**6, "since": 0, "at": 0, "limit": 100, "top": 1000,
        "transfer": "t", "data": {"base64": ""}, "key": "shop", "if_version": 0,
    }  # fmt: skip
    for op, kind in sorted(REQUESTS.items()):
        fields = {field.name: field for field in msgspec.structs.fields(kind)}
        for id in (held_id, lesson_id) if fields.keys() & {"id", "ids"} else (None,):
            aimed = values | {"model": model, "id": id, "ids": [id]}
            aimed["before"] = time.time() if op in ("history", "forget", "rollback") else ""
            given = {name: aimed.get(name, field.type is bool or 1) for name, field in fields.items()}
            bare = {name: given[name] for name, field in fields.items() if field.required}
            yield op, None, bare
            yield from ((op, name, bare | {name: given[name]}) for name in sorted(given.keys() - bare.keys()))
