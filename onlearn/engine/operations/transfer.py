"""`export` and `import`: one model as one file, sent in pieces."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager

import structlog

from onlearn.engine.history.install import install
from onlearn.engine.operations.access import flushed
from onlearn.engine.operations.handlers import handles
from onlearn.engine.runtime.context import RequestContext
from onlearn.engine.runtime.engine import Engine
from onlearn.engine.runtime.transfers import Transfer
from onlearn.protocol.errors import Conflict, StorageFailed, TooLarge
from onlearn.protocol.operations.models import ExportReply, ExportRequest, ImportReply, ImportRequest
from onlearn.store.archive import write_archive
from onlearn.store.draft import contents_of
from onlearn.store.errors import disk_errors

log = structlog.get_logger()

_PIECE_BYTES = 1 << 20


@handles(ExportRequest)
def export(engine: Engine, request: ExportRequest, context: RequestContext) -> ExportReply:
    """The first request writes the whole file, so the pieces are of one moment however the model goes on."""
    token = request.transfer or secrets.token_hex(16)
    if request.transfer is None:
        with flushed(engine, request.model) as writer, disk_errors():
            transfer = engine.transfers.start(token, request.model, writer.record.id)
            with _ending_on_error(engine, token, transfer):
                write_archive(transfer.file, contents_of(engine.store, writer.record.id))
                transfer.size = transfer.file.tell()
            log.info("model_exported", model=request.model, seq=writer.record.seq)
    else:
        transfer = engine.transfers.resume(token, request.model, exporting=True)
    with _ending_on_error(engine, token, transfer):
        transfer.file.seek(min(request.offset, transfer.size))
        data = transfer.file.read(_PIECE_BYTES)
    engine.transfers.pause(transfer)
    # The last piece may get lost too, so a long transfer ends only when the client asks past it.
    more = bool(data) and not (request.transfer is None and len(data) == transfer.size)
    if not more:
        engine.transfers.end(token)
    return {"transfer": token, "size": transfer.size, "data": data, "more": more}


@handles(ImportRequest)
def import_(engine: Engine, request: ImportRequest, context: RequestContext) -> ImportReply:
    token, transfers = request.transfer, engine.transfers
    engine.check_vacant(request.model)
    with disk_errors():
        if request.offset == 0 and token not in transfers:
            transfer = transfers.start(token, request.model, None)
        else:
            transfer = transfers.resume(token, request.model, exporting=False)
    end = request.offset + len(request.data)
    try:
        if request.offset > transfer.size:
            raise Conflict(
                f"only {transfer.size} bytes have arrived; go on from there", received=transfer.size
            )
        # After `storage` the same piece may come again, so the transfer stays.
        with _ending_on_error(engine, token, transfer, but=StorageFailed):
            if end > engine.limits.import_bytes:
                raise TooLarge(f"an import may have {engine.limits.import_bytes} bytes; export less history")
            transfer.file.seek(request.offset)
            transfer.file.write(request.data)
            transfer.file.flush()
            transfer.size = max(transfer.size, end)
            if not request.last:
                return {"received": transfer.size}
            transfer.file.seek(0)
            record = install(engine, transfer.file, end, request.model, context.once)
    finally:
        transfers.pause(transfer)
    transfers.end(token)
    log.info("model_imported", model=request.model, seq=record.seq)
    return {"received": end, "seq": record.seq, "learned": record.learned}


@contextmanager
def _ending_on_error(
    engine: Engine, token: str, transfer: Transfer, but: type[Exception] | tuple[()] = ()
) -> Iterator[None]:
    try:
        with disk_errors():
            yield
    except but:
        raise
    except Exception:
        engine.transfers.pause(transfer)
        engine.transfers.end(token)
        raise
