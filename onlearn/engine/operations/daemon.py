"""The operations that are about the daemon and no one model."""

import heapq

from onlearn.engine.runtime.context import Reply, RequestContext
from onlearn.engine.runtime.engine import Engine
from onlearn.protocol import requests
from onlearn.protocol.errors import OnlearnError
from onlearn.protocol.version import PROTOCOL, VERSION
from onlearn.store.lessons import encode
from onlearn.store.records import ModelRecord


def ping(engine: Engine, request: requests.Ping, context: RequestContext) -> Reply:
    return {"version": VERSION, "protocol": PROTOCOL}


def plugins(engine: Engine, request: requests.Plugins, context: RequestContext) -> Reply:
    context.require_worker()
    return {
        "extractors": engine.registry.extractors.listing(),
        "learners": engine.registry.learners.listing(),
    }


def models(engine: Engine, request: requests.Models, context: RequestContext) -> Reply:
    context.require_worker()
    prefix, after = request.prefix or "", request.after or ""
    matching = (
        name
        for name in list(engine.catalog.names)
        if name > after and name.startswith(prefix) and context.reaches(name)
    )
    names = heapq.nsmallest(request.limit + 1, matching)
    records = filter(None, map(engine.catalog.named, names[: request.limit]))
    return {
        "models": [_entry(engine, record, context) for record in records],
        "more": len(names) > request.limit,
    }


def receipts(engine: Engine, request: requests.Receipts, context: RequestContext) -> Reply:
    """The `once` records, in a form that only a restore reads."""
    context.require_worker()
    return {"data": encode(list(engine.catalog.receipts.values()))}


def _entry(engine: Engine, record: ModelRecord, context: RequestContext) -> Reply:
    entry = {
        "model": record.name,
        "status": "ready",
        "learned": record.learned,
        "seq": record.seq,
        "serial": record.id,
    }
    if (
        record.leader is not None
        and (leader := engine.catalog.records.get(record.leader))
        and context.reaches(leader.name)
    ):
        entry["follows"] = leader.name
    if problem := engine.cache.problem(record.id) or plugin_problem(engine, record):
        entry |= {"status": "unavailable", "problem": problem}
    return entry


def plugin_problem(engine: Engine, record: ModelRecord) -> str | None:
    try:
        engine.registry.extractors.installed(record.spec.extractor)
        engine.registry.learners.installed(record.spec.learner)
    except OnlearnError as error:
        return error.message
    return None
