"""Runs requests in the engine, on whichever thread, and leaves each with its outcome."""

from typing import Any

import structlog

from onlearn.engine.history.mailboxes import with_mailbox
from onlearn.engine.operations.handlers import HANDLERS
from onlearn.engine.operations.learn import learn_each
from onlearn.engine.runtime.context import NeedsWorker, RequestContext
from onlearn.engine.runtime.engine import Engine
from onlearn.protocol.errors import Conflict, Internal, OnlearnError
from onlearn.protocol.limits import ONCE_WINDOW
from onlearn.protocol.operations.samples import LearnRequest
from onlearn.server.pending import AdmittedRequest
from onlearn.store.lessons import encode

log = structlog.get_logger()


def execute(engine: Engine, run: list[AdmittedRequest], on_serving_thread: bool) -> None:
    """`run` is one request, or coalesced lessons. Raises `NeedsWorker`, and nothing else."""
    if len(run) > 1 and _execute_together(engine, run, on_serving_thread):
        return
    for pending in run:
        pending.context.on_serving_thread = on_serving_thread
        try:
            pending.outcome = _encoded(_run(engine, pending), pending)
        except NeedsWorker:
            raise
        except OnlearnError as error:
            # Its frames would keep the request's features in memory until the next collection.
            pending.outcome = type(error)(error.message, **error.details)
        except Exception as error:
            pending.outcome = reported(error)


def _run(engine: Engine, pending: AdmittedRequest) -> Any:
    handler = HANDLERS[pending.request.op]
    if pending.verdict == "new":
        return handler.run(engine, with_mailbox(engine, pending.request, pending.context), pending.context)
    if pending.verdict == "too_old":
        raise Conflict(
            f"this `once` number is over {ONCE_WINDOW} behind the client's latest, so its fate is unknown"
        )
    if handler.if_repeated:
        handler.if_repeated(engine, pending.request)
    return {"duplicate": True}


def reported(bug: BaseException) -> Internal:
    log.error("request_failed", exc_info=bug)
    return Internal(f"the daemon met a bug ({type(bug).__name__}); its log has the traceback")


def _execute_together(engine: Engine, run: list[AdmittedRequest], on_serving_thread: bool) -> bool:
    """False if they were refused as a whole. Then nothing has changed, and each must get its own answer."""
    context = RequestContext(
        sum([each.context.size for each in run]), key=run[0].context.key, on_serving_thread=on_serving_thread
    )
    context.further_onces = [each.context.once for each in run if each.context.once is not None]
    try:
        requests: list[LearnRequest] = [with_mailbox(engine, each.request, context) for each in run]
        replies = learn_each(engine, requests, context)
        for pending, reply in zip(run, replies, strict=True):
            pending.context.durable, pending.context.model = context.durable, context.model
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


def _encoded(reply: Any, pending: AdmittedRequest) -> bytes:
    reply["ok"] = True
    if (ref := pending.request.ref) is not None:
        reply["ref"] = ref
    return encode(reply)
