"""The newest lessons of a model, which the page shows first and `history` gives last."""

import time
from typing import Annotated, Any

from msgspec import Meta, Struct

from onlearn.client.aio import AsyncClient
from onlearn.gateways.console.replies import Reply
from onlearn.protocol.requests import Count, Label, Name

_SECONDS = 2.0
_OUTCOME = ("seq", "time", "y", "predicted", "corrected", "errors")


class Wanted(Struct, forbid_unknown_fields=True):
    model: Name
    after: Count
    until: Count
    count: Annotated[int, Meta(ge=1, le=5000)]
    user: Name | None = None
    label: Label | None = None
    if_serial: Count | None = None
    # A chart needs no samples, and they are most of the bytes.
    outcomes_only: bool = False


async def newest_lessons(client: AsyncClient, wanted: Wanted) -> Reply:
    """Gives `samples`, oldest first, and `until`, from which to go on unless it has come down to `after`.

    Undoing and selecting leave gaps of any length, so the step back grows over those and shrinks where
    lessons are dense. Large samples can use up the time before the count is reached.
    """
    found: list[dict[str, Any]] = []
    until, step = wanted.until, wanted.count
    deadline = time.monotonic() + _SECONDS
    while len(found) < wanted.count and until > wanted.after and not (found and time.monotonic() > deadline):
        after = max(wanted.after, until - step)
        page = await client.history(
            wanted.model,
            after=after,
            until=until,
            limit=wanted.count,
            user=wanted.user,
            label=wanted.label,
            if_serial=wanted.if_serial,
        )
        if page["more"] and until - after > 1:
            step = max((until - after) // 4, 1)
            continue
        found[:0] = map(_outcome, page["samples"]) if wanted.outcomes_only else page["samples"]
        until, step = after, 2 * step
    if len(found) > wanted.count:
        until = found[-wanted.count]["seq"] - 1
    return {"samples": found[-wanted.count :], "until": until}


def _outcome(lesson: dict[str, Any]) -> dict[str, Any]:
    return {field: lesson[field] for field in _OUTCOME if field in lesson}
