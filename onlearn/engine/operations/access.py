"""From the name in a request to its model."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from onlearn.engine.history.flush import flush
from onlearn.engine.history.follow import catch_up, is_behind
from onlearn.engine.operations.guards import check_serial, check_version
from onlearn.engine.runtime.context import RequestContext
from onlearn.engine.runtime.engine import Engine
from onlearn.engine.runtime.handle import ReadAccess, Work, WriteAccess
from onlearn.protocol.operations.samples import AppendRequest, DiscardRequest, PredictRequest
from onlearn.protocol.requests import ModelRequest

# What a request may be expected to take on the serving thread.
_SHORT_SECONDS = 0.002
# A line's appends vary about that. On a worker they would fight for the GIL just when pens are waiting.
_APPEND_SECONDS = 0.008
# Below this, one sample costs about the same whatever its size.
_SMALL_SAMPLE_BYTES = 1024
_ON_ONE_HELD = (PredictRequest, DiscardRequest)


def work_of(request: ModelRequest, context: RequestContext) -> Work:
    size = max(context.size, _SMALL_SAMPLE_BYTES if hasattr(request, "x") else 1)
    return Work(request.op, size, _APPEND_SECONDS if type(request) is AppendRequest else _SHORT_SECONDS)


def reading(engine: Engine, request: ModelRequest, context: RequestContext) -> ReadAccess:
    while True:
        handle = engine.handle(request.model)
        check_serial(handle, request.if_serial)
        if is_behind(engine, handle.record):
            context.require_worker()
            # Whoever is writing may go on for long, and a prediction does not wait for that.
            if writer := handle.write_if_free():
                with writer:
                    catch_up(engine, writer)
        access = handle.read(context, work_of(request, context))
        if handle.name == request.model:
            return _checked(access, request)
        # It went past a swap, and the name has moved while it waited.
        with access:
            continue


def _checked(access: ReadAccess, request: ModelRequest) -> ReadAccess:
    if isinstance(request, _ON_ONE_HELD) and request.if_version is not None:
        with ExitStack() as unless_refused:
            check_version(unless_refused.enter_context(access), request.user, request.id, request.if_version)
            unless_refused.pop_all()
    return access


def writing(engine: Engine, name: str, context: RequestContext) -> WriteAccess:
    """For new lessons."""
    handle = engine.handle(name)
    if engine.store.committer.failing:
        context.require_worker()
        # A lesson that fails costs a reload, which would hold up predictions. So try the disk first.
        engine.store.commit(lambda _: None, context.size)
    if is_behind(engine, handle.record):
        context.require_worker()
        with handle.write() as writer:
            catch_up(engine, writer)
    return handle.write(context)


@contextmanager
def flushed(engine: Engine, name: str) -> Iterator[WriteAccess]:
    """For a long job, with the whole model on disk."""
    with engine.handle(name).write() as writer, writer.in_service():
        flush(engine, writer)
        yield writer
