"""`stats`."""

from contextlib import suppress

from onlearn.engine.call import Call, Reply
from onlearn.engine.engine import Engine
from onlearn.engine.operations.daemon import plugin_problem
from onlearn.engine.slot import Slot
from onlearn.engine.traffic import resident_bytes
from onlearn.store.errors import disk_errors
from onlearn.wire import requests
from onlearn.wire.version import VERSION

_ACTIVE_MODELS = 50


def stats(engine: Engine, request: requests.Stats, call: Call) -> Reply:
    """It takes no model's lock, so it answers however busy they are."""
    call.will_take_long()
    traffic, folder = engine.traffic, engine.store.folder
    records = list(engine.catalog.records.values())
    own = [record for record in records if call.reaches(record.name)]
    loaded = [slot for slot in reversed(engine.residence.loaded()) if call.reaches(slot.name)]
    latency = {op: times.report() for op, times in sorted(traffic.latency.copy().items())}
    # Among them is this request.
    waiting, waiting_bytes = traffic.queue()
    # Most models share their plugins with many others.
    broken: dict[str, bool] = {}
    unavailable = 0
    for record in own:
        if (spec := repr((record.spec.extractor, record.spec.learner))) not in broken:
            broken[spec] = plugin_problem(engine, record) is not None
        unavailable += broken[spec] or engine.residence.problem(record.id) is not None
    with disk_errors():
        used = folder.database.stat().st_size + sum(file.size for each in records for file in each.snapshots)
        free, size = folder.disk.free_bytes(folder.path), folder.disk.total_bytes(folder.path)
    with suppress(OSError):
        used += folder.log.stat().st_size
    return {
        "version": VERSION,
        "uptime": engine.clock.elapsed() - traffic.started,
        "requests": {op: times["count"] for op, times in latency.items()},
        "errors": dict(traffic.errors),
        "latency": latency,
        "learned": traffic.learned,
        "predicted": traffic.predicted,
        "queue": {"requests": waiting - 1, "bytes": waiting_bytes},
        "memory": {
            "resident": resident_bytes(),
            "models": engine.residence.used,
            "budget": engine.budgets.memory,
        },
        "disk": {
            "used": used,
            "free": free,
            "size": size,
            "budget": engine.budgets.disk,
            "failing": engine.store.committer.failing,
        },
        "models": {"total": len(own), "loaded": len(loaded), "unavailable": unavailable},
        "alarms": [
            alarm
            for alarm in engine.alarms.raised()
            if alarm["model"] is None or call.reaches(alarm["model"])
        ],
        "active": list(filter(None, map(_entry, loaded[:_ACTIVE_MODELS]))),
    }


def _entry(slot: Slot) -> Reply | None:
    model, pool, activity = slot.model, slot.pool, slot.activity
    if model is None or pool is None or activity is None:
        return None
    return {
        "model": slot.name,
        "learned": activity.learned,
        "predicted": activity.predicted,
        "seq": model.seq,
        "held": len(pool.entries),
        **model.figures(),
    }
