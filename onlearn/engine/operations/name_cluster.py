"""`name_cluster`: teaches a cluster's typical members to a classifier."""

from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from onlearn.engine.history.lookup import Lookup
from onlearn.engine.model.choices import filled_in
from onlearn.engine.model.dedupe import check_same
from onlearn.engine.model.digests import id_digest
from onlearn.engine.model.tasks import DEFAULT_TASK
from onlearn.engine.operations.access import flushed, writing
from onlearn.engine.operations.apply import apply_lessons, check_stored_size
from onlearn.engine.operations.guards import members_to_name
from onlearn.engine.operations.handlers import handles
from onlearn.engine.operations.manage import create
from onlearn.engine.runtime.context import RequestContext
from onlearn.engine.runtime.engine import Engine
from onlearn.engine.runtime.handle import EditAccess
from onlearn.protocol.errors import Conflict, Invalid
from onlearn.protocol.operations.models import CreateRequest
from onlearn.protocol.operations.unlabelled import CopiedMember, NameClusterReply, NameClusterRequest
from onlearn.store.lessons import Lessons, encode
from onlearn.store.records import ModelRecord


class _Typical(NamedTuple):
    user: str | None
    id: str
    x: Any


@handles(NameClusterRequest)
def name_cluster(engine: Engine, request: NameClusterRequest, context: RequestContext) -> NameClusterReply:
    with flushed(engine, request.model) as writer:
        writer.committed_model()
        with writer.handle.read() as access:
            seqs = access.model.members(number := access.model.task.cluster_in(request))
        wanted = members_to_name(writer.record, seqs, request.members, request.seqs)
        source, members = writer.record, _in_history(engine, writer.record, wanted)
    if not members:
        raise Conflict(f"the history has no member of a cluster {number}; `inspect` lists the clusters")
    if created := engine.catalog.named(request.to) is None:
        extractor = filled_in(engine.registry, "extractor", source.spec.extractor)
        create(engine, CreateRequest(model=request.to, extractor=extractor), RequestContext(key=context.key))
    with writing(engine, request.to, context) as writer, writer.edit(context) as access:
        if access.record.spec.task != DEFAULT_TASK:
            raise Invalid(f"the model {request.to!r} does not classify; name another as `to`")
        copies, kept = _sorted_out(engine, access, request, context, members)
        # A row has one user. Were one to fail, the ids make it safe to name the cluster again.
        for user, run in groupby(sorted(copies, key=lambda each: each.user or ""), lambda each: each.user):
            _, ids, xs = map(list, zip(*run, strict=True))
            targets = access.model.task.read_targets([request.label] * len(ids), nil=False)
            apply_lessons(
                engine, access, Lessons(xs, targets, user, ids=ids), RequestContext(key=context.key), None
            )
        context.durable = access.submit(None, 0, context.onces)
        return {
            "to": request.to,
            "created": created,
            "seq": access.model.seq,
            "copies": _shown(copies),
            "kept": _shown(kept),
        }


def _in_history(engine: Engine, record: ModelRecord, wanted: list[int]) -> list[_Typical]:
    """One without an id gets one, so that no cluster is taught twice."""
    found: dict[int, _Typical] = {}
    for seq in sorted(wanted):
        if seq in found:
            continue
        row = next(engine.store.reader.rows(record, seq - 1, seq))
        lessons = row.lessons()
        own = row.after + 1 + lessons.all_places()
        for index in np.flatnonzero(np.isin(own, wanted)).tolist():
            id, x = lessons.ids[index] if lessons.ids else None, lessons.xs[index]
            made_up = f"{record.id}:{own[index]}:{row.time:.3f}"
            found[int(own[index])] = _Typical(
                lessons.user, id or made_up, x.tolist() if isinstance(x, np.ndarray) else x
            )
    return [found[seq] for seq in wanted]


def _sorted_out(
    engine: Engine,
    access: EditAccess,
    request: NameClusterRequest,
    context: RequestContext,
    members: list[_Typical],
) -> tuple[list[_Typical], list[_Typical]]:
    """Those to copy, and those whose label stays, since a person may have given it. It checks them all."""
    model, lookup = access.model, Lookup(engine, access, context)
    copies, kept = list[_Typical](), list[_Typical]()
    xs = [member.x for member in members]
    check_stored_size(encode(xs), engine.limits)
    targets = model.task.read_targets([request.label] * len(xs), nil=False)
    model.admit(Lessons(xs, targets), model.reader.features(xs, teaching=True), engine.limits)
    for index, member in enumerate(members):
        known = model.ids.find(id_digest(member.user, member.id), access.record.base)
        if known:
            check_same(model, member.x, lookup.learned([int(known.seq)])[int(known.seq)], index)
        label = model.task.target_of(known.target) if known else None
        (copies if request.relabel or label in (None, request.label) else kept).append(member)
    return copies, kept


def _shown(members: list[_Typical]) -> list[CopiedMember]:
    return [{"id": member.id, "user": member.user} for member in members]
