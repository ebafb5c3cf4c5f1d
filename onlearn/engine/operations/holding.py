"""Predictions, and the samples that they hold for a later label."""

import heapq
from contextlib import suppress
from typing import Any

import numpy as np

from onlearn.engine.answers import DEFAULT_TOP, Answers
from onlearn.engine.call import Call, Reply
from onlearn.engine.columns import as_list, check_lengths, column
from onlearn.engine.digests import digest, id_digest
from onlearn.engine.engine import Engine
from onlearn.engine.explaining import names_in_sample
from onlearn.engine.lookup import Lookup
from onlearn.engine.model import Model
from onlearn.engine.pool import Pool
from onlearn.engine.resolving import check_same, joined
from onlearn.engine.serving import serving
from onlearn.engine.slot import Slot
from onlearn.engine.teaching import check_stored_size
from onlearn.engine.trimming import cutoff
from onlearn.sdk import Samples
from onlearn.store.errors import Damaged
from onlearn.store.held import HeldEntry, HeldSample
from onlearn.store.lessons import encode
from onlearn.store.rows import OVERHEAD
from onlearn.wire import requests
from onlearn.wire.errors import Conflict, Forbidden, Invalid, TooLarge, UnknownId, Unsupported

# While the disk fails, this much of a model's held samples waits in memory.
_UNSAVED_BYTES = 64 << 20
# A crash may lose only a second's held samples. So past what the disk surely takes in that, holding waits.
_BACKLOG_SAMPLES, _BACKLOG_BYTES = 2000, 16 << 20


def predict(engine: Engine, request: requests.Predict, call: Call) -> Reply:
    with serving(engine, request, call) as (slot, model, pool):
        if request.explain:
            if "explain" not in model.abilities:
                raise Unsupported("this model's learner cannot explain its answers; leave out `explain`")
            call.will_take_long()
        ids = None if request.id is None else [request.id]
        reply = _predict(engine, slot, model, pool, request, call, [request.x], ids, None)
        if request.explain:
            label = 0 if model.regresses and model.outputs else model.labels.number(reply.get("label"))
            reply["why"] = []
            if label is not None:
                names = names_in_sample(engine, slot, model, request.x, request.user, call)
                reply["why"] = model.explain(model.reader.features([request.x]), request.user, label, names)
        return reply


def predict_many(engine: Engine, request: requests.PredictMany, call: Call) -> Reply:
    xs = column(request.xs, "xs")
    check_lengths(engine.limits, xs=xs, ids=request.ids)
    with serving(engine, request, call) as (slot, model, pool):
        return _predict(engine, slot, model, pool, request, call, xs, request.ids, len(xs))


def append(engine: Engine, request: requests.Append, call: Call) -> Reply:
    with serving(engine, request, call) as (slot, model, pool):
        hashed = id_digest(request.user, request.id)
        if model.ids.find(hashed, slot.record.base):
            raise Conflict(
                "the sample under this id is learned already; give a new sample a new id", pieces=0
            )
        entry = _own_entry(pool, hashed, call)
        if entry is not None and entry.size > 64 << 10:
            call.will_take_long()
        pieces = _with_piece(pool.read(entry).pieces if entry else [], request)
        answers = Answers(model, request, slot.record.options.losses, holds=True)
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
            bounds = slot.record.options.hold
            if not bounds.samples or OVERHEAD + len(body) > bounds.bytes:
                raise TooLarge("the sample is over this model's `hold` bounds; raise them with `configure`")
            pool.hold(sample, body, call.key, engine.clock.latest())
            _keep_in_bounds(engine, slot, pool, 1)
        else:
            pool.release(hashed)
        if call.once:
            call.durable = slot.submit(onces=call.onces)
        # No alarm hears of it, since a half-drawn symbol is not expected to get a label, or the right one.
        engine.traffic.count_samples(0, 1)
        if slot.activity is not None:
            slot.activity.predicted += 1
        return {**answers.reply(), "pieces": len(pieces)}


def discard(engine: Engine, request: requests.Discard, call: Call) -> Reply:
    with serving(engine, request, call) as (slot, _, pool):
        hashed = id_digest(request.user, request.id)
        if _own_entry(pool, hashed, call) is None:
            raise UnknownId("no sample is held under this id and user; `forget` removes one that was learned")
        pool.release(hashed)
        call.durable = slot.submit(onces=call.onces)
        return {}


def held(engine: Engine, request: requests.Held, call: Call) -> Reply:
    call.will_take_long()
    with serving(engine, request, call) as (_, model, pool):
        user = digest("user", request.user)
        entries = [entry for entry in pool.entries.values() if user in (0, entry.user_digest)]
        samples, room = [], engine.limits.request_bytes // 4
        for entry in heapq.nsmallest(request.limit, entries, key=lambda entry: entry.certainty):
            samples.append({**_held_reply(model, pool.read(entry)), "time": entry.time})
            if (room := room - entry.size) < 0:
                break
        return {"samples": samples, "more": len(samples) < len(entries)}


def _predict(
    engine: Engine,
    slot: Slot,
    model: Model,
    pool: Pool,
    request: requests.Asking,
    call: Call,
    xs: Samples,
    ids: list[Any] | None,
    batch: int | None,
) -> Reply:
    record = slot.record
    answers = Answers(model, request, record.options.losses, batch, holds=ids is not None)
    model.reader.check_sizes(xs, engine.limits)
    waits, learned = False, set[int]()
    if ids is not None:
        pool.forget_saved()
        backlog = (
            pool.unsaved + len(ids) > _BACKLOG_SAMPLES or pool.unsaved_bytes + call.size > _BACKLOG_BYTES
        )
        if waits := backlog and not engine.store.committer.failing:
            call.will_take_long()
        xs = model.reader.reduced(xs)
        learned = _check_ids(engine, slot, model, pool, request.user, call, xs, ids)
    if len(xs):
        model.score(model.reader.features(xs), request.user, answers)
    if ids is not None and answers.served is not None:
        now = engine.clock.latest()
        for index, (id, x, served) in enumerate(zip(ids, xs, answers.served, strict=True)):
            if id is not None and index not in learned:
                sample = HeldSample(id, request.user, [x], served)
                pool.hold(sample, encode(sample), call.key, now)
        _keep_in_bounds(engine, slot, pool, len(ids))
    if waits:
        slot.submit()
        slot.await_commits()
    engine.traffic.count_samples(0, len(xs))
    if slot.activity is not None:
        labels = None if model.regresses else answers.best
        slot.activity.note_predictions(
            len(xs), labels, model.seq, record.options.watch, engine.clock.elapsed()
        )
    return answers.reply()


def _check_ids(
    engine: Engine,
    slot: Slot,
    model: Model,
    pool: Pool,
    user: str | None,
    call: Call,
    xs: Samples,
    ids: list[Any],
) -> set[int]:
    """The indices of the samples that are learned already. A label for another would land on that one."""
    seqs = {}
    for index, id in enumerate(ids):
        if id is not None:
            _own_entry(pool, hashed := id_digest(user, id), call, index=index)
            if known := model.ids.find(hashed, slot.record.base):
                seqs[index] = int(known.seq)
    if seqs:
        # A trim or an undo may be removing these very rows. Real damage shows in the next replay.
        with suppress(Damaged):
            stored = Lookup(engine, slot, pool, call).learned(seqs.values())
            for index, seq in seqs.items():
                check_same(model, xs[index], stored[seq], index)
    return set(seqs)


def _own_entry(pool: Pool, hashed: bytes, call: Call, **details: int) -> HeldEntry | None:
    entry = pool.entries.get(hashed)
    if entry is not None and entry.key != call.key and not call.reads_history:
        raise Forbidden("another key holds a sample under this id and user; choose another id", **details)
    return entry


def _keep_in_bounds(engine: Engine, slot: Slot, pool: Pool, added: int) -> None:
    """Does work in proportion to the request. A chore does the rest."""
    bounds = slot.record.options.hold
    pool.expire(bounds.samples, bounds.bytes, cutoff(bounds, engine.clock.earliest()), added + 100)
    pool.forget_saved()
    if engine.store.committer.failing:
        pool.shed_unsaved(_UNSAVED_BYTES)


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
