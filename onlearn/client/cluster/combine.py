"""Makes one reply out of every shard's, in the form that a lone daemon gives."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import Any

import msgpack

from onlearn.client.session import Reply

# The operations that are put to all shards.
COMBINED = ("ping", "models", "stats", "receipts")

_PAGE, _ACTIVE_MODELS, _ONCE_WINDOW = 1000, 50, 10_000


def combine(request: dict[str, Any], replies: Sequence[Reply]) -> Reply:
    reply = dict(replies[0])
    if request["op"] == "models":
        limit = request.get("limit", _PAGE)
        models = sorted((entry for each in replies for entry in each["models"]), key=lambda e: e["model"])
        reply["models"] = models[:limit]
        reply["more"] = len(models) > limit or any(each["more"] for each in replies)
    elif request["op"] == "stats":
        reply |= _stats(replies)
    elif request["op"] == "receipts":
        reply["data"] = combine_receipts([each["data"] for each in replies])
    return reply


def combine_receipts(shards: Iterable[bytes]) -> bytes:
    """A change counts as applied if any shard applied it. Each list has its most recent client last."""
    merged: dict[int, tuple[int, int]] = {}
    for client, highest, packed, _ in _in_turns(reversed(msgpack.unpackb(data)) for data in shards):
        gaps = int.from_bytes(packed, "little")
        if client in merged:
            (lower, lower_gaps), (highest, gaps) = sorted([merged[client], (highest, gaps)])
            ahead = min(highest - lower, _ONCE_WINDOW)
            gaps &= lower_gaps << ahead | (1 << ahead) - 1
        merged[client] = highest, gaps
    data: bytes = msgpack.packb(
        [
            [client, highest, gaps.to_bytes((gaps.bit_length() + 7) // 8, "little"), 0]
            for client, (highest, gaps) in reversed(merged.items())
        ]
    )
    return data


def _stats(shards: Sequence[Reply]) -> Reply:
    disks = [each["disk"] for each in shards]
    operations = sorted({op for each in shards for op in each["latency"]})
    # A full disk is reported by every shard on it.
    alarms = {(alarm["alarm"], alarm["model"]): alarm for each in shards for alarm in each["alarms"]}
    return {
        "shards": len(shards),
        "uptime": min(each["uptime"] for each in shards),
        **_sums(shards, "learned", "predicted"),
        **{
            group: dict(sum((Counter(each[group]) for each in shards), Counter[str]()))
            for group in ("requests", "errors")
        },
        **{
            group: _sums([each[group] for each in shards], *shards[0][group])
            for group in ("queue", "memory", "models")
        },
        "latency": {
            op: _latency([each["latency"][op] for each in shards if op in each["latency"]])
            for op in operations
        },
        "disk": {
            **min(disks, key=lambda disk: disk["free"]),
            **_sums(disks, "used", "budget"),
            "failing": any(disk["failing"] for disk in disks),
        },
        "alarms": list(alarms.values()),
        "active": _in_turns(each["active"] for each in shards)[:_ACTIVE_MODELS],
    }


def _latency(parts: Sequence[Reply]) -> Reply:
    total = _sums(parts, "count", "seconds")
    columns = zip(*(part["buckets"] for part in parts), strict=True)
    buckets = [[column[0][0], sum(count for _, count in column)] for column in columns]
    for name, share in (("p50", 0.5), ("p99", 0.99)):
        enough = (bound for bound, count in buckets if count >= share * total["count"])
        total[name] = next(enough, buckets[-1][0])
    return {**total, "buckets": buckets}


def _sums(parts: Sequence[Reply], *names: str) -> Reply:
    columns = {name: [part[name] for part in parts] for name in names}
    return {name: None if None in values else sum(values) for name, values in columns.items()}


def _in_turns(lists: Iterable[Iterable[Any]]) -> list[Any]:
    return [item for turn in zip_longest(*lists) for item in turn if item is not None]
