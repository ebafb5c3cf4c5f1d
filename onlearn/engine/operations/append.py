"""`append`: holds a sample that comes in pieces."""

from typing import Any

import numpy as np
from msgspec import Raw

from onlearn.engine.model.dedupe import joined
from onlearn.engine.model.digests import id_digest
from onlearn.engine.model.extraction import FeatureReader
from onlearn.engine.model.parse_batch import as_list
from onlearn.engine.model.predictions import Question, Scores
from onlearn.engine.operations.access import reading
from onlearn.engine.operations.apply import check_stored_size
from onlearn.engine.operations.handlers import handles
from onlearn.engine.operations.predict import keep_in_bounds, own_entry
from onlearn.engine.runtime.context import RequestContext
from onlearn.engine.runtime.engine import Engine
from onlearn.engine.runtime.growing import Piece
from onlearn.engine.runtime.handle import ReadAccess
from onlearn.protocol.boxes import boxed, unboxed
from onlearn.protocol.errors import Conflict, Invalid, TooLarge
from onlearn.protocol.operations.samples import (
    AppendReply,
    AppendRequest,
)
from onlearn.protocol.pieces import are_empty, can_join
from onlearn.store.held import HeldEntry, HeldSample
from onlearn.store.lessons import encode
from onlearn.store.rows import OVERHEAD

# Reading a larger one would hold up the serving thread.
_SMALL_BYTES = 64 << 10


@handles(AppendRequest)
def append(engine: Engine, request: AppendRequest, context: RequestContext) -> AppendReply:
    return append_each(engine, [request], context)[0]


def append_each(engine: Engine, run: list[AppendRequest], context: RequestContext) -> list[AppendReply]:
    """Appends to one sample that ask the same: all are made, or none. Each gets the last one's prediction."""
    request = run[-1]
    with reading(engine, request, context) as access:
        model, options, hashed = access.model, access.record.options, id_digest(request.user, request.id)
        if model.of(request.user).ids.find(hashed, access.record.base):
            raise Conflict(
                "the sample under this id is learned already; give a new sample a new id", pieces=0
            )
        entry = own_entry(access, hashed, context)
        if entry is not None and entry.size > _SMALL_BYTES:
            context.require_worker()
        pieces, counts = _pieces_of(access, entry) if entry else [], []
        for each in run:
            counts.append(len(pieces := _with_piece(pieces, each, model.reader)))
            if each is not request and each.x is not None and _is_doubtful(pieces[-1], each.x, model.reader):
                # A later one may replace it. Alone, it gets the error that it may deserve.
                raise Invalid("a piece is not in a form that its extractor knows")
        predictions = model.predictions(Question(request, options, holds=True))
        if are_empty(prepared := [piece.prepared for piece in pieces]):
            predictions.add(Scores(np.zeros((1, 0))))
        else:
            xs = [joined(prepared)]
            model.reader.check_sizes(xs, engine.limits)
            model.score(model.reader.features(xs), request.user, predictions.add)
        if pieces:
            sample = HeldSample(
                request.id, request.user, [piece.stored for piece in pieces], predictions.served[0]
            )
            check_stored_size(body := encode(sample), engine.limits)
            if not options.hold.samples or OVERHEAD + len(body) > options.hold.bytes:
                raise TooLarge("the sample is over this model's `hold` bounds; raise them with `configure`")
            access.held.hold(sample, body, context.key, engine.clock.latest())
            access.held.growing.add(hashed, pieces, OVERHEAD + len(body))
            keep_in_bounds(engine, access, 1)
        else:
            access.held.release(hashed)
        if context.once:
            context.durable = access.save_held(context.onces)
        # No alarm hears of it, since a half-drawn symbol is not expected to get a label, or the right one.
        engine.counters.count_samples(0, 1)
        access.activity.predicted += 1
        (prediction,) = predictions.singles()
        return [{**prediction, "pieces": count} for count in counts]


def _pieces_of(access: ReadAccess, entry: HeldEntry) -> list[Piece]:
    return access.held.growing.get(entry.id_digest) or [
        _piece(x, access.model.reader) for x in access.held.read(entry).pieces
    ]


def _with_piece(pieces: list[Piece], request: AppendRequest, reader: FeatureReader) -> list[Piece]:
    if request.at is not None and request.at > len(pieces):
        raise Conflict(
            f"`at` is {request.at}, but the sample has {len(pieces)} pieces; send the missing ones first",
            pieces=len(pieces),
        )
    if request.x is None:
        return pieces[: request.at]
    pieces = [*pieces[: request.at], _piece(reader.in_box([request.x], request.box)[0], reader)]
    if not can_join([pieces[0].prepared, pieces[-1].prepared]):
        raise Invalid(
            "`append` joins lists, bytes or text: `x` must be one of those, and like the earlier pieces"
        )
    return pieces


def _piece(x: Any, reader: FeatureReader) -> Piece:
    part, box = unboxed(x)
    x = boxed(as_list(part, "x"), box)
    return Piece(Raw(encode(x)), reader.prepared(x))


def _is_doubtful(piece: Piece, x: Any, reader: FeatureReader) -> bool:
    """An extractor that prepares pieces leaves a bad one as it is."""
    return reader.prepares and unboxed(piece.prepared)[0] is unboxed(x)[0]
