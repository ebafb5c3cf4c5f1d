"""`name_cluster`: teaches a cluster's typical members to a classifier."""

from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from onlearn.engine.history.copies import give_mark, note_copies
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
from onlearn.protocol.requests import Label
from onlearn.store.lessons import Lessons, Origin, encode
from onlearn.store.records import ModelRecord


class _Typical(NamedTuple):
    user: str | None
    id: str
    x: Any
    origin: Origin


@handles(NameClusterRequest)
def name_cluster(engine: Engine, request: NameClusterRequest, context: RequestContext) -> NameClusterReply:
    with flushed(engine, request.model) as writer:
        writer.committed_model()
        with writer.handle.read() as access:
            seqs = access.model.members(number := access.model.task.cluster_in(request))
        wanted = members_to_name(writer.record, seqs, request.members, request.seqs)
        if wanted and not request.dry_run:
            give_mark(engine, writer)
        source, members = writer.record, _in_history(engine, writer.record, wanted)
    if not members:
        raise Conflict(f"the history has no member of a cluster {number}; `inspect` lists the clusters")
    reply = NameClusterReply(
        to=request.to,
        created=engine.catalog.named(request.to) is None,
        seq=0,
        copies=_shown(members),
        kept=[],
        relabelled=0,
        seqs=wanted,
    )
    if reply["created"]:
        if request.dry_run:
            return reply
        extractor = filled_in(engine.registry, "extractor", source.spec.extractor)
        create(engine, CreateRequest(model=request.to, extractor=extractor), RequestContext(key=context.key))
    with writing(engine, request.to, context) as writer, writer.edit(context) as access:
        if access.record.spec.task != DEFAULT_TASK:
            raise Invalid(f"the model {request.to!r} does not classify; name another as `to`")
        copies, others = members, _labelled_otherwise(engine, access, request.label, context, members)
        if request.relabel:
            reply["relabelled"] = len(others)
        else:
            copies = [member for member in members if member not in others]
            reply["copies"], reply["kept"] = _shown(copies), _shown(others)
        if not request.dry_run:
            access.submit(partial(note_copies, model=access.record.id, mark=source.mark))
            _teach(engine, access, request.label, context, copies)
        reply["seq"] = access.model.seq
        return reply


def _teach(
    engine: Engine, access: EditAccess, label: Label, context: RequestContext, members: list[_Typical]
) -> None:
    """A row has one user. Were one to fail, the ids make it safe to name the cluster again."""
    for user, run in groupby(sorted(members, key=lambda each: each.user or ""), lambda each: each.user):
        _, ids, xs, origins = map(list, zip(*run, strict=True))
        lessons = Lessons(xs, access.model.task.read_targets([label] * len(ids), nil=False), user, ids=ids)
        lessons.origins = origins
        apply_lessons(engine, access, lessons, RequestContext(key=context.key), None)
    context.durable = access.submit(None, 0, context.onces)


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
            # Not of the model's serial, which a restore changes. No two rows have one time.
            made_up = f"{own[index]}:{row.time:.7f}"
            origin = Origin(record.mark, int(own[index]), row.time, lessons.key)
            found[origin.seq] = _Typical(
                lessons.user, id or made_up, x.tolist() if isinstance(x, np.ndarray) else x, origin
            )
    return [found[seq] for seq in wanted]


def _labelled_otherwise(
    engine: Engine, access: EditAccess, label: Label, context: RequestContext, members: list[_Typical]
) -> list[_Typical]:
    """Those with another label, which a person may have given. It checks that all could be learned."""
    model, lookup, others = access.model, Lookup(engine, access, context), []
    xs = [member.x for member in members]
    check_stored_size(encode(xs), engine.limits)
    targets = model.task.read_targets([label] * len(xs), nil=False)
    model.admit(Lessons(xs, targets), model.reader.features(xs, teaching=True), engine.limits)
    for index, member in enumerate(members):
        known = model.ids.find(id_digest(member.user, member.id), access.record.base)
        if known:
            check_same(model, member.x, lookup.learned([int(known.seq)])[int(known.seq)], index)
            if model.task.target_of(known.target) not in (None, label):
                others.append(member)
    return others


def _shown(members: list[_Typical]) -> list[CopiedMember]:
    return [{"id": member.id, "user": member.user} for member in members]
