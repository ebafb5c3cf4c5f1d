"""Writers' tokens: JWTs that an application's server signs, and the gateway reads."""

import os
import time
from collections.abc import Iterable
from typing import Annotated

import jwt
from msgspec import Meta, Struct

from onlearn.protocol.errors import Forbidden, Invalid
from onlearn.protocol.requests import Name
from onlearn.protocol.validation import checked

SECRET_VARIABLE = "ONLEARN_WRITER_SECRET"
_ALGORITHM, _AUDIENCE = "HS256", "onlearn"
# Every visitor holds a signature against which to try guesses.
_SHORTEST_SECRET = 32
# A token cannot be revoked, so its life is bounded. The signer's clock may be a little ahead.
_LONGEST_SECONDS, _CLOCK_SKEW = 86_400, 300


class Claims(Struct, frozen=True):
    sub: Name
    models: Annotated[list[Name], Meta(min_length=1)]
    exp: float
    # It multiplies the rate limits.
    rate: Annotated[float, Meta(ge=0.01, le=1000)] = 1.0

    def check_not_expired(self) -> None:
        if time.time() >= self.exp:
            raise Forbidden("this writer's token has expired; get a new one", expired=True)


def writer_token(
    user: str, models: str | Iterable[str], *, seconds: int = 900, rate: float = 1, secret: str | None = None
) -> str:
    """A token with which a browser acts as `user` on `models`, for `seconds`, which is a day at most.

    `rate` multiplies the user's rate limits. `secret` is the gateway's, by default `ONLEARN_WRITER_SECRET`.
    """
    if (secret := read_secret(secret)) is None:
        raise Invalid(f"set {SECRET_VARIABLE} to the secret that the gateway has")
    if not 1 <= seconds <= _LONGEST_SECONDS:
        raise Invalid(f"a writer's token may last from 1 to {_LONGEST_SECONDS:,} seconds")
    claims = {
        "sub": checked(user, Name, "the user"),
        "models": [models] if isinstance(models, str) else list(models),
        "exp": int(time.time() + seconds),
        "aud": _AUDIENCE,
        "rate": rate,
    }
    checked(claims, Claims, "a writer's token")
    return jwt.encode(claims, secret, _ALGORITHM)


def read_secret(given: str | None = None) -> str | None:
    """The one that is given, or else the environment's."""
    secret = (os.environ.get(SECRET_VARIABLE, "") if given is None else given).strip()
    if secret and len(secret) < _SHORTEST_SECRET:
        raise Invalid(
            f"{SECRET_VARIABLE} needs at least {_SHORTEST_SECRET} characters; "
            "make it with `openssl rand -hex 32`"
        )
    return secret or None


def read_token(token: str, secret: str) -> Claims:
    try:
        signed = jwt.decode(
            token,
            secret,
            [_ALGORITHM],
            audience=_AUDIENCE,
            options={"verify_exp": False, "verify_iat": False},
        )
        claims = checked(signed, Claims, "its claims")
    except (jwt.InvalidTokenError, Invalid, UnicodeError) as error:
        raise Forbidden(f"this is no valid writer's token: {error}") from None
    claims.check_not_expired()
    if not claims.exp <= time.time() + _LONGEST_SECONDS + _CLOCK_SKEW:
        raise Forbidden("a writer's token may last a day at most; give `exp` in seconds since 1970")
    return claims
