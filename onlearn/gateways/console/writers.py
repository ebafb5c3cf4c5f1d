"""Carries out requests that come with a writer's token, so that no writer's can harm another."""

import asyncio
import time
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from onlearn.client.aio import AsyncClient
from onlearn.client.tokens import Claims
from onlearn.gateways.console.allowance import Allowance, Effort
from onlearn.gateways.console.replies import Reply
from onlearn.gateways.console.writer_rights import (
    RIGHTS,
    TEACHING,
    as_writer,
    samples_in,
    told_error,
    told_reply,
)
from onlearn.protocol.errors import Conflict, Forbidden, Invalid, OnlearnError, TooLarge

LARGEST_REQUEST = 1 << 20
# A request costs one more for each so many bytes.
_BYTES_PER_COST = 32 << 10
# Without a bound, one writer's held samples would push out everyone's.
_MOST_HELD = 32
_LONGEST_LABEL, _LONGEST_TEXT = 256, 10_000
_REMEMBERED_SECONDS = 5
# To take a line back, a model may train on so many others again.
_LESSONS_PER_TAKE_BACK = 8


@dataclass(slots=True)
class WriterState:
    """It belongs to the user, so a new token or connection is no new allowance."""

    allowance: Allowance = field(default_factory=Allowance)
    # Fair, so that one socket's requests stay in order while they are checked.
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    # The model and id of the sample that was last found room for.
    holding: tuple[str, Any] | None = None
    once_client: str | None = None


class _Teachable(NamedTuple):
    serial: int
    until: float
    longest_target: int
    has_labels: bool


class Writers:
    def __init__(self) -> None:
        # The latest last.
        self._states: OrderedDict[str, WriterState] = OrderedDict()
        self._teachable: dict[str, _Teachable] = {}

    def admit(self, claims: Claims, size: int) -> None:
        """For each message, before it is parsed."""
        claims.check_not_expired()
        self._state(claims.sub).allowance.spend(Effort.REQUESTS, 1 + size // _BYTES_PER_COST, claims.rate)

    async def request(self, client: AsyncClient, claims: Claims, fields: dict[str, Any], size: int) -> Reply:
        fields, state = as_writer(claims, fields), self._state(claims.sub)
        op, cost = fields["op"], samples_in(fields) + size // _BYTES_PER_COST
        if effort := RIGHTS[op].effort:
            state.allowance.spend(effort, cost + _retraining(fields) if op in TEACHING else 1, claims.rate)
        elif op == "predict_many":
            state.allowance.spend(Effort.REQUESTS, cost, claims.rate)
        elif "once" in fields and fields["once"][0] != state.once_client:
            # The daemon remembers only so many clients.
            state.allowance.spend(Effort.LESSONS, 1, claims.rate)
            state.once_client = fields["once"][0]
        try:
            async with state.turn:
                if op in TEACHING:
                    fields["if_serial"] = await self._check_lesson(client, fields)
                elif op in ("predict", "append") and "id" in fields:
                    await _check_room(client, state, fields, claims.rate)
            return told_reply(op, await client.request(**fields))
        except OnlearnError as error:
            if isinstance(error, Conflict) and error.details.get("changed") == "model":
                self._teachable.pop(fields["model"], None)
            raise told_error(error) from None

    def _state(self, user: str) -> WriterState:
        states = self._states
        state = states.pop(user, None) or WriterState()
        # So that memory follows the active writers. Any that is still in debt goes to the back.
        for _ in range(min(len(states), 2)):
            other, oldest = states.popitem(last=False)
            if not oldest.allowance.is_full or oldest.turn.locked():
                states[other] = oldest
        states[user] = state
        return state

    async def _check_lesson(self, client: AsyncClient, fields: dict[str, Any]) -> int:
        """Gives the serial of the model that was checked, so that no other gets the lesson after a swap."""
        model = await self._private_model(client, fields["model"])
        for y in fields.get("ys", [fields.get("y")]):
            if type(y) is str and len(y) > model.longest_target:
                raise TooLarge(f"a writer's `y` may have {model.longest_target:,} characters")
            if y is not None and type(y) is not str and not model.has_labels:
                raise Invalid("a model's first label fixes everyone's type, so a writer's must be text")
        return model.serial

    async def _private_model(self, client: AsyncClient, name: str) -> _Teachable:
        serial, known = (await client.status(name))["serial"], self._teachable.get(name)
        if known is None or known.serial != serial or known.until < time.monotonic():
            about = await client.request("describe", model=name, if_serial=serial)
            if not about["keeps_users_apart"]:
                raise Forbidden(
                    f"a lesson would change everyone's answers from {name!r}, so no writer may teach it"
                )
            longest = _LONGEST_TEXT if about["task"] == "transcribe" else _LONGEST_LABEL
            until = time.monotonic() + _REMEMBERED_SECONDS
            known = self._teachable[name] = _Teachable(serial, until, longest, bool(about["labels"]))
        return known


def _retraining(fields: dict[str, Any]) -> int:
    ys: list[Any] = fields.get("ys", [fields.get("y")])
    return (_LESSONS_PER_TAKE_BACK - 1) * ys.count(None)


async def _check_room(client: AsyncClient, state: WriterState, fields: dict[str, Any], rate: float) -> None:
    if state.holding == (holding := (fields["model"], fields["id"])):
        return
    state.allowance.spend(Effort.LESSONS, 1, rate)
    # A key below `admin` cannot count them, which leaves the rate limit.
    with suppress(Forbidden):
        held = await client.request("held", model=fields["model"], user=fields["user"], limit=2 * _MOST_HELD)
        ids = [sample["id"] for sample in held["samples"]]
        if (len(ids) >= _MOST_HELD or held["more"]) and fields["id"] not in ids:
            raise TooLarge(f"a writer may hold {_MOST_HELD} samples; label or `discard` some first")
    state.holding = holding
