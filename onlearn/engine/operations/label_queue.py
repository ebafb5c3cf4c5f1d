"""The queue of samples that wait for a label: those held, and those observed under an id.

It is ranked when it is asked for, by the model as it is then. That takes the model for a few samples at a
time, so that predictions and lessons get in between.
"""

import heapq
from dataclasses import dataclass
from itertools import groupby
from random import Random

import numpy as np

from onlearn.engine.model.dedupe import joined
from onlearn.engine.model.digests import digest, id_digest
from onlearn.engine.model.model import Model
from onlearn.engine.model.predictions import Question
from onlearn.engine.model.variety import varied_order
from onlearn.engine.operations.access import reading
from onlearn.engine.operations.guards import version_of
from onlearn.engine.operations.handlers import handles
from onlearn.engine.operations.observed_samples import Observed, waiting_observed
from onlearn.engine.runtime.context import RequestContext
from onlearn.engine.runtime.engine import Engine
from onlearn.engine.runtime.handle import ReadAccess
from onlearn.protocol.errors import Invalid, TooLarge
from onlearn.protocol.operations.samples import HeldReply, HeldRequest, HeldSampleEntry, PredictRequest
from onlearn.sdk import Features, Rejected
from onlearn.store.held import HeldEntry
from onlearn.store.lessons import encode

# Of a longer queue, so many are drawn to be ranked: others after each lesson.
_RANKED, _RANKED_BYTES = 2000, 2 << 20
_AT_ONCE = 64


@dataclass(slots=True)
class _Candidate:
    entry: HeldSampleEntry
    size: int
    # These stay so for a sample that the model cannot score, such as a drawing with no stroke yet.
    features: Features | None = None
    urgency: float = 0.0


@handles(HeldRequest)
def held(engine: Engine, request: HeldRequest, context: RequestContext) -> HeldReply:
    with reading(engine, request, context) as access:
        ranks = access.model.task.ranks_queue
        if ranks:
            context.require_worker()
        entries = _held(access, request)
        observed = [
            each
            for each in waiting_observed(engine, access, request.user, request.id)
            if id_digest(each.sample.user, each.sample.id) not in access.held.entries
        ]
        drawn = _drawn(access, entries, observed, request.limit, engine.limits.request_bytes // 4)
    if ranks:
        drawn = _ranked(engine, request, context, drawn)
    samples = [each.entry for each in drawn[: request.limit]]
    return {"samples": samples, "more": len(samples) < len(entries) + len(observed)}


def _held(access: ReadAccess, request: HeldRequest) -> list[HeldEntry]:
    if request.id is not None:
        return list(filter(None, [access.held.entries.get(id_digest(request.user, request.id))]))
    user = digest("user", request.user)
    return [entry for entry in access.held.entries.values() if user in (0, entry.user_digest)]


def _drawn(
    access: ReadAccess, held: list[HeldEntry], observed: list[Observed], limit: int, room: int
) -> list[_Candidate]:
    """Those that were least certain when they were held, and for a ranking any others."""
    task = access.model.task
    first = heapq.nsmallest(limit, held, key=lambda entry: entry.certainty)
    waiting: list[HeldEntry | Observed] = [*first]
    if task.ranks_queue:
        taken = {entry.number for entry in first}
        others: list[HeldEntry | Observed] = [
            *(entry for entry in held if entry.number not in taken),
            *observed,
        ]
        places = Random(access.model.seq).sample(range(len(others)), min(len(others), max(_RANKED, limit)))
        waiting += [others[place] for place in places]
    drawn, size = list[_Candidate](), 0
    for each in waiting:
        if size > (room if len(drawn) < limit else _RANKED_BYTES):
            break
        drawn.append(_candidate(access, each))
        size += drawn[-1].size
    return drawn


def _candidate(access: ReadAccess, waiting: HeldEntry | Observed) -> _Candidate:
    if isinstance(waiting, HeldEntry):
        sample, size = access.held.read(waiting), waiting.size
        version, default = version_of(sample), None if waiting.waits_from is None else sample.default
    else:
        sample, size, version, default = waiting.sample, len(encode(waiting.sample)), waiting.seq, None
    x = joined(sample.pieces)
    entry: HeldSampleEntry = {
        "version": version,
        "id": sample.id,
        "user": sample.user,
        "x": x.tolist() if isinstance(x, np.ndarray) else x,
        **access.model.of(sample.user).task.held_prediction(sample.served),
        "time": waiting.time,
        "default": default,
        "observed": isinstance(waiting, Observed),
    }
    return _Candidate(entry, size)


def _ranked(
    engine: Engine, request: HeldRequest, context: RequestContext, drawn: list[_Candidate]
) -> list[_Candidate]:
    # Ties go to the oldest.
    drawn.sort(key=lambda each: (each.entry["time"], each.entry["id"]))
    for user, own in groupby(
        sorted(drawn, key=lambda each: each.entry["user"] or ""), lambda each: each.entry["user"]
    ):
        run = list(own)
        for start in range(0, len(run), _AT_ONCE):
            with reading(engine, request, context) as access:
                asking = PredictRequest(model=request.model, x=None, user=user)
                question = Question(asking, access.record.options, holds=True)
                _score(access.model, question, run[start : start + _AT_ONCE])
    scored = [each for each in drawn if each.features is not None]
    if parts := [each.features for each in scored if each.features is not None]:
        urgency = np.array([each.urgency for each in scored])
        try:
            order = varied_order(type(parts[0]).join(parts), urgency, request.limit)  # type: ignore[arg-type]
        except Rejected:
            # Before its first lesson, a model holds vectors of any width.
            order = np.argsort(-urgency, kind="stable").tolist()
        scored = [scored[place] for place in order]
    return scored + [each for each in drawn if each.features is None]


def _score(model: Model, question: Question, run: list[_Candidate]) -> None:
    try:
        features = model.reader.features([each.entry["x"] for each in run], stored=True)
    except (Invalid, TooLarge):
        for each in run if len(run) > 1 else ():
            _score(model, question, [each])
        return
    predictions = model.predictions(question)
    model.score(features, question.request.user, predictions.add)
    replies, task = predictions.singles(), model.of(question.request.user).task
    for at, (each, served) in enumerate(zip(run, predictions.served, strict=True)):
        each.entry.update(task.held_prediction(served))  # type: ignore[typeddict-item]
        if "anomalous" in replies[at]:
            each.entry["anomalous"] = replies[at]["anomalous"]
        each.features, each.urgency = features[at : at + 1], task.urgency(served)
