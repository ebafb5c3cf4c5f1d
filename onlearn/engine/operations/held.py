"""`append`, `discard` and `held`: the samples that wait for a label."""

import heapq
from typing import Any

import numpy as np

from onlearn.engine.model.dedupe import joined
from onlearn.engine.model.digests import digest, id_digest
from onlearn.engine.model.model import Model
from onlearn.engine.model.parse_batch import as_list
from onlearn.engine.model.predictions import DEFAULT_TOP, PredictionBuilder
from onlearn.engine.operations.access import serving
from onlearn.engine.operations.apply import check_stored_size
from onlearn.engine.operations.predict import keep_in_bounds, own_entry
from onlearn.engine.runtime.context import Reply, RequestContext
from onlearn.engine.runtime.engine import Engine
from onlearn.protocol import requests
from onlearn.protocol.errors import Conflict, Invalid, TooLarge, UnknownId
from onlearn.store.held import HeldSample
from onlearn.store.lessons import encode
from onlearn.store.rows import OVERHEAD


def append(engine: Engine, request: requests.Append, context: RequestContext) -> Reply:
    with serving(engine, request, context) as (handle, model, pool):
        hashed = id_digest(request.user, request.id)
        if model.ids.find(hashed, handle.record.base):
            raise Conflict(
                "the sample under this id is learned already; give a new sample a new id", pieces=0
            )
        entry = own_entry(pool, hashed, context)
        if entry is not None and entry.size > 64 << 10:
            context.require_worker()
        pieces = _with_piece(pool.read(entry).pieces if entry else [], request)
        answers = PredictionBuilder(model, request, handle.record.options.losses, holds=True)
        if any(piece not in ([], "", b"") for piece in pieces):
            xs = [joined(pieces)]
            model.reader.check_sizes(xs, engine.limits)
            model.score(model.reader.features(xs), request.user, answers)
        else:
            answers(np.zeros((1, 0)))
        if pieces:
            assert answers.served is not None
            sample = HeldSample(request.id, request.user, pieces, answers.served[0])
            body = encode(sample)
            check_stored_size(body, engine.limits)
            bounds = handle.record.options.hold
            if not bounds.samples or OVERHEAD + len(body) > bounds.bytes:
                raise TooLarge("the sample is over this model's `hold` bounds; raise them with `configure`")
            pool.hold(sample, body, context.key, engine.clock.latest())
            keep_in_bounds(engine, handle, pool, 1)
        else:
            pool.release(hashed)
        if context.once:
            context.durable = handle.submit(onces=context.onces)
        # No alarm hears of it, since a half-drawn symbol is not expected to get a label, or the right one.
        engine.counters.count_samples(0, 1)
        if handle.activity is not None:
            handle.activity.predicted += 1
        return {**answers.reply(), "pieces": len(pieces)}


def discard(engine: Engine, request: requests.Discard, context: RequestContext) -> Reply:
    with serving(engine, request, context) as (handle, _, pool):
        hashed = id_digest(request.user, request.id)
        if own_entry(pool, hashed, context) is None:
            raise UnknownId("no sample is held under this id and user; `forget` removes one that was learned")
        pool.release(hashed)
        context.durable = handle.submit(onces=context.onces)
        return {}


def held(engine: Engine, request: requests.Held, context: RequestContext) -> Reply:
    context.require_worker()
    with serving(engine, request, context) as (_, model, pool):
        user = digest("user", request.user)
        entries = [entry for entry in pool.entries.values() if user in (0, entry.user_digest)]
        samples, room = [], engine.limits.request_bytes // 4
        for entry in heapq.nsmallest(request.limit, entries, key=lambda entry: entry.certainty):
            samples.append({**_held_reply(model, pool.read(entry)), "time": entry.time})
            if (room := room - entry.size) < 0:
                break
        return {"samples": samples, "more": len(samples) < len(entries)}


def _with_piece(pieces: list[Any], request: requests.Append) -> list[Any]:
    if request.at is not None and request.at > len(pieces):
        raise Conflict(
            f"`at` is {request.at}, but the sample has {len(pieces)} pieces; send the missing ones first",
            pieces=len(pieces),
        )
    pieces = pieces[: request.at]
    if request.x is None:
        return pieces
    pieces = [as_list(piece, "x") for piece in (*pieces, request.x)]
    if type(pieces[-1]) not in (list, bytes, str) or type(pieces[-1]) is not type(pieces[0]):
        raise Invalid(
            "`append` joins lists, bytes or text: `x` must be one of those, and like the earlier pieces"
        )
    return pieces


def _held_reply(model: Model, sample: HeldSample) -> Reply:
    reply = {"id": sample.id, "user": sample.user, "x": joined(sample.pieces)}
    if model.regresses:
        return {**reply, "value": sample.served.value}
    numbers = map(model.labels.number_of_digest, sample.served.digests)
    scores = [
        (model.labels.names[number], probability)
        for number, probability in zip(numbers, sample.served.probabilities, strict=False)
        if number >= 0
    ]
    return {**reply, "label": scores[0][0] if scores else None, "scores": scores[:DEFAULT_TOP]}
