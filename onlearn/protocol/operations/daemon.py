"""The operations that are about the daemon and no one model."""

from collections.abc import Iterable, Mapping
from itertools import zip_longest
from typing import Any, Literal, NotRequired, TypedDict

import msgspec

from onlearn.protocol.limits import ONCE_WINDOW
from onlearn.protocol.requests import Positive, Request

_PAGE = 1000


class PingReply(TypedDict):
    version: str
    protocol: int


class PingRequest(Request, kw_only=True):
    reply, role, slow = PingReply, "predict", False

    @staticmethod
    def combine(request: Mapping[str, Any], replies: list[PingReply]) -> PingReply:
        return replies[0]


class PluginEntry(TypedDict):
    name: str
    version: int
    summary: str
    settings: dict[str, Any]


class PluginsReply(TypedDict):
    extractors: list[PluginEntry]
    learners: list[PluginEntry]


class PluginsRequest(Request, kw_only=True):
    reply = PluginsReply


class ModelEntry(TypedDict):
    model: str
    status: Literal["ready", "unavailable"]
    learned: int
    seq: int
    serial: int
    follows: NotRequired[str]
    problem: NotRequired[str]


class ModelsReply(TypedDict):
    models: list[ModelEntry]
    more: bool


class ModelsRequest(Request, kw_only=True):
    prefix: str | None = None
    after: str | None = None
    limit: Positive = _PAGE

    reply = ModelsReply

    @staticmethod
    def combine(request: Mapping[str, Any], replies: list[ModelsReply]) -> ModelsReply:
        limit = request.get("limit", _PAGE)
        models = sorted((entry for each in replies for entry in each["models"]), key=lambda e: e["model"])
        return {
            "models": models[:limit],
            "more": len(models) > limit or any(each["more"] for each in replies),
        }


class ReceiptsReply(TypedDict):
    # The `once` records, most recent client last, in a form that only a restore reads.
    data: bytes


class ReceiptsRequest(Request, kw_only=True):
    reply, sees_all_models = ReceiptsReply, True

    @staticmethod
    def combine(request: Mapping[str, Any], replies: list[ReceiptsReply]) -> ReceiptsReply:
        """A change counts as applied if any shard applied it."""
        merged: dict[int, tuple[int, int]] = {}
        shards = (reversed(msgspec.msgpack.decode(each["data"])) for each in replies)
        for client, highest, packed, _ in in_turns(shards):
            gaps = int.from_bytes(packed, "little")
            if client in merged:
                (lower, lower_gaps), (highest, gaps) = sorted([merged[client], (highest, gaps)])
                ahead = min(highest - lower, ONCE_WINDOW)
                gaps &= lower_gaps << ahead | (1 << ahead) - 1
            merged[client] = highest, gaps
        receipts = [
            [client, highest, gaps.to_bytes((gaps.bit_length() + 7) // 8, "little"), 0]
            for client, (highest, gaps) in reversed(merged.items())
        ]
        return {"data": msgspec.msgpack.encode(receipts)}


def in_turns(lists: Iterable[Iterable[Any]]) -> list[Any]:
    return [item for turn in zip_longest(*lists) for item in turn if item is not None]
