"""The operations that are about the daemon and no one model."""

import heapq

from onlearn.engine.model.choices import installed, listing
from onlearn.engine.operations.handlers import handles
from onlearn.engine.runtime.context import RequestContext
from onlearn.engine.runtime.engine import Engine
from onlearn.protocol.errors import OnlearnError
from onlearn.protocol.operations.daemon import (
    ModelEntry,
    ModelsReply,
    ModelsRequest,
    PingReply,
    PingRequest,
    PluginsReply,
    PluginsRequest,
    ReceiptsReply,
    ReceiptsRequest,
)
from onlearn.protocol.version import PROTOCOL, VERSION
from onlearn.store.lessons import encode
from onlearn.store.records import ModelRecord


@handles(PingRequest)
def ping(engine: Engine, request: PingRequest, context: RequestContext) -> PingReply:
    return {"version": VERSION, "protocol": PROTOCOL}


@handles(PluginsRequest)
def plugins(engine: Engine, request: PluginsRequest, context: RequestContext) -> PluginsReply:
    return {
        "extractors": listing(engine.registry, "extractor"),
        "learners": listing(engine.registry, "learner"),
    }


@handles(ModelsRequest)
def models(engine: Engine, request: ModelsRequest, context: RequestContext) -> ModelsReply:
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


@handles(ReceiptsRequest)
def receipts(engine: Engine, request: ReceiptsRequest, context: RequestContext) -> ReceiptsReply:
    return {"data": encode(list(engine.catalog.receipts.values()))}


def _entry(engine: Engine, record: ModelRecord, context: RequestContext) -> ModelEntry:
    entry: ModelEntry = {
        "model": str(record.name),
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
        entry["follows"] = str(leader.name)
    if problem := engine.cache.problems.get(record.id) or plugin_problem(engine, record):
        entry["status"], entry["problem"] = "unavailable", problem
    return entry


def plugin_problem(engine: Engine, record: ModelRecord) -> str | None:
    try:
        installed(engine.registry, "extractor", record.spec.extractor)
        installed(engine.registry, "learner", record.spec.learner)
    except OnlearnError as error:
        return error.message
    return None
