"""Runs requests in the engine, on whichever thread, and leaves each with its outcome."""

from typing import cast

import structlog

from onlearn.engine.call import Call, NeedsWorker, Reply
from onlearn.engine.engine import Engine
from onlearn.engine.operations.learning import learn_each
from onlearn.server.pending import Pending
from onlearn.store.lessons import encode
from onlearn.wire.errors import Internal, OnlearnError
from onlearn.wire.requests import Learn

log = structlog.get_logger()


def perform(engine: Engine, run: list[Pending], on_serving_thread: bool) -> None:
    """`run` is one request, or gathered lessons. Raises `NeedsWorker`, and nothing else."""
    if len(run) > 1 and _perform_together(engine, run, on_serving_thread):
        return
    for pending in run:
        pending.call.on_serving_thread = on_serving_thread
        try:
            pending.outcome = _encoded(pending.operation.run(engine, pending.request, pending.call), pending)
        except NeedsWorker:
            raise
        except OnlearnError as error:
            # Its frames would keep the request's features in memory until the next collection.
            pending.outcome = type(error)(error.message, **error.details)
        except Exception as error:
            pending.outcome = reported(error)


def reported(bug: BaseException) -> Internal:
    log.error("request_failed", exc_info=bug)
    return Internal(f"the daemon met a bug ({type(bug).__name__}); its log has the traceback")


def _perform_together(engine: Engine, run: list[Pending], on_serving_thread: bool) -> bool:
    """False if they were refused as a whole. Then nothing has changed, and each must get its own answer."""
    call = Call(
        sum([each.call.size for each in run]), key=run[0].call.key, on_serving_thread=on_serving_thread
    )
    call.further_onces = [each.call.once for each in run if each.call.once is not None]
    try:
        replies = learn_each(engine, cast(list[Learn], [each.request for each in run]), call)
        for pending, reply in zip(run, replies, strict=True):
            pending.call.durable, pending.call.slot = call.durable, call.slot
            pending.outcome = _encoded(reply, pending)
    except NeedsWorker:
        raise
    except Exception as error:
        if call.durable is None:
            call.will_take_long()
            return False
        outcome = reported(error)
        for pending in run:
            pending.call.durable, pending.outcome = call.durable, outcome
    return True


def _encoded(reply: Reply, pending: Pending) -> bytes:
    reply["ok"] = True
    if (ref := pending.request.ref) is not None:
        reply["ref"] = ref
    return encode(reply)
