"""Ties each operation of the protocol to the function that carries it out."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from onlearn.engine.operations.guards import check_serial
from onlearn.engine.runtime.context import RequestContext
from onlearn.engine.runtime.engine import Engine
from onlearn.protocol.requests import ModelRequest, Request

F = TypeVar("F", bound=Callable[[Engine, Any, RequestContext], Any])


class Handler(NamedTuple):
    function: Callable[[Engine, Any, RequestContext], Any]
    # What is left to do when a change that has been made is sent again.
    if_repeated: Callable[[Engine, Any], None] | None

    def run(self, engine: Engine, request: Request, context: RequestContext) -> Any:
        """The scheduler keeps the name still meanwhile, except for those that go through `reading`."""
        if isinstance(request, ModelRequest) and request.if_serial is not None:
            check_serial(engine.handle(request.model), request.if_serial)
        return self.function(engine, request, context)


HANDLERS: dict[str, Handler] = {}


def handles(
    kind: type[Request], if_repeated: Callable[[Engine, Any], None] | None = None
) -> Callable[[F], F]:
    def register(function: F) -> F:
        if function.__annotations__["return"] is not kind.reply:
            raise TypeError(f"{function.__name__} must return {kind.reply.__name__}")
        HANDLERS[kind.op] = Handler(function, if_repeated)
        return function

    return register
