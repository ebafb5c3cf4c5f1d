"""Stands in for a `Session` when the endpoint is a cluster: it has one for each shard that it uses."""

import time
from contextlib import suppress
from dataclasses import replace
from typing import Any

import zmq

from onlearn.client.cluster.shard_map import Cluster, check_together, map_at, shard_of
from onlearn.client.connection import TICK, Connection
from onlearn.client.session import PendingRequest, Session
from onlearn.client.settings import CLUSTER, ClientSettings
from onlearn.protocol.errors import OnlearnError, Unreachable
from onlearn.protocol.operations import kind_of
from onlearn.protocol.operations.models import TwoModelRequest

# How long a call waits before the map is read again. So the map costs nothing while all is well.
_LOOK_SECONDS = 0.2


class Router:
    def __init__(self, settings: ClientSettings) -> None:
        self._settings = settings
        self._map = map_at(settings.endpoint)
        self._cluster: Cluster | None = None
        self._shards: dict[int, Session] = {}
        # The calls that shards have, each with its model, or "" if it names none.
        self._routes: dict[PendingRequest, tuple[int, str]] = {}
        # The calls that are put to all shards, each with its request and its parts.
        self._wholes: dict[PendingRequest, tuple[dict[str, Any], list[PendingRequest]]] = {}
        self._next_look = 0.0

    @property
    def connections(self) -> list[Connection]:
        """Those on which a reply is due."""
        return [session.connection for session in self._busy()]

    def submit(self, request: dict[str, Any]) -> PendingRequest:
        kind = kind_of(request)
        if self._cluster is not None and issubclass(kind, TwoModelRequest):
            # They are refused here, which must not rest on a number of shards that is out of date.
            self._look(set())
        elif self._cluster is not None and kind.combine:
            # They name no model, so a daemon that has taken over another's port would not refuse them.
            self._look(set(self._shards))
        cluster = self._cluster = self._cluster or self._map.cluster()
        if kind.combine:
            whole = PendingRequest(0, b"", None, time.monotonic())
            self._wholes[whole] = request, self._to_all(cluster, request)
            return whole
        model, to = request.get("model"), request.get("to")
        if not isinstance(model, str):
            # Any daemon can list the plugins, or say what is wrong with the request.
            model = ""
        elif isinstance(to, str) and issubclass(kind, TwoModelRequest):
            check_together(model, to, cluster.shards)
        shard = shard_of(model, cluster.shards)
        call = self._session(cluster, shard).submit(request)
        self._routes[call] = shard, model
        return call

    def withdraw(self, call: PendingRequest) -> None:
        for part in self._wholes.pop(call)[1] if call in self._wholes else [call]:
            if route := self._routes.pop(part, None):
                self._shards[route[0]].withdraw(part)

    def advance(self, block: bool) -> list[PendingRequest]:
        if self._routes and (now := time.monotonic()) >= self._next_look:
            self._next_look = now + _LOOK_SECONDS
            late = {shard for call, (shard, _) in self._routes.items() if now - call.started >= _LOOK_SECONDS}
            if late:
                self._look(late)
        busy = self._busy()
        if len(busy) == 1:
            return self._finish(busy[0].advance(block))
        ended = [call for session in busy for call in session.advance(block=False)]
        if block and not ended:
            zmq.zmq_poll(
                [(connection.fileno(), zmq.POLLIN) for connection in self.connections], round(TICK * 1000)
            )
        return self._finish(ended)

    def close(self) -> list[PendingRequest]:
        return self._finish([call for session in self._shards.values() for call in session.close()])

    def _busy(self) -> list[Session]:
        if len(self._routes) > len(self._shards):
            return [session for session in self._shards.values() if session.is_busy]
        return [self._shards[shard] for shard in {shard for shard, _ in self._routes.values()}]

    def _session(self, cluster: Cluster, shard: int) -> Session:
        if shard not in self._shards:
            entry, root = self._map.entry(cluster, shard), self._map.root
            self._shards[shard] = Session(
                replace(self._settings, endpoint=entry.endpoint if entry else ""),
                absent=f"shard {shard} of {CLUSTER}{root} does not answer; see `onlearn cluster status`",
            )
        return self._shards[shard]

    def _to_all(self, cluster: Cluster, request: dict[str, Any]) -> list[PendingRequest]:
        parts = [self._session(cluster, shard).submit(request) for shard in range(cluster.shards)]
        self._routes |= {part: (shard, "") for shard, part in enumerate(parts)}
        return parts

    def _finish(self, ended: list[PendingRequest]) -> list[PendingRequest]:
        for call in ended:
            self._routes.pop(call, None)
        for whole, (request, parts) in list(self._wholes.items()) if ended and self._wholes else ():
            errors = (part.outcome for part in parts if isinstance(part.outcome, OnlearnError))
            whole.outcome = next(errors, None)
            combine = kind_of(request).combine
            if combine and whole.outcome is None and all(part.outcome is not None for part in parts):
                whole.outcome = combine(request, [part.result() for part in parts])
            if whole.outcome is not None:
                self.withdraw(whole)
                ended.append(whole)
        return ended

    def _look(self, shards: set[int]) -> None:
        """Follows `shards` to where they are now, and all models if the number of shards has changed."""
        # While the map cannot be read, the daemons that it last named may well answer.
        with suppress(Unreachable):
            known, cluster = self._cluster, self._map.cluster()
            if known is None or (known.id, known.layout) != (cluster.id, cluster.layout):
                self._route_anew(cluster)
                return
            for shard in shards:
                if (entry := self._map.entry(cluster, shard)) and entry.endpoint:
                    self._shards[shard].move(entry.endpoint)

    def _route_anew(self, cluster: Cluster) -> None:
        for _, parts in self._wholes.values():
            for part in parts:
                self.withdraw(part)
        old, routes = self._shards, self._routes
        self._cluster, self._shards, self._routes = cluster, {}, {}
        for call, (before, model) in routes.items():
            shard = shard_of(model, cluster.shards)
            self._session(cluster, shard).take_over(call, old[before])
            self._routes[call] = shard, model
        for whole, (request, _) in self._wholes.items():
            self._wholes[whole] = request, self._to_all(cluster, request)
        for session in old.values():
            session.close()
