"""`discard`: takes a sample out of the label queue."""

from onlearn.engine.model.digests import id_digest
from onlearn.engine.operations.access import reading
from onlearn.engine.operations.handlers import handles
from onlearn.engine.operations.predict import own_entry
from onlearn.engine.runtime.context import RequestContext
from onlearn.engine.runtime.engine import Engine
from onlearn.protocol.errors import UnknownId
from onlearn.protocol.operations.models import EmptyReply
from onlearn.protocol.operations.samples import DiscardRequest


@handles(DiscardRequest)
def discard(engine: Engine, request: DiscardRequest, context: RequestContext) -> EmptyReply:
    with reading(engine, request, context) as access:
        if own_entry(access, hashed := id_digest(request.user, request.id), context) is None:
            raise UnknownId("no sample is held under this id and user; `forget` removes one that was learned")
        access.held.release(hashed)
        context.durable = access.save_held(context.onces)
        return {}
