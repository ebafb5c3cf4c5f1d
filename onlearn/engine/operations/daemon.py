"""The operations that are about the daemon and no one model."""

import heapq

from onlearn.engine.call import Call, Reply
from onlearn.engine.engine import Engine
from onlearn.store.lessons import encode
from onlearn.store.records import Record
from onlearn.wire import requests
from onlearn.wire.errors import OnlearnError
from onlearn.wire.version import PROTOCOL, VERSION


def ping(engine: Engine, request: requests.Ping, call: Call) -> Reply:
    return {"version": VERSION, "protocol": PROTOCOL}


def plugins(engine: Engine, request: requests.Plugins, call: Call) -> Reply:
    call.will_take_long()
    return {
        "extractors": engine.registry.extractors.listing(),
        "learners": engine.registry.learners.listing(),
    }


def models(engine: Engine, request: requests.Models, call: Call) -> Reply:
    call.will_take_long()
    prefix, after = request.prefix or "", request.after or ""
    matching = (
        name
        for name in list(engine.catalog.names)
        if name > after and name.startswith(prefix) and call.reaches(name)
    )
    names = heapq.nsmallest(request.limit + 1, matching)
    records = filter(None, map(engine.catalog.named, names[: request.limit]))
    return {
        "models": [_entry(engine, record, call) for record in records],
        "more": len(names) > request.limit,
    }


def receipts(engine: Engine, request: requests.Receipts, call: Call) -> Reply:
    """The `once` records, in a form that only a restore reads."""
    call.will_take_long()
    return {"data": encode(list(engine.catalog.receipts.values()))}


def _entry(engine: Engine, record: Record, call: Call) -> Reply:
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
        and call.reaches(leader.name)
    ):
        entry["follows"] = leader.name
    if problem := engine.residence.problem(record.id) or plugin_problem(engine, record):
        entry |= {"status": "unavailable", "problem": problem}
    return entry


def plugin_problem(engine: Engine, record: Record) -> str | None:
    try:
        engine.registry.extractors.installed(record.spec.extractor)
        engine.registry.learners.installed(record.spec.learner)
    except OnlearnError as error:
        return error.message
    return None
