"""`stats`."""

from contextlib import suppress
from typing import Any

from onlearn.engine.monitoring.counters import resident_bytes
from onlearn.engine.operations.daemon import plugin_problem
from onlearn.engine.operations.handlers import handles
from onlearn.engine.runtime.context import RequestContext
from onlearn.engine.runtime.engine import Engine
from onlearn.engine.runtime.handle import ModelHandle
from onlearn.protocol.operations.stats import MOST_ACTIVE, StatsReply, StatsRequest
from onlearn.protocol.version import VERSION
from onlearn.store.errors import disk_errors


@handles(StatsRequest)
def stats(engine: Engine, request: StatsRequest, context: RequestContext) -> StatsReply:
    """It takes no model's lock, so it answers however busy they are."""
    counters, folder = engine.counters, engine.store.folder
    records = list(engine.catalog.records.values())
    own = [record for record in records if context.reaches(record.name)]
    loaded = [handle for handle in reversed(engine.cache.loaded()) if context.reaches(handle.name)]
    latency = {op: times.report() for op, times in sorted(counters.latency.copy().items())}
    # Most models share their plugins with many others.
    broken: dict[str, bool] = {}
    unavailable = 0
    for record in own:
        if (spec := repr((record.spec.extractor, record.spec.learner))) not in broken:
            broken[spec] = plugin_problem(engine, record) is not None
        unavailable += broken[spec] or record.id in engine.cache.problems
    with disk_errors():
        used = folder.database.stat().st_size + sum(each.saved_bytes for each in records)
        free, size = folder.disk.free_bytes(folder.path), folder.disk.total_bytes(folder.path)
    with suppress(OSError):
        used += folder.log.stat().st_size
    return {
        "version": VERSION,
        "uptime": engine.clock.elapsed() - counters.started,
        "requests": {op: times["count"] for op, times in latency.items()},
        "errors": dict(counters.errors),
        "latency": latency,
        "learned": counters.learned,
        "predicted": counters.predicted,
        # Without this request.
        "queue": {"requests": counters.queued.requests - 1, "bytes": counters.queued.bytes},
        "memory": {
            "resident": resident_bytes(),
            "models": engine.cache.used,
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
            if alarm["model"] is None or context.reaches(alarm["model"])
        ],
        "active": list(filter(None, map(_entry, loaded[:MOST_ACTIVE]))),
    }


def _entry(handle: ModelHandle) -> dict[str, Any] | None:
    figures, activity = handle.figures(), handle.activity
    if figures is None or activity is None:
        return None
    return figures | {"learned": activity.learned, "predicted": activity.predicted}
