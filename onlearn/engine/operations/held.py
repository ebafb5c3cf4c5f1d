"""`append`: holds a sample that comes in pieces."""

from typing import Any

import numpy as np

from onlearn.engine.model.dedupe import joined
from onlearn.engine.model.digests import id_digest
from onlearn.engine.model.parse_batch import as_list
from onlearn.engine.model.predictions import Question, Scores
from onlearn.engine.operations.access import reading
from onlearn.engine.operations.apply import check_stored_size
from onlearn.engine.operations.handlers import handles
from onlearn.engine.operations.predict import keep_in_bounds, own_entry
from onlearn.engine.runtime.context import RequestContext
from onlearn.engine.runtime.engine import Engine
from onlearn.protocol.errors import Conflict, Invalid, TooLarge
from onlearn.protocol.operations.samples import (
    AppendReply,
    AppendRequest,
)
from onlearn.store.held import HeldSample
from onlearn.store.lessons import encode
from onlearn.store.rows import OVERHEAD


@handles(AppendRequest)
def append(engine: Engine, request: AppendRequest, context: RequestContext) -> AppendReply:
    with reading(engine, request, context) as access:
        model, options, hashed = access.model, access.record.options, id_digest(request.user, request.id)
        if model.ids.find(hashed, access.record.base):
            raise Conflict(
                "the sample under this id is learned already; give a new sample a new id", pieces=0
            )
        entry = own_entry(access, hashed, context)
        if entry is not None and entry.size > 64 << 10:
            context.require_worker()
        pieces = _with_piece(access.held.read(entry).pieces if entry else [], request)
        predictions = model.predictions(Question(request, options, holds=True))
        if any(piece not in ([], "", b"") for piece in pieces):
            xs = [joined(pieces)]
            model.reader.check_sizes(xs, engine.limits)
            model.score(model.reader.features(xs), request.user, predictions.add)
        else:
            predictions.add(Scores(np.zeros((1, 0))))
        if pieces:
            sample = HeldSample(request.id, request.user, pieces, predictions.served[0])
            check_stored_size(body := encode(sample), engine.limits)
            if not options.hold.samples or OVERHEAD + len(body) > options.hold.bytes:
                raise TooLarge("the sample is over this model's `hold` bounds; raise them with `configure`")
            access.held.hold(sample, body, context.key, engine.clock.latest())
            keep_in_bounds(engine, access, 1)
        else:
            access.held.release(hashed)
        if context.once:
            context.durable = access.save_held(context.onces)
        # No alarm hears of it, since a half-drawn symbol is not expected to get a label, or the right one.
        engine.counters.count_samples(0, 1)
        access.activity.predicted += 1
        return {**predictions.singles()[0], "pieces": len(pieces)}


def _with_piece(pieces: list[Any], request: AppendRequest) -> list[Any]:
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
