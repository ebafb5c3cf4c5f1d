"""`observe` and its batch: lessons that have no label."""

from typing import cast

import numpy as np

from onlearn.engine.model.dedupe import IdMatches
from onlearn.engine.model.parse_batch import check_lengths, column
from onlearn.engine.model.predictions import PredictionBuilder, Question
from onlearn.engine.operations.access import writing
from onlearn.engine.operations.apply import apply_lessons
from onlearn.engine.operations.handlers import handles
from onlearn.engine.runtime.context import RequestContext
from onlearn.engine.runtime.engine import Engine
from onlearn.protocol.errors import Unsupported
from onlearn.protocol.operations.samples import LearnReply
from onlearn.protocol.operations.unlabelled import ObserveManyReply, ObserveManyRequest, ObserveRequest
from onlearn.sdk import Samples
from onlearn.store.lessons import Lessons
from onlearn.store.targets import UNLABELLED, Targets


@handles(ObserveRequest)
def observe(engine: Engine, request: ObserveRequest, context: RequestContext) -> LearnReply:
    lessons = _lessons([request.x], request.user, None if request.id is None else [request.id])
    predictions, matches, seq = _observe(engine, request, context, lessons)
    reply = cast("LearnReply", predictions.singles()[0])
    reply["seq"] = seq
    if matches.duplicates:
        reply["duplicate"] = True
    return reply


@handles(ObserveManyRequest)
def observe_many(engine: Engine, request: ObserveManyRequest, context: RequestContext) -> ObserveManyReply:
    xs = column(request.xs, "xs")
    check_lengths(engine.limits, xs=xs, ids=request.ids)
    predictions, matches, seq = _observe(engine, request, context, _lessons(xs, request.user, request.ids))
    return {**predictions.batch(), "seq": seq, "duplicates": len(matches.duplicates)}


def _lessons(xs: Samples, user: str | None, ids: list[str | None] | None) -> Lessons:
    return Lessons(xs, Targets(states=np.full(len(xs), UNLABELLED, np.uint8)), user, ids=ids)


def _observe(
    engine: Engine, request: ObserveRequest | ObserveManyRequest, context: RequestContext, lessons: Lessons
) -> tuple[PredictionBuilder, IdMatches, int]:
    with writing(engine, request.model, context) as writer, writer.edit(context) as access:
        model, is_batch = access.model, isinstance(request, ObserveManyRequest)
        if "observe" not in model.abilities:
            raise Unsupported(
                "this model can make no use of a sample without a label; `predict` with an id holds one for "
                "its label, and the default learners that classify records, vectors and text do observe"
            )
        lessons.xs = model.reader.in_box(lessons.xs, request.box)
        if isinstance(request, ObserveManyRequest) and model.columns is None:
            lessons.columns = request.columns
        predictions = model.predictions(Question(request, access.record.options, len(lessons), is_batch))
        return predictions, apply_lessons(engine, access, lessons, context, predictions.add), model.seq
