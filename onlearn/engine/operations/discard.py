"""`discard`: takes a sample out of the label queue. One that was observed stays a lesson."""

from functools import partial

from onlearn.engine.model.digests import id_digest
from onlearn.engine.operations.access import reading
from onlearn.engine.operations.handlers import handles
from onlearn.engine.operations.observed_samples import waiting_observed, with_discarded
from onlearn.engine.operations.predict import own_entry
from onlearn.engine.runtime.context import RequestContext
from onlearn.engine.runtime.engine import Engine
from onlearn.protocol.errors import Forbidden, UnknownId
from onlearn.protocol.operations.models import EmptyReply
from onlearn.protocol.operations.samples import DiscardRequest
from onlearn.store.transaction import Transaction


@handles(DiscardRequest)
def discard(engine: Engine, request: DiscardRequest, context: RequestContext) -> EmptyReply:
    with reading(engine, request, context) as access:
        held = own_entry(access, hashed := id_digest(request.user, request.id), context)
        observed = None
        if access.model.is_observed(access.model.ids.find(hashed, access.record.base)):
            context.require_worker()
            observed = next(waiting_observed(engine, access, request.user, request.id), None)
        if observed and (observed.key == context.key or context.reads_history):
            engine.store.commit(partial(_note_discarded, access.record.id, observed.seq))
        elif observed and not held:
            raise Forbidden("another key observed the sample under this id and user; ask an admin")
        elif not held:
            raise UnknownId(
                "no sample waits for a label under this id and user; `forget` removes one that was learned"
            )
        access.held.release(hashed)
        context.durable = access.save_held(context.onces)
        return {}


def _note_discarded(model: int, seq: int, transaction: Transaction) -> None:
    transaction.update(model, discarded=with_discarded(transaction.record(model), seq))
