"""Moves one model to or from a file, in pieces."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO

from onlearn.client.plans import Plan
from onlearn.protocol.errors import Internal
from onlearn.protocol.limits import MIB, Limits

File = str | os.PathLike[str] | IO[bytes]

_PIECE_BYTES = MIB


def export_plan(model: str, file: File) -> Plan:
    with written_whole(Path(file)) if isinstance(file, str | os.PathLike) else nullcontext(file) as target:
        request = {"op": "export", "model": model}
        reply = yield request
        received = 0
        while True:
            target.write(reply["data"])
            received += len(reply["data"])
            if not reply["more"]:
                break
            reply = yield {**request, "transfer": reply["transfer"], "offset": received}
        if received != reply["size"]:
            raise Internal(f"the export ended after {received:,} of {reply['size']:,} bytes; export it again")
    return {"size": received}


def import_plan(model: str, file: File, limits: Limits) -> Plan:
    size = min(_PIECE_BYTES, limits.request_bytes // 2)
    request = {"op": "import", "model": model, "transfer": os.urandom(12).hex()}
    with Path(file).open("rb") if isinstance(file, str | os.PathLike) else nullcontext(file) as source:
        offset, piece = 0, source.read(size)
        while following := source.read(size):
            yield {**request, "offset": offset, "data": piece, "last": False}
            offset, piece = offset + len(piece), following
        return (yield {**request, "offset": offset, "data": piece, "last": True})


@contextmanager
def written_whole(path: Path) -> Iterator[IO[bytes]]:
    """A private file that appears at `path` only once it is complete and on disk."""
    if path.exists() and not path.is_file():
        # A pipe or a device must be written to, not replaced.
        with path.open("wb") as file:
            yield file
        return
    final = path.resolve()
    partial = final.with_name(f".onlearn-{os.urandom(6).hex()}.partial")
    try:
        descriptor = os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        partial.replace(final)
    finally:
        partial.unlink(missing_ok=True)
    folder = os.open(final.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
