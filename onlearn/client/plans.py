"""Work that takes several requests is written once, as a generator that either client can carry out.

A plan yields a request, and is sent its reply or thrown its error.
"""

from collections.abc import Awaitable, Callable, Generator
from contextlib import closing
from typing import Any

from onlearn.client.session import Reply
from onlearn.protocol.errors import OnlearnError

Plan = Generator[dict[str, Any], Reply, Reply]


def carry_out(plan: Plan, send: Callable[..., Reply]) -> Reply:
    with closing(plan):
        try:
            request = next(plan)
            while True:
                try:
                    reply = send(**request)
                except OnlearnError as error:
                    request = plan.throw(error)
                else:
                    request = plan.send(reply)
        except StopIteration as end:
            return dict(end.value)


async def carry_out_async(plan: Plan, send: Callable[..., Awaitable[Reply]]) -> Reply:
    with closing(plan):
        try:
            request = next(plan)
            while True:
                try:
                    reply = await send(**request)
                except OnlearnError as error:
                    request = plan.throw(error)
                else:
                    request = plan.send(reply)
        except StopIteration as end:
            return dict(end.value)
