"""Runs requests in the engine, on whichever thread, and leaves each with its outcome."""

from typing import cast

import structlog

from onlearn.engine.operations.learn import learn_each
from onlearn.engine.runtime.context import NeedsWorker, Reply, RequestContext
from onlearn.engine.runtime.engine import Engine
from onlearn.protocol.errors import Internal, OnlearnError
from onlearn.protocol.requests import Learn
from onlearn.server.pending import AdmittedRequest
from onlearn.store.lessons import encode

log = structlog.get_logger()


def execute(engine: Engine, run: list[AdmittedRequest], on_serving_thread: bool) -> None:
    """`run` is one request, or gathered lessons. Raises `NeedsWorker`, and nothing else."""
    if len(run) > 1 and _perform_together(engine, run, on_serving_thread):
        return
    for pending in run:
        pending.context.on_serving_thread = on_serving_thread
        try:
            pending.outcome = _encoded(
                pending.operation.run(engine, pending.request, pending.context), pending
            )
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


def _perform_together(engine: Engine, run: list[AdmittedRequest], on_serving_thread: bool) -> bool:
    """False if they were refused as a whole. Then nothing has changed, and each must get its own answer."""
    context = RequestContext(
        sum([each.context.size for each in run]), key=run[0].context.key, on_serving_thread=on_serving_thread
    )
    context.further_onces = [each.context.once for each in run if each.context.once is not None]
    try:
        replies = learn_each(engine, cast(list[Learn], [each.request for each in run]), context)
        for pending, reply in zip(run, replies, strict=True):
            pending.context.durable, pending.context.handle = context.durable, context.handle
            pending.outcome = _encoded(reply, pending)
    except NeedsWorker:
        raise
    except Exception as error:
        if context.durable is None:
            context.require_worker()
            return False
        outcome = reported(error)
        for pending in run:
            pending.context.durable, pending.outcome = context.durable, outcome
    return True


def _encoded(reply: Reply, pending: AdmittedRequest) -> bytes:
    reply["ok"] = True
    if (ref := pending.request.ref) is not None:
        reply["ref"] = ref
    return encode(reply)
