"""Runs requests in the engine, on whichever thread, and leaves each with its outcome."""

from typing import Any

import structlog
from msgspec.structs import replace

from onlearn.engine.history.mailboxes import with_mailbox
from onlearn.engine.operations.append import append_each
from onlearn.engine.operations.handlers import HANDLERS
from onlearn.engine.operations.learn import learn_each
from onlearn.engine.runtime.context import NeedsWorker, RequestContext
from onlearn.engine.runtime.engine import Engine
from onlearn.protocol.errors import Conflict, Internal, Invalid, OnlearnError
from onlearn.protocol.limits import ONCE_WINDOW
from onlearn.protocol.operations.samples import AppendRequest
from onlearn.protocol.requests import Request
from onlearn.server.pending import AdmittedRequest
from onlearn.store.lessons import encode

log = structlog.get_logger()


def execute(engine: Engine, run: list[AdmittedRequest], on_serving_thread: bool) -> None:
    """`run` is one request, or coalesced ones. Raises only `NeedsWorker`: then call it again on a worker."""
    if len(run) > 1 and type(run[0].request) is AppendRequest:
        for appends in _by_sample(run):
            _append_together(engine, appends, on_serving_thread)
    elif len(run) > 1:
        _learn_together(engine, run, on_serving_thread)
    for pending in run:
        if pending.outcome is not None:
            continue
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


def _by_sample(run: list[AdmittedRequest]) -> list[list[AdmittedRequest]]:
    """Those without an outcome, for each sample that has several which all ask the same."""
    samples: dict[tuple[str | None, str], list[AdmittedRequest]] = {}
    for pending in run:
        if pending.outcome is None and isinstance(request := pending.request, AppendRequest):
            samples.setdefault((request.user, request.id), []).append(pending)
    return [
        some
        for some in samples.values()
        if len(some) > 1 and all(_question(each) == _question(some[0]) for each in some[1:])
    ]


def _question(pending: AdmittedRequest) -> Request:
    return replace(pending.request, x=None, at=None, ref=None)


def _append_together(engine: Engine, run: list[AdmittedRequest], on_serving_thread: bool) -> None:
    """If they are refused as a whole, nothing has changed, and each is left to get its own answer."""
    context = run[-1].context
    context.on_serving_thread = on_serving_thread
    try:
        replies = append_each(engine, [with_mailbox(engine, each.request, context) for each in run], context)
    except NeedsWorker:
        raise
    except Exception:
        return
    for pending, reply in zip(run, replies, strict=True):
        pending.outcome = _encoded(reply, pending)


def _learn_together(engine: Engine, run: list[AdmittedRequest], on_serving_thread: bool) -> None:
    """The same for lessons. If one is bad, they go in halves, so that the good ones are still joined."""
    context = RequestContext(
        sum([each.context.size for each in run]), key=run[0].context.key, on_serving_thread=on_serving_thread
    )
    context.further_onces = [each.context.once for each in run if each.context.once is not None]
    try:
        requests: list[Any] = [each.request for each in run]
        # The first one's user counts for all.
        requests[0] = with_mailbox(engine, requests[0], context)
        replies, durable = learn_each(engine, requests, context), context.durable
        run[-1].context.model = context.model
        for pending, reply in zip(run, replies, strict=True):
            pending.context.durable, pending.outcome = durable, _encoded(reply, pending)
    except NeedsWorker:
        raise
    except Exception as error:
        if context.durable is None:
            context.require_worker()
            if isinstance(error, Invalid):
                execute(engine, run[: len(run) // 2], on_serving_thread)
                execute(engine, run[len(run) // 2 :], on_serving_thread)
            return
        outcome = reported(error)
        for pending in run:
            pending.context.durable, pending.outcome = context.durable, outcome


def _encoded(reply: Any, pending: AdmittedRequest) -> bytes:
    reply["ok"] = True
    if (ref := pending.request.ref) is not None:
        reply["ref"] = ref
    return encode(reply)
