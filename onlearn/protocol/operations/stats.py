"""`stats`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from onlearn.protocol.operations.daemon import in_turns
from onlearn.protocol.requests import Request

MOST_ACTIVE = 50


class AlarmEntry(TypedDict):
    alarm: str
    model: str | None
    time: float
    seq: int | None
    message: str


class LatencyReport(TypedDict):
    count: int
    seconds: float
    p50: float | None
    p99: float | None
    buckets: list[tuple[float, int]]


class DiskReport(TypedDict):
    used: int
    free: int
    size: int
    budget: int | None
    failing: bool


class StatsReply(TypedDict):
    version: str
    uptime: float
    requests: dict[str, int]
    errors: dict[str, int]
    latency: dict[str, LatencyReport]
    learned: int
    predicted: int
    queue: dict[str, int]
    memory: dict[str, int | None]
    disk: DiskReport
    models: dict[str, int]
    alarms: list[AlarmEntry]
    # Per model: its name, its counts and its task's figures.
    active: list[dict[str, Any]]


class ClusterStatsReply(StatsReply):
    shards: int


class StatsRequest(Request, kw_only=True):
    reply = StatsReply

    @staticmethod
    def combine(request: Mapping[str, Any], shards: list[StatsReply]) -> ClusterStatsReply:
        disks = [each["disk"] for each in shards]
        disk = _sums(disks)
        # A full disk is reported by every shard on it.
        alarms = {(alarm["alarm"], alarm["model"]): alarm for each in shards for alarm in each["alarms"]}
        return {
            "shards": len(shards),
            "version": shards[0]["version"],
            "uptime": min(each["uptime"] for each in shards),
            "requests": dict(sum((Counter(each["requests"]) for each in shards), Counter[str]())),
            "errors": dict(sum((Counter(each["errors"]) for each in shards), Counter[str]())),
            "latency": {
                op: _latency([each["latency"][op] for each in shards if op in each["latency"]])
                for op in sorted({op for each in shards for op in each["latency"]})
            },
            "learned": sum(each["learned"] for each in shards),
            "predicted": sum(each["predicted"] for each in shards),
            "queue": _sums([each["queue"] for each in shards]),
            "memory": _sums([each["memory"] for each in shards]),
            "models": _sums([each["models"] for each in shards]),
            "disk": {
                **min(disks, key=lambda each: each["free"]),
                "used": disk["used"],
                "budget": disk["budget"],
                "failing": bool(disk["failing"]),
            },
            "alarms": list(alarms.values()),
            "active": in_turns(each["active"] for each in shards)[:MOST_ACTIVE],
        }


def latency_report(count: int, seconds: float, buckets: list[tuple[float, int]]) -> LatencyReport:
    """`buckets` count the requests up to each bound. A quantile is the upper bound of its bucket."""
    p50, p99 = (
        next((bound for bound, total in buckets if total >= share * count), buckets[-1][0]) if count else None
        for share in (0.5, 0.99)
    )
    return {"count": count, "seconds": seconds, "p50": p50, "p99": p99, "buckets": buckets}


def _latency(parts: list[LatencyReport]) -> LatencyReport:
    columns = zip(*(part["buckets"] for part in parts), strict=True)
    buckets = [(column[0][0], sum(count for _, count in column)) for column in columns]
    return latency_report(
        sum(part["count"] for part in parts), sum(part["seconds"] for part in parts), buckets
    )


def _sums(parts: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    columns = {name: [part[name] for part in parts] for name in parts[0]}
    return {name: None if None in values else sum(values) for name, values in columns.items()}
