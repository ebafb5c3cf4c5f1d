"""Keeps those who share the console's token away from users' data.

A console whose key can only predict is the kind whose token is handed to the public. There a `user` would be
anybody's claim, and so would the id of a drawing.
"""

import asyncio
from contextlib import suppress
from typing import Any

from onlearn.client.aio import AsyncClient
from onlearn.protocol.errors import Forbidden, Unavailable, UnknownModel
from onlearn.protocol.requests import Name
from onlearn.protocol.validation import checked


class SharedToken:
    def __init__(self) -> None:
        self._key_teaches = False
        # Fair, so that one socket's requests stay in order while the key is tried.
        self._turn = asyncio.Lock()

    async def check(self, client: AsyncClient, fields: dict[str, Any]) -> None:
        is_personal = fields.get("user") is not None or fields["op"] in ("append", "discard")
        async with self._turn:
            if is_personal and not self._key_teaches:
                await _try_key(client, checked(fields.get("model"), Name, "`model`"))
                self._key_teaches = True


async def _try_key(client: AsyncClient, model: str) -> None:
    """A key file does not say its role, and `describe` is the harmless thing that `predict` keys lack."""
    try:
        with suppress(UnknownModel, Unavailable):
            await client.describe(model)
    except Forbidden as error:
        raise Forbidden(
            "`user`, `append` and `discard` need a writer's token, from `onlearn token`, "
            f"on a console whose key may not teach this model ({error.message})"
        ) from None
